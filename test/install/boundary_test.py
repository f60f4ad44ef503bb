#!/usr/bin/env python3
"""What programs can see of the installed libmpixx, and which of them depend on it."""

import re
import unittest
from pathlib import Path

from tree import PREFIX, SCRATCH, SOURCES, attempt, binaries, install, run

LIBRARY = PREFIX / "lib/libmpixx.so"
# Each of these can be the first that a native program of 0.2.0 uses.
OLD_SYMBOLS = [
    "_ZN5mpixx7sessionC1ENS_12thread_levelE",
    "_ZN5mpixx4info3setESt17basic_string_viewIcSt11char_traitsIcEES4_",
    "_ZN5mpixx8datatype11f90_integerEi",
    "_ZN5mpixx4portC1Ev",
    "_ZN5mpixx6detail17predefined_statesE",
    "_ZN5mpixx9c_binding17find_communicatorEP12MPI_ABI_Comm",
]
# With the headers of glibc 2.28, the compiler refers to other symbols in place of these.
CHOSEN_BY_HEADERS = re.compile(r"[fl]?stat(at)?(64)?|__libc_single_threaded")
THROWING_PROGRAM = """
#include <mpixx/mpixx.hpp>
int main() {
  mpixx::session session;
  try {
    session.world().send(1, mpixx::to{7});
  } catch (const mpixx::error& problem) {
    return problem.code() != mpixx::errc::rank;
  }
  return 1;
}
"""


def symbols(binary: Path | str, *options: str) -> set[str]:
    lines = run("nm", "--dynamic", "--format=just-symbols", *options, binary).splitlines()
    return {line.partition("@")[0] for line in lines}


def glibc_symbols(binary: Path | str, option: str) -> list[tuple[str, int]]:
    """Gives the name of each, and the second number of its version."""
    found = re.findall(r"(\w+)@+GLIBC_2\.(\d+)", run("nm", "--dynamic", option, binary))
    return [(name, int(release)) for name, release in found]


def needed(binary: Path | str) -> list[str]:
    return run("patchelf", "--print-needed", binary).split()


class Boundary(unittest.TestCase):
    soname: str

    @classmethod
    def setUpClass(cls) -> None:
        for stale in ["lib/libmpixx.so.0.1", "include/mpixx/engine/lane.hpp"]:
            (SCRATCH / "first" / stale).parent.mkdir(parents=True)
            (SCRATCH / "first" / stale).touch()
        install()
        cls.soname = run("patchelf", "--print-soname", LIBRARY).strip()

    def test_the_soname_follows_the_version(self) -> None:
        version = run("mpicxx", "-showme:version").split()[1]
        self.assertEqual(self.soname, "libmpixx.so." + version.rpartition(".")[0])
        self.assertIn(self.soname, needed(PREFIX / "lib/libmpi_abi.so.1"))

    def test_installing_removes_an_earlier_release(self) -> None:
        self.assertEqual([each.name for each in PREFIX.glob("lib/libmpixx.so.*")], [self.soname])
        self.assertFalse((PREFIX / "include/mpixx/engine/lane.hpp").exists())

    def test_no_header_defines_a_type_of_the_core(self) -> None:
        self.assertFalse((PREFIX / "include/mpixx/core").exists())
        core = "lane|peer|comm_state|runtime|operation|object|process_id|recycler|window_state"
        for header in PREFIX.glob("include/mpixx/**/*.hpp"):
            found = re.findall(
                rf"(?:class|struct) (?:{core}) [:{{]|mpixx/core/", header.read_text()
            )
            self.assertEqual(found, [], header)

    def test_the_engine_is_not_exported(self) -> None:
        engine = r"_ZN?K?(4asio|3fmt|St|5mpixx6detail(4lane|4peer|4link|5arena|10comm_state|3job))"
        exported = symbols(LIBRARY, "--defined-only")
        self.assertEqual([name for name in exported if re.match(engine, name)], [])

    def test_all_that_the_bindings_and_the_native_tests_import_is_exported(self) -> None:
        bindings = list(PREFIX.glob("lib/libmpi*.so.1*"))
        exported = set().union(*(symbols(each, "--defined-only") for each in [LIBRARY, *bindings]))
        programs = list(Path("test").absolute().glob("native/*_program"))
        self.assertTrue(programs)
        for binary in bindings + programs:
            imported = {name for name in symbols(binary, "--undefined-only") if "5mpixx" in name}
            self.assertEqual(imported - exported, set(), binary)

    def test_nothing_calls_a_function_that_glibc_2_28_lacks(self) -> None:
        # glibc keeps a function's first version when it adds another.
        old_enough = {
            name
            for library in ["libc.so.6", "libm.so.6"]
            for name, release in glibc_symbols(
                run("cc", f"-print-file-name={library}").strip(), "--defined-only"
            )
            if release <= 28
        }
        for binary in binaries():
            new = {name for name, release in glibc_symbols(binary, "--extern-only") if release > 28}
            lacking = [name for name in new - old_enough if not CHOSEN_BY_HEADERS.fullmatch(name)]
            self.assertEqual(lacking, [], binary)

    def test_a_native_program_with_hidden_visibility_catches_our_errors(self) -> None:
        (SCRATCH / "throws.cpp").write_text(THROWING_PROGRAM)
        run("mpicxx", "-std=c++20", "-fvisibility=hidden", "throws.cpp", "-o", "throws")
        self.assertIn(self.soname, needed("throws"))
        run("mpiexec", "-n", "2", "./throws")

    def test_a_program_of_mpi_h_alone_does_not_need_it(self) -> None:
        run("mpicxx", "-Wl,--no-as-needed", SOURCES / "legacy.cpp", "-o", "legacy")
        self.assertNotIn("libmpixx", " ".join(needed("legacy")))

    def test_such_a_program_of_0_2_runs_though_it_names_the_library(self) -> None:
        run("mpicc", SOURCES / "sum.c", "-o", "old")
        run("patchelf", "--add-needed", "libmpixx.so", "old")
        self.assertEqual(run("mpiexec", "-n", "3", "./old"), "sum 3\n")

    def test_a_native_program_of_0_2_stops(self) -> None:
        for symbol in OLD_SYMBOLS:
            with self.subTest(symbol):
                (SCRATCH / "old.c").write_text(f"void {symbol}(void) {{}}")
                (SCRATCH / "user.c").write_text(
                    f"void {symbol}(void); int main() {{ {symbol}(); }}"
                )
                run("cc", "-shared", "old.c", "-o", "libmpixx.so")
                run("mpicc", "-Wl,--no-as-needed", "user.c", "-L.", "-lmpixx", "-o", "user")
                self.assertIn(f"undefined symbol: {symbol}", attempt("./user").stderr)


if __name__ == "__main__":
    unittest.main()
