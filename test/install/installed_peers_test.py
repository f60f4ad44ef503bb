#!/usr/bin/env python3
"""Holds our ABIs against Debian's MPICH and Open MPI, and runs programs that those have built."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

from skips import needs
from tree import OFI, PATH, SCRATCH, SOURCES, attempt, install, run

TESTS = Path("test").absolute()
# These differ between releases (MPI_INTEGER16 is null in MPICH 4.0), or are symbols there.
OUR_OWN = re.compile(r"MPI_(ABI_)?(SUB)?VERSION|MPI_INTEGER16|.*(DUP_FN|WEIGHT.*|ALL_HANDLES)")
STATUS = ["sizeof(MPI_Status)"]
STATUS += [f"offsetof(MPI_Status, MPI_{member})" for member in ["SOURCE", "TAG", "ERROR"]]
CALLBACKS = [
    "add 1 of 4 bytes",
    "sum 5",
    "copy old from 1 rank",
    "delete new from 1 rank",
    "class 6 on 1 rank",
    "delete old from 1 rank",
]


def setUpModule() -> None:
    install()


def has_package(peer: str, header: str) -> bool:
    """Debian's package of a peer's programs has its wrappers, and another has what they need."""
    return bool(shutil.which(f"mpicc.{peer}", path=PATH)) and any(Path("/usr").glob(header))


class Peer(unittest.TestCase):
    """What holds for both. Only the subclasses are run."""

    name: str
    own_in_c = OUR_OWN
    cases: tuple[str, ...]

    @property
    def headers(self) -> Path:
        return Path(f"capi/{self.name}_include").absolute()

    def assert_same_output(self, source: str, text: str, theirs: str, ours: str) -> None:
        (SCRATCH / source).write_text(text)
        run(f"{theirs}.{self.name}", "-w", source, "-o", "theirs")
        run(ours, "-w", f"-I{self.headers}", source, "-o", "ours")
        self.assertGreater(run("./ours").count("\n"), 150)
        self.assertEqual(run("./ours").splitlines(), run("./theirs").splitlines())

    def test_mpi_h_has_the_same_values(self) -> None:
        (SCRATCH / "all.c").write_text("#include <mpi.h>\n")
        known = set(re.findall(r"\w+", run(f"mpicc.{self.name}", "-E", "-dD", "all.c")))
        ours = (self.headers / "mpi.h").read_text()
        names = re.findall(r"^(?:#define| ) (MPI_\w+) [^&\n]*$", ours, re.MULTILINE)
        types = re.findall(r"^typedef (?:int\w*|struct \w+\*) (MPI_\w+);", ours, re.MULTILINE)
        facts = [name for name in names if name in known and not self.own_in_c.fullmatch(name)]
        facts += STATUS + [f"sizeof({name})" for name in types if name in known]
        lines = "".join(f'printf("{fact} %ld\\n", (long){fact});\n' for fact in facts)
        headers = "".join(f"#include <{name}.h>\n" for name in ["mpi", "stddef", "stdio"])
        self.assert_same_output("facts.c", f"{headers}int main() {{{lines}}}", "mpicc", "cc")

    def assert_same_in_fortran(self, more: list[str]) -> None:
        (SCRATCH / "all.f").write_text("      include 'mpif.h'\n      end\n")
        symbols = run(f"mpif90.{self.name}", "-fsyntax-only", "-fdump-fortran-original", "all.f")
        known = set(re.findall(r"\w+", symbols.upper()))
        names = re.findall(r"integer, parameter :: (\w+)", (self.headers / "mpif.h").read_text())
        facts = [name for name in names if name in known and not OUR_OWN.fullmatch(name)]
        lines = "".join(f"print *, '{fact}', {fact}\n" for fact in facts + more)
        self.assert_same_output(
            "facts.f90", f"include 'mpif.h'\n{lines}end\n", "mpif90", "gfortran"
        )

    def test_programs_of_all_four_bindings_run(self) -> None:
        for case in [
            "struct_of_pair_types_from_bottom.c",
            "fixed_form_program_with_mpif_h.f",
            "dynamic_window_on_automatic_array.f90",
            "spawned_programs_get_their_own_words.f90",
            *self.cases,
        ]:
            source = TESTS / "cases/valid" / case
            compiler = "mpicc" if case.endswith(".c") else "mpif90"
            flags = [] if case.endswith(".c") else ["-fallow-argument-mismatch"]
            run(f"{compiler}.{self.name}", "-w", *flags, f"-I{TESTS}", source, "-o", "case")
            ranks = re.findall(r"ranks: (\d+)", source.read_text())[0]
            run("mpiexec", "--drop-in", "-n", ranks, "./case")

    def run_cxx_bindings(self) -> subprocess.CompletedProcess[str]:
        run(f"mpicxx.{self.name}", "-w", SOURCES / "cxx_bindings.cc", "-o", "old")
        return attempt("mpiexec", "--drop-in", "./old", LD_BIND_NOW="1")


@needs(has_package("mpich", "include/*/mpich/mpi.h"), "Debian's libmpich-dev is not installed")
class Mpich(Peer):
    name = "mpich"
    cases = ("sections_serve_every_kind_of_call.f90",)

    def test_mpif_h_has_the_same_values_and_common_blocks(self) -> None:
        pairs = [
            ("BOTTOM", "IN_PLACE"),
            ("BOTTOM", "STATUS_IGNORE"),
            ("STATUSES_IGNORE", "ERRCODES_IGNORE"),
            ("ARGVS_NULL", "ARGV_NULL"),
        ]
        self.assert_same_in_fortran([f"loc(MPI_{b}) - loc(MPI_{a})" for a, b in pairs])

    def test_the_callbacks_of_its_cxx_bindings_run(self) -> None:
        job = self.run_cxx_bindings()
        self.assertEqual((job.returncode, job.stderr), (0, ""))
        self.assertEqual(
            job.stdout.splitlines(),
            ["thrown class 6", *CALLBACKS, "class 15 on a window of 1 rank"],
        )

    def test_it_is_named_when_a_script_starts_it(self) -> None:
        source = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n"
        (SCRATCH / "late.c").write_text(source)
        run("mpicc.mpich", "late.c", "-o", "late")
        job = attempt("mpiexec", "-n", "2", "sh", "-c", "./late")
        self.assertRegex(job.stderr, r"\Ampiexec: rank . has loaded another MPI .*--drop-in.*\n\Z")


@needs(
    has_package("openmpi", "lib/*/openmpi/include/mpi.h"),
    "Debian's libopenmpi-dev is not installed",
)
class OpenMpi(Peer):
    name = "openmpi"
    own_in_c = re.compile(r"MPI_(SUB)?VERSION|.*(DUP|COPY|DELETE)_FN")
    cases = ()

    def test_mpif_h_has_the_same_values(self) -> None:
        self.assert_same_in_fortran([])

    def test_mpi_h_names_the_same_objects(self) -> None:
        (SCRATCH / "all.c").write_text("#include <mpi.h>\n")
        macros = run("mpicc.openmpi", "-E", "-dM", "all.c")
        theirs = re.findall(r"(MPI_\w+) OMPI_PREDEFINED_GLOBAL\(.*, *(\w+) *\)", macros)
        ours = (self.headers / "mpi.h").read_text()
        named = dict(re.findall(r"#define (\w+) .*&(\w+)", ours))
        self.assertGreater(len(theirs), 90)
        for name, symbol in theirs:
            self.assertIn(f" {symbol};", ours)
            self.assertEqual(named.get(name, symbol), symbol)

    def test_a_program_may_hold_its_own_copies_of_the_objects(self) -> None:
        for flags in [["-fPIC", "-pie"], ["-fno-pic", "-no-pie"]]:
            run("mpicc.openmpi", *flags, SOURCES / "open_mpi.c", "-o", "extensions")
            for variables in [{}, OFI]:
                run("mpiexec", "--drop-in", "-n", "2", "./extensions", **variables)

    def test_fortran_callbacks_and_sentinels_work(self) -> None:
        run("mpif90.openmpi", SOURCES / "open_mpi.f90", "-o", "callbacks")
        run("mpiexec", "--drop-in", "-n", "2", "./callbacks", LD_BIND_NOW="1")

    def test_c_and_fortran_share_objects(self) -> None:
        run("mpicc.openmpi", "-c", SOURCES / "mixed.c", "-o", "c_half.o")
        text = (SOURCES / "mixed.f90").read_text().replace("disp=2_8, base=3_8", "2_8, 3_8")
        (SCRATCH / "mixed.f90").write_text(text)
        run("mpif90.openmpi", "mixed.f90", "c_half.o", "-o", "mixed")
        self.assertEqual(run("mpiexec", "--drop-in", "./mixed"), "7 3\n")

    def test_the_callbacks_of_its_cxx_bindings_run(self) -> None:
        job = self.run_cxx_bindings()
        self.assertEqual(job.returncode, 0)
        # Debian builds the bindings so that their handler prints a line in place of throwing.
        self.assertIn("exception throwing is disabled", job.stderr)
        self.assertEqual(job.stdout.splitlines(), [*CALLBACKS, "class 16 on a window of 1 rank"])


if __name__ == "__main__":
    unittest.main(defaultTest=["Mpich", "OpenMpi"])
