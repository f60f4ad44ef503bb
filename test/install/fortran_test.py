#!/usr/bin/env python3
"""Builds and runs Fortran programs with an installed tree."""

import re
import shlex
import shutil
import subprocess
import unittest
from pathlib import Path

from skips import needs
from tree import OFI, PATH, PREFIX, SCRATCH, SOURCES, attempt, install, run

HALO = Path("examples/halo.f90").absolute()
FIXED_FORM = Path("test/cases/valid/fixed_form_program_with_mpif_h.f").absolute()
SIZEOF = Path("test/cases/valid/sizeof_is_in_mpif_h.f90").absolute()
KEPT_BUFFER = """
use mpi_f08
type particle
  integer :: kind, id
end type
type(particle) :: cloud(5)
integer :: from_zero(0:4)
type(MPI_Request) :: request
call MPI_Init()
call {}({}, 5, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, request)
call MPI_Wait(request, MPI_STATUS_IGNORE)
call MPI_Finalize()
end
"""
PASSED_POINTER = """
use mpi_f08
type particle
  real(8) :: mass
  integer :: id
end type
type(particle), target :: cloud(50)
integer, pointer :: pointed(:)
integer :: i, ids(50)
call MPI_Init()
ids = [(i, i = 1, 50)]
cloud = particle(1, 0)
pointed => cloud%id
call receive(pointed)
print *, all(cloud%id == ids), all(cloud%mass == 1)
call MPI_Finalize()
contains
subroutine receive(into)
  integer, pointer :: into(:)
  call MPI_Sendrecv(ids, 50, MPI_INTEGER, 0, 0, into, 50, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
                    MPI_STATUS_IGNORE)
end subroutine
end
"""
ALLOCATION = "call MPI_Init()\nallocate(cloud(50))"
GFORTRAN = int(subprocess.check_output(["gfortran", "-dumpversion"], env={"PATH": PATH})[:2])
FLANG = "flang-new-19"
CMAKE_PROJECT = f"""
cmake_minimum_required(VERSION 3.16)
project(halo Fortran)
find_package(MPI 5.0 REQUIRED COMPONENTS Fortran)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE
        AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "a binding is missing")
endif()
add_executable(halo "{HALO}")
target_link_libraries(halo MPI::MPI_Fortran)
"""


class Fortran(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        install()

    def assert_smooths(self, program: str, **variables: str) -> None:
        self.assertIn("has risen to 0.4", run("mpiexec", "-n", "3", program, **variables))

    def test_the_example_runs_and_explains_displacement_zero(self) -> None:
        run("mpifort", "-Wall", "-std=f2018", "-O2", HALO, "-o", "halo")
        self.assert_smooths("./halo")
        self.assert_smooths("./halo", **OFI)
        wrong = attempt("mpiexec", "-n", "2", "./halo", "zero")
        self.assertNotEqual(wrong.returncode, 0)
        self.assertIn("MPI_Put: address 0x0 (512 bytes) is not in memory that rank", wrong.stderr)
        self.assertIn("get it there with MPI_Get_address", wrong.stderr)

    def test_a_profiler_in_c_sees_the_calls_of_each_binding(self) -> None:
        run("mpicc", "-c", SOURCES / "profiler.c")
        calls = "call MPI_Init(i)\ncall MPI_Bcast(n, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, i)\n"
        for binding in ["include 'mpif.h'", "use mpi", "use mpi_f08"]:
            text = f"{binding}\nn = 7\n{calls}call MPI_Finalize(i)\nend\n"
            (SCRATCH / "seen.f90").write_text(text)
            run("mpifort", "seen.f90", "profiler.o", "-o", "seen")
            self.assertEqual(run("./seen"), "init, CUDA 1\nbroadcast of 7\nfinalize\n")
            # A profiler that calls these names would otherwise recurse, or count a call twice.
            (SCRATCH / "seen.f90").write_text(text.replace("call MPI_", "call PMPI_"))
            run("mpifort", "seen.f90", "profiler.o", "-o", "seen")
            self.assertEqual(run("./seen"), "")

    def test_buffers_of_different_types_compile_with_mpif_h(self) -> None:
        run("mpif77", "-w", FIXED_FORM, "-o", "fixed")
        run("mpiexec", "-n", "2", "./fixed")

    def test_sizeof_in_mpif_h_follows_the_compilers_flags(self) -> None:
        for flags in ["-std=f2003", "-freal-4-real-8", "-ffixed-form", "-fsecond-underscore"]:
            with self.subTest(flags):
                run("mpifort", "-Wall", "-Werror", flags, SIZEOF, "-o", "sizes")
                run("./sizes")

    def test_mpif_h_serves_fortran_95(self) -> None:
        (SCRATCH / "old.f90").write_text("include 'mpif.h'\nprint '(i0)', MPI_VERSION\nend\n")
        run("mpifort", "-std=f95", "old.f90", "-o", "old")
        self.assertEqual(run("./old"), "5\n")

    def test_a_temporary_copy_that_a_call_would_keep_is_reported(self) -> None:
        for call, buffer, fails, says in [
            ("MPI_Irecv", "cloud%id", True, "MPI_Irecv: buf is a temporary copy"),
            ("MPI_Send_init", "cloud%id", False, "MPI_Send_init: buf seems to be a temporary copy"),
            ("MPI_Irecv", "from_zero", False, r"\A\Z"),
        ]:
            (SCRATCH / "kept.f90").write_text(KEPT_BUFFER.format(call, buffer))
            run("mpifort", "kept.f90", "-o", "kept")
            ended = attempt("mpiexec", "-n", "1", "./kept")
            self.assertRegex(ended.stderr, says)
            self.assertEqual(ended.returncode != 0, fails)

    def test_a_pointer_to_components_is_followed_or_reported(self) -> None:
        heap = PASSED_POINTER.replace("target :: cloud(50)", "target, allocatable :: cloud(:)")
        (SCRATCH / "static.f90").write_text(PASSED_POINTER.replace("target ::", "target, save ::"))
        (SCRATCH / "heap.f90").write_text(heap.replace("call MPI_Init()", ALLOCATION))
        for flags in [], ["-static-libgfortran"]:
            run("mpifort", *flags, "static.f90", "-o", "static")
            self.assertEqual(run("./static").split(), ["T", "T"])
            run("mpifort", *flags, "heap.f90", "-o", "heap")
            ended = attempt("./heap")
            if GFORTRAN < 13 and not flags:
                self.assertEqual(ended.stdout.split(), ["T", "T"])
            else:
                self.assertIn("if it is such a pointer", ended.stderr)

    def test_c_and_fortran_share_objects(self) -> None:
        run("mpicc", "-c", SOURCES / "mixed.c", "-o", "c_half.o")
        run("mpif90", SOURCES / "mixed.f90", "c_half.o", "-o", "mixed")
        self.assertEqual(run("./mixed"), "7 3\n")

    def test_the_module_mpi_checks_arguments(self) -> None:
        (SCRATCH / "wrong.f90").write_text("use mpi\ncall MPI_Barrier(MPI_COMM_WORLD)\nend\n")
        self.assertIn("ierror", attempt("mpifort", "-c", "wrong.f90").stderr)

    def test_modules_that_cannot_be_read_are_compiled_once(self) -> None:
        other, cache = SCRATCH / "other tree", SCRATCH / "cache"
        shutil.copytree(
            PREFIX, other, symlinks=True, ignore=shutil.ignore_patterns("asio", "range")
        )
        for module in other.glob("include/*.mod"):
            module.write_text("GFORTRAN module version '99' created from modules.f90\n")
        for _ in ["compiled", "found"]:
            run(other / "bin/mpifort", HALO, "-o", "rebuilt", XDG_CACHE_HOME=str(cache))
            self.assertEqual(len(list(cache.glob("mpixx/*"))), 1)
        self.assert_smooths("./rebuilt")
        run(other / "bin/mpifort", SIZEOF, "-o", "sizes", XDG_CACHE_HOME=str(cache))
        refused = attempt("mpifort", HALO, MPIXX_FC="false", XDG_CACHE_HOME=str(cache))
        self.assertIn("name gfortran 10 or later in MPIXX_FC", refused.stderr)

    @needs(shutil.which(FLANG, path=PATH), "Debian's flang-19 is not installed")
    def test_flang_builds_programs_of_every_binding(self) -> None:
        cases = FIXED_FORM.parent
        for source in [FIXED_FORM, *sorted(cases.glob("*.f90"))]:
            with self.subTest(source.name):
                flags = ["-w", f"-I{cases.parent.parent}", str(source), "-o", "case"]
                run("mpifort", *flags, MPIXX_FC=FLANG, XDG_CACHE_HOME=str(SCRATCH / "flang"))
                ranks = re.findall(r"ranks: (\d+)", source.read_text())[0]
                run("mpiexec", "-n", ranks, "./case")

    @needs(shutil.which("pkg-config", path=PATH), "pkg-config is not installed")
    def test_pkg_config_gives_working_flags(self) -> None:
        search = str(PREFIX / "lib/pkgconfig")
        flags = run("pkg-config", "--cflags", "--libs", "mpi-fort", PKG_CONFIG_PATH=search)
        run("gfortran", HALO, "-o", "configured", *shlex.split(flags))
        self.assert_smooths("./configured")
        run("gfortran", "-w", FIXED_FORM, "-o", "configured", *shlex.split(flags))
        run("mpiexec", "-n", "2", "./configured")

    @needs(shutil.which("cmake", path=PATH), "CMake is not installed")
    def test_cmake_finds_all_three_bindings(self) -> None:
        (SCRATCH / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        self.assertIn(str(PREFIX), run("cmake", "-S", ".", "-B", "build"))
        run("cmake", "--build", "build")
        self.assert_smooths("build/halo")


if __name__ == "__main__":
    unittest.main()
