#!/usr/bin/env python3
"""Checks how `--drop-in` swaps a program's MPI library, and what is said without it."""

import shutil
import sys
import unittest
from pathlib import Path

from skips import needs
from tree import PATH, PREFIX, SCRATCH, SOURCES, attempt, install, run

OUR_HEADERS = Path("capi/mpich_include").absolute()


def setUpModule() -> None:
    install()


def link_to_decoy(library: str) -> str:
    """A program whose DT_RPATH leads to another MPI of that name."""
    compiler = ["cc", f"-I{OUR_HEADERS}", f"{SOURCES}/foreign.c"]
    run(*compiler, "-DDECOY", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", library)
    run(*compiler, library, f"-Wl,--disable-new-dtags,-rpath,{SCRATCH}", "-o", f"for_{library}")
    return f"./for_{library}"


class DropIn(unittest.TestCase):
    def test_it_outranks_a_run_path(self) -> None:
        for library in ["libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi.so.40"]:
            program = link_to_decoy(library)
            self.assertEqual(run(program), "decoy\n")
            self.assertEqual(run("mpiexec", "--drop-in", "-n", "2", program), "mpixx\n" * 2)
            self.assertEqual(run("mpiexec", "--drop-in", "sh", "-c", program), "mpixx\n")

    def test_an_interpreter_gets_it_by_path_and_through_a_link(self) -> None:
        link_to_decoy("libmpi.so.12")
        (SCRATCH / "libmpi.so").symlink_to("libmpi.so.12")
        script = """import ctypes, sys
version = ctypes.create_string_buffer(8192)
ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(version, ctypes.byref(ctypes.c_int()))
print(version.value[:5].decode())"""
        for path in ["libmpi.so.12", f"{SCRATCH}/libmpi.so.12", f"{SCRATCH}/libmpi.so"]:
            self.assertEqual(
                run("mpiexec", "--drop-in", sys.executable, "-c", script, path), "mpixx\n"
            )

    def test_a_second_abi_is_not_offered_and_does_no_harm(self) -> None:
        script = """import ctypes, sys
first, size = ctypes.CDLL("libmpi.so.40"), ctypes.c_int()
try:
    ctypes.CDLL(sys.argv[1])
except OSError:
    print("absent")
first.MPI_Init(None, None)
first.MPI_Type_size(ctypes.byref(ctypes.c_char.in_dll(first, "ompi_mpi_byte")), ctypes.byref(size))
print(size.value, first.MPI_Finalize())"""
        python = ["mpiexec", "--drop-in", sys.executable, "-c", script]
        self.assertEqual(run(*python, "libmpifort.so.0"), "absent\n1 0\n")
        self.assertEqual(run(*python, PREFIX / "lib/libmpi.so.12"), "1 0\n")

    def test_the_symbols_beyond_the_standard_work(self) -> None:
        run("mpicc", "--abi=mpich", SOURCES / "extensions.c", "-o", "extensions")
        run("mpiexec", "./extensions")

    def test_fortran_programs_are_built_for_it(self) -> None:
        for lines in ["use mpi", "include 'mpif.h'"]:
            text = f"{lines}\ncall MPI_Init(i)\nprint '(z8)', MPI_COMM_WORLD\n"
            (SCRATCH / "world.f90").write_text(f"{text}call MPI_Finalize(i)\nend\n")
            run("mpifort", "--abi=mpich", "world.f90", "-o", "world")
            self.assertEqual(run("mpiexec", "./world"), "44000000\n")

    def test_a_run_path_chooses_the_cxx_library_unless_that_is_too_old(self) -> None:
        program = link_to_decoy("libmpi.so.12")
        for version, taken in [(9, False), (29, False), (30, True), (34, True)]:
            own = SCRATCH / f"gcc{version}" / "libstdc++.so.6"
            own.parent.mkdir()
            shutil.copy(run("cc", f"-print-file-name={own.name}").strip(), f"{own}.0.{version}")
            own.symlink_to(f"{own}.0.{version}")
            run("patchelf", "--force-rpath", "--set-rpath", own.parent, program)
            job = attempt("mpiexec", "--drop-in", "env", "LD_DEBUG=libs", program)
            self.assertEqual(job.stdout, "mpixx\n")
            self.assertEqual(f"calling init: {own}" in job.stderr, taken, version)

    def test_it_brings_no_second_c_library(self) -> None:
        self.assertEqual(run("patchelf", "--print-needed", PREFIX / "lib/libmpixx_drop_in.so"), "")

    @needs(shutil.which("valgrind", path=PATH), "Valgrind is not installed")
    def test_valgrind_finds_nothing(self) -> None:
        program = link_to_decoy("libmpi.so.12")
        self.assertEqual(run("mpiexec", "--drop-in", "valgrind", "-q", program), "mpixx\n")

    def test_open_mpi_is_kept_from_making_worlds_of_one(self) -> None:
        self.assertIn("world of one", run("mpiexec", "-n", "2", "printenv", "OMPI_MCA_hook"))

    def test_a_library_that_speaks_only_pmix_is_kept_from_making_worlds_of_one(self) -> None:
        # MPICH becomes a world of one at PMIX_ERR_UNREACH, which is -25, and fails at other errors.
        script = """import ctypes, os, sys
pmix = ctypes.CDLL(sys.argv[1], os.RTLD_GLOBAL | os.RTLD_LAZY)
result = pmix.PMIx_Init(ctypes.create_string_buffer(512), None, ctypes.c_size_t(0))
sys.exit(0 if result in (0, -25) else 3)"""
        command = [sys.executable, "-c", script, f"{PREFIX}/lib/mpixx/libpmix.so.2"]
        self.assertEqual(attempt("mpiexec", "-n", "1", *command).returncode, 0)
        job = attempt("mpiexec", "-n", "2", *command)
        self.assertEqual(job.returncode, 3)
        self.assertRegex(job.stderr, "speaks only PMIx .* Add --drop-in")

    def test_it_leaves_a_program_built_for_mpixx_alone(self) -> None:
        run("mpicc", SOURCES / "foreign.c", "-o", "ours")
        self.assertEqual(run("mpiexec", "--drop-in", "./ours"), "mpixx\n")

    def test_another_mpi_gets_one_line_and_still_runs(self) -> None:
        for library, advice in [
            ("libmpi.so.12", "add --drop-in"),
            ("libmpi.so.40", "add --drop-in"),
            ("libmpi.so.20", "build it again"),
        ]:
            job = attempt("mpiexec", "-n", "2", link_to_decoy(library), ":", f"./for_{library}")
            self.assertEqual((job.returncode, job.stdout), (0, "decoy\n" * 3))
            self.assertRegex(job.stderr, rf"\Ampiexec: .*\({library}\); {advice}.*\n\Z")

    def test_there_is_no_hint_if_the_library_path_leads_to_ours(self) -> None:
        program = link_to_decoy("libmpi.so.12")
        run("patchelf", "--remove-rpath", program)
        self.assertEqual(run("mpiexec", program, LD_LIBRARY_PATH=f"{PREFIX}/lib"), "mpixx\n")

    def test_a_damaged_program_is_the_systems_to_refuse(self) -> None:
        whole = (SCRATCH / link_to_decoy("libmpi.so.12")).read_bytes()
        for contents in [whole[:100], whole[:1000], whole[:32] + b"\xff" * 64]:
            (SCRATCH / "damaged").write_bytes(contents)
            (SCRATCH / "damaged").chmod(0o755)
            job = attempt("mpiexec", "./damaged")
            self.assertGreater(job.returncode, 0)
            self.assertNotIn("--drop-in", job.stderr)


if __name__ == "__main__":
    unittest.main()
