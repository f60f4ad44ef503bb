"""Declares tests that run under mpiexec, on every transport."""

TRANSPORTS = {
    "ofi": {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "MPIXX_TRANSPORT": "ofi"},
    "shm": {},
}

def mpi_binary(name, deps, **kwargs):
    """A program that loads the shared libraries, as a user's does.

    Args:
      name: the program.
      deps: its libraries. With `//capi:mpi` among them it links the C library too.
      **kwargs: passed to `cc_binary`.
    """
    libraries = ["//mpixx:libmpixx"] + (["//capi:libmpi_abi"] if "//capi:mpi" in deps else [])
    native.cc_binary(name = name, deps = deps, dynamic_deps = libraries, **kwargs)

def mpi_test(name, srcs, deps, ranks = [2, 5], env = {}, args = [], seconds = 120, transports = TRANSPORTS.keys(), tags = [], program = None, **kwargs):
    """Builds `NAME_program` and declares the suite `NAME`, of tests such as `NAME_2_shm`.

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
    runs = {"%s_%d_%s" % (name, size, kind): (size, kind) for size in ranks for kind in transports}
    for run, (size, kind) in runs.items():
        native.sh_test(
            name = run,
            srcs = ["//test:run_ranks.sh"],
            args = [str(seconds), "$(rootpath //launch:mpiexec)", "-n", str(size), "$(rootpath :%s)" % program] + args,
            data = [program, "//launch:mpiexec"],
            env = TRANSPORTS[kind] | env,
            tags = tags,
        )
    native.test_suite(name = name, tests = runs.keys())
