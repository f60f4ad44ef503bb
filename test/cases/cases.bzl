"""Declares a test of each self-checking program, on every transport and with every ABI."""

load("//test:mpi_test.bzl", "TRANSPORTS", "mpi_binary")

def cases(name, srcs):
    """Builds the programs, and declares the suite `name` of their runs.

    Args:
      name: the suite.
      srcs: the programs in C or Fortran, one file each. judge.py says what their first lines mean.
    """
    runs = []
    for source in srcs:
        stem, _, suffix = source.rpartition(".")

        # An ABI has no part in how data travels, so one transport is enough for the others.
        # Only Open MPI itself has Fortran modules for its ABI.
        builds = [(stem, "", TRANSPORTS), (stem + "_mpich", "mpich_", ["shm"])]
        if suffix == "c":
            builds.append((stem + "_openmpi", "openmpi_", ["shm"]))
        for program, abi, transports in builds:
            mpi_binary(
                name = program,
                srcs = [source],
                deps = ["//capi:" + abi + ("mpi" if suffix == "c" else "fortran")],
                # GCC takes MPICH's MPI_STATUSES_IGNORE for an array with no room.
                copts = ["-Wno-stringop-overflow"] if abi else [],
                linkopts = ["-pthread"],
                testonly = True,
            )
            for transport in transports:
                runs.append(program + "_" + transport)
                inputs = ["//launch:mpiexec", program, source]
                native.sh_test(
                    name = runs[-1],
                    srcs = ["judge.py"],
                    args = ["$(rootpath %s)" % each for each in inputs],
                    data = inputs,
                    env = TRANSPORTS[transport],
                )
    native.test_suite(name = name, tests = runs)
