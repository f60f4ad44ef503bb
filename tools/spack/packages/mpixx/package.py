# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201, F403, F405
"""The recipe for Spack, which builds the last commit of the checkout that holds this file."""

from pathlib import Path

from spack.package import *


class Mpixx(Package):
    """MPI 5.0 in C++20, over shared memory and libfabric."""

    git = Path(__file__).resolve().parents[4].as_uri()

    version("develop")

    provides("mpi@:5.0")

    # ./dev takes its toolchain from conda-forge, so the build needs the network.
    depends_on("micromamba", type="build")

    def install(self, spec, prefix):
        dev = Executable("./dev")
        cache = {"XDG_CACHE_HOME": join_path(self.stage.path, "cache")}
        dev("install", prefix, extra_env=cache)
        dev("bazel", "shutdown", extra_env=cache)

    def setup_dependent_build_environment(self, env, dependent_spec):
        """Has the wrappers run the compilers that Spack has chosen for the dependent package."""
        for language in ["CC", "CXX", "FC"]:
            compiler = getattr(dependent_spec.package.module, f"spack_{language.lower()}", None)
            if compiler:
                env.set(f"MPIXX_{language}", compiler)

    def setup_dependent_package(self, module, dependent_spec):
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpifc = self.spec.mpif77 = self.prefix.bin.mpifort

    @property
    def libs(self):
        fortran = ["libmpifort_abi"] if "fortran" in self.spec.last_query.extra_parameters else []
        return find_libraries([*fortran, "libmpi_abi"], root=self.prefix.lib)
