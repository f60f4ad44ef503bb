#!/usr/bin/env python3
"""Runs programs that were built for MPICH, and holds our ABI against an installed MPICH's."""

import re
import shutil
import sys
import unittest
from pathlib import Path

from skips import needs
from tree import PATH, PREFIX, SCRATCH, SOURCES, attempt, install, run

OUR_HEADERS = Path("capi/mpich_include").absolute()
TESTS = Path("test").absolute()
# These differ between MPICH's releases (MPI_INTEGER16 is null in 4.0), or are symbols there.
OUR_OWN = re.compile(r"MPI_(ABI_)?(SUB)?VERSION|MPI_INTEGER16|.*(DUP_FN|WEIGHT.*|ALL_HANDLES)")
STATUS = ["sizeof(MPI_Status)"]
STATUS += [f"offsetof(MPI_Status, MPI_{member})" for member in ["SOURCE", "TAG", "ERROR"]]
# Debian's mpich has the compiler wrappers, and libmpich-dev has what they need.
needs_mpich = needs(
    shutil.which("mpicc.mpich", path=PATH) and any(Path("/usr/include").glob("*/mpich/mpi.h")),
    "Debian's libmpich-dev is not installed",
)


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
        for library in ["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"]:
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

    def test_it_leaves_a_program_built_for_mpixx_alone(self) -> None:
        run("mpicc", SOURCES / "foreign.c", "-o", "ours")
        self.assertEqual(run("mpiexec", "--drop-in", "./ours"), "mpixx\n")

    def test_another_mpi_gets_one_line_and_still_runs(self) -> None:
        for library, advice in [
            ("libmpi.so.12", "add --drop-in"),
            ("libmpi.so.40", "build it again"),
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


@needs_mpich
class InstalledMpich(unittest.TestCase):
    def assert_same_output(self, source: str, text: str, theirs: str, ours: str) -> None:
        (SCRATCH / source).write_text(text)
        run(theirs, "-w", source, "-o", "theirs")
        run(ours, "-w", f"-I{OUR_HEADERS}", source, "-o", "ours")
        self.assertGreater(run("./ours").count("\n"), 200)
        self.assertEqual(run("./ours").splitlines(), run("./theirs").splitlines())

    def test_mpi_h_has_the_same_values(self) -> None:
        (SCRATCH / "all.c").write_text("#include <mpi.h>\n")
        known = set(re.findall(r"\w+", run("mpicc.mpich", "-E", "-dD", "all.c")))
        ours = (OUR_HEADERS / "mpi.h").read_text()
        names = re.findall(r"^(?:#define| ) (MPI_\w+) ", ours, re.MULTILINE)
        types = re.findall(r"^typedef (?:int\w*|struct \w+\*) (MPI_\w+);", ours, re.MULTILINE)
        facts = [name for name in names if name in known and not OUR_OWN.fullmatch(name)]
        facts += STATUS + [f"sizeof({name})" for name in types]
        lines = "".join(f'printf("{fact} %ld\\n", (long){fact});\n' for fact in facts)
        headers = "".join(f"#include <{name}.h>\n" for name in ["mpi", "stddef", "stdio"])
        self.assert_same_output("facts.c", f"{headers}int main() {{{lines}}}", "mpicc.mpich", "cc")

    def test_mpif_h_has_the_same_values_and_common_blocks(self) -> None:
        (SCRATCH / "all.F").write_text('#include "mpif.h"\n')
        known = set(re.findall(r"\w+", run("mpif90.mpich", "-E", "all.F")))
        names = re.findall(r"integer, parameter :: (\w+)", (OUR_HEADERS / "mpif.h").read_text())
        facts = [name for name in names if name in known and not OUR_OWN.fullmatch(name)]
        facts += [
            f"loc(MPI_{later}) - loc(MPI_{first})"
            for first, later in [
                ("BOTTOM", "IN_PLACE"),
                ("BOTTOM", "STATUS_IGNORE"),
                ("STATUSES_IGNORE", "ERRCODES_IGNORE"),
                ("ARGVS_NULL", "ARGV_NULL"),
            ]
        ]
        lines = "".join(f"print *, '{fact}', {fact}\n" for fact in facts)
        self.assert_same_output(
            "facts.f90", f"include 'mpif.h'\n{lines}end\n", "mpif90.mpich", "gfortran"
        )

    def test_the_callbacks_of_its_cxx_bindings_run(self) -> None:
        run("mpicxx.mpich", SOURCES / "cxx_bindings.cc", "-o", "old")
        self.assertEqual(
            run("mpiexec", "--drop-in", "./old", LD_BIND_NOW="1").splitlines(),
            [
                "thrown class 6",
                "add 1 of 4 bytes",
                "sum 5",
                "copy old from 1 rank",
                "delete new from 1 rank",
                "class 6 on 1 rank",
                "delete old from 1 rank",
                "class 15 on a window of 1 rank",
            ],
        )

    def test_it_is_named_when_a_script_starts_it(self) -> None:
        source = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n"
        (SCRATCH / "late.c").write_text(source)
        run("mpicc.mpich", "late.c", "-o", "late")
        job = attempt("mpiexec", "-n", "2", "sh", "-c", "./late")
        self.assertRegex(job.stderr, r"\Ampiexec: rank . has loaded another MPI .*--drop-in.*\n\Z")

    def test_programs_of_all_four_bindings_run(self) -> None:
        for case in [
            "struct_of_pair_types_from_bottom.c",
            "fixed_form_program_with_mpif_h.f",
            "dynamic_window_on_automatic_array.f90",
            "sections_serve_every_kind_of_call.f90",
            "spawned_programs_get_their_own_words.f90",
        ]:
            source = TESTS / "cases/valid" / case
            compiler = "mpicc.mpich" if case.endswith(".c") else "mpif90.mpich"
            run(compiler, "-w", f"-I{TESTS}", source, "-o", "case")
            run(
                "mpiexec",
                "--drop-in",
                "-n",
                re.findall(r"ranks: (\d+)", source.read_text())[0],
                "./case",
            )


if __name__ == "__main__":
    unittest.main()
