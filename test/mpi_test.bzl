"""Declares tests that run under mpiexec, on every transport."""

TRANSPORTS = {
    "ofi": {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "MPIXX_TRANSPORT": "ofi"},
    "shm": {},
}

_CROWDED_AND_ROOMY = {
    "": {"MPIXX_CORES": "2"},
    "_roomy": {"MPIXX_CORES": "64"},
}

# The shared libraries behind each binding.
_LIBRARIES = {
    "//capi:fortran": ["//capi:libmpifort_abi", "//capi:libmpi_abi"],
    "//capi:mpi": ["//capi:libmpi_abi"],
    "//capi:mpich_fortran": ["//capi:mpich_libmpifort", "//capi:mpich_libmpi"],
    "//capi:mpich_mpi": ["//capi:mpich_libmpi"],
    "//capi:openmpi_mpi": ["//capi:openmpi_libmpi"],
}

def _fortran_object(name, source, binding):
    interfaces = binding.removesuffix("fortran")
    native.genrule(
        name = name + "_object",
        srcs = [source, interfaces + "modules", interfaces + "mpif_h", "//capi:mpif-ext.h", "//test:check.inc"],
        outs = [name + ".pic.o"],
        cmd = """modules=$$(mktemp -d)
            gfortran -c -O2 -fPIC -fallow-argument-mismatch -w -J$$modules -Itest -Icapi \\
                -I$$(dirname $(location %smpif_h)) $(location %s) -o $@
            rm -r $$modules""" % (interfaces, source),
    )
    return name + ".pic.o"

def mpi_binary(name, srcs, deps, linkopts = [], **kwargs):
    """A program that loads the shared libraries, as a user's does.

    Args:
      name: the program.
      srcs: its sources. A Fortran program has one.
      deps: its libraries. With `//capi:mpi` or `//capi:fortran` it links that binding too.
      linkopts: passed to `cc_binary`.
      **kwargs: likewise.
    """
    libraries = [library for dep in deps for library in _LIBRARIES.get(dep, [])]
    if deps[0].endswith("fortran"):
        srcs = [_fortran_object(name, srcs[0], deps[0])]
        linkopts = linkopts + ["-lgfortran"]
    native.cc_binary(
        name = name,
        srcs = srcs,
        deps = deps,
        dynamic_deps = libraries + ["//mpixx:libmpixx"],
        linkopts = linkopts,
        **kwargs
    )

def mpi_test(name, srcs, deps, ranks = [2, 5], env = {}, args = [], seconds = 120, transports = TRANSPORTS.keys(), tags = [], program = None, **kwargs):
    """Builds `NAME_program` and declares the suite `NAME`, of tests such as `NAME_2_shm`.

    Three or more ranks run twice: as on a machine with too few cores, and in `NAME_3_shm_roomy` as
    on one where each has its own.

    Args:
      name: the suite.
      srcs: the program's sources.
      deps: as for `mpi_binary`.
      ranks: the job sizes to run.
      env: more variables for the job.
      args: the program's arguments.
      seconds: the time limit of one run.
      transports: which of "shm" and "ofi" to run on.
      tags: the tests' tags.
      program: another name for the program.
      **kwargs: passed to `cc_binary`.
    """
    program = program or name + "_program"
    mpi_binary(name = program, srcs = srcs, deps = deps, testonly = True, **kwargs)

    # Left alone, Catch2 draws a seed and an order of test cases in each rank.
    if [dep for dep in deps if "catch2" in dep]:
        args = ["--order=decl", "--rng-seed=1"] + args
    runs = {
        "%s_%d_%s%s" % (name, size, kind, suffix): (size, TRANSPORTS[kind] | cores)
        for size in ranks
        for kind in transports
        for suffix, cores in (_CROWDED_AND_ROOMY if size > 2 else {"": {}}).items()
    }
    for run, (size, setting) in runs.items():
        native.sh_test(
            name = run,
            srcs = ["//test:run_ranks.sh"],
            args = [str(seconds), "$(rootpath //launch:mpiexec)", "-n", str(size), "$(rootpath :%s)" % program] + args,
            data = [program, "//launch:mpiexec"],
            env = setting | env,
            tags = tags,
        )
    native.test_suite(name = name, tests = runs.keys())
