#!/usr/bin/env python3
"""The tarball of `./dev package`, on the libraries of RHEL 8, which OLDEST_SYSTEM holds."""

import os
import re
import sys
import unittest
from pathlib import Path

from tree import OFI, PREFIX, SCRATCH, SOURCES, attempt, binaries, run, unpack

OLDEST = Path(os.environ["OLDEST_SYSTEM"])
SYSROOT = next(OLDEST.glob("*-linux-gnu/sysroot"))
LOADER = next(SYSROOT.glob("lib64/ld-linux-*"))
LIBRARIES = {"LD_LIBRARY_PATH": f"{SYSROOT}/lib64:{OLDEST}/lib"}
# A second copy of any of these would have its own exceptions, handlers, locales or error codes.
RUNTIME = re.compile(
    r" (__cxa_get_globals|__cxa_throw|_Unwind_RaiseException|__gxx_personality_v0|std::cout"
    r"|operator new\(unsigned long\)|std::get_new_handler\(\)|std::get_terminate\(\)"
    r"|std::locale::classic\(\)|std::_V2::(generic|system)_category\(\))$",
    re.MULTILINE,
)
THROWING_PROGRAM = """
#include <exception>
#include <mpixx/mpixx.hpp>
struct witness {
  ~witness() { seen = std::uncaught_exceptions(); }
  int& seen;
};
int main() {
  mpixx::session session;
  int unwinding = 0;
  try {
    const witness scope{unwinding};
    session.world().send(1, mpixx::to{7});
  } catch (const mpixx::error& problem) {
    return problem.code() != mpixx::errc::rank || unwinding != 1 || std::uncaught_exceptions() != 0;
  }
  return 1;
}
"""


def build(wrapper: str, source: Path, *flags: str) -> str:
    """Builds for the oldest system, as a later GCC that is made for that system does."""
    compilers = {"MPIXX_CC": f"{sys.prefix}/bin/gcc", "MPIXX_CXX": f"{sys.prefix}/bin/c++"}
    system = [f"--sysroot={SYSROOT}", f"-L{OLDEST}/lib", f"-Wl,--dynamic-linker={LOADER}"]
    run(wrapper, *system, source, *flags, "-o", source.stem, **compilers)
    # conda's compiler has added a run path to its own C++ library.
    run("patchelf", "--set-rpath", PREFIX / "lib", source.stem)
    return f"./{source.stem}"


class OldestSystem(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        unpack()
        run("patchelf", "--set-interpreter", LOADER, PREFIX / "bin/mpiexec")

    def test_every_binary_finds_its_symbols_there_and_uses_no_other_library(self) -> None:
        trace = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
        for binary in binaries():
            found = run(LOADER, binary, **trace, **LIBRARIES)
            self.assertNotRegex(found, "not found|undefined symbol", binary)
            for library in re.findall(r"=> (.*) \(0x", found):
                self.assertTrue(library.startswith((str(OLDEST), str(PREFIX))), (binary, library))

    def test_no_library_holds_a_second_cxx_runtime(self) -> None:
        for library in PREFIX.glob("lib/libmpi*.so.*"):
            defined = run("nm", "--demangle", "--defined-only", library)
            self.assertEqual(RUNTIME.findall(defined), [], library)

    def test_a_c_program_runs_on_both_transports(self) -> None:
        program = build("mpicc", SOURCES / "sum.c")
        for transport in {}, OFI:
            output = run("mpiexec", "-n", "3", program, **transport, **LIBRARIES)
            self.assertEqual(output, "sum 3\n")

    def test_a_native_program_shares_the_runtime_that_throws_our_errors(self) -> None:
        (SCRATCH / "throws.cpp").write_text(THROWING_PROGRAM)
        flags = ["-std=c++20", "-pthread", "-lstdc++", "-lcxx_supplement"]
        run("mpiexec", "-n", "2", build("mpicxx", SCRATCH / "throws.cpp", *flags), **LIBRARIES)

    def test_drop_in_keeps_an_old_cxx_library_on_a_run_path(self) -> None:
        program = build("mpicxx", SOURCES / "legacy.cpp", "--abi=mpich")
        run("patchelf", "--force-rpath", "--set-rpath", OLDEST / "lib", program)
        variables = {"LD_LIBRARY_PATH": f"{SYSROOT}/lib64:{OLDEST}/lib/.", "LD_DEBUG": "libs"}
        job = attempt("mpiexec", "--drop-in", program, **variables)
        self.assertEqual(job.returncode, 0, job)
        self.assertIn(f"calling init: {OLDEST}/lib/libstdc++.so.6", job.stderr)


if __name__ == "__main__":
    unittest.main()
