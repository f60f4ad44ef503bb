"""Declares a test of each self-checking C program, on every transport."""

load("//test:mpi_test.bzl", "TRANSPORTS", "mpi_binary")

def cases(name, srcs):
    """Builds the programs, and declares the suite `name` of their runs.

    Args:
      name: the suite.
      srcs: the programs, one file each. judge.py says what their first lines mean.
    """
    runs = []
    for source in srcs:
        program = source.removesuffix(".c")
        mpi_binary(
            name = program,
            srcs = [source],
            deps = ["//capi:mpi"],
            linkopts = ["-pthread"],
            testonly = True,
        )
        for transport, env in TRANSPORTS.items():
            runs.append(program + "_" + transport)
            inputs = ["//launch:mpiexec", program, source]
            native.sh_test(
                name = runs[-1],
                srcs = ["judge.py"],
                args = ["$(rootpath %s)" % each for each in inputs],
                data = inputs,
                env = env,
            )
    native.test_suite(name = name, tests = runs)
