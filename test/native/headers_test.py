#!/usr/bin/env python3
"""The installed headers are exactly those needed, and refuse a wrong dialect in our own words."""

import re
import subprocess
import unittest
from pathlib import Path

PROGRAM = """
#include <mpixx/mpixx.hpp>
void use(mpixx::communicator world, const std::vector<int>& fixed) { %s; }
"""


def diagnose(statement: str, flag: str = "-Wfatal-errors") -> list[str]:
    command = ["g++", "-std=c++20", "-I.", "-fsyntax-only", flag, "-xc++", "-"]
    done = subprocess.run(
        command, input=PROGRAM % statement, capture_output=True, text=True, check=False
    )
    return done.stderr.splitlines()


class Headers(unittest.TestCase):
    def test_every_installed_header_is_needed_and_none_is_missing(self) -> None:
        needed = [Path("mpixx/async.hpp"), Path("mpixx/c_handles.hpp")]
        needed += Path("mpixx/algorithms").glob("*.hpp")
        for header in needed:
            self.assertTrue(header.exists(), f"{header} is not installed")
            included = map(Path, re.findall(r'#include "(.+)"', header.read_text()))
            needed += [each for each in included if each not in needed]
        self.assertEqual(set(needed), set(Path("mpixx").rglob("*.hpp")))

    def test_a_right_program_compiles_without_asio(self) -> None:
        self.assertEqual(diagnose("world.send(fixed, mpixx::to{0})"), [])

    def test_an_older_standard_gets_one_error_that_names_the_flag(self) -> None:
        errors = [line for line in diagnose("", "-std=c++17") if "error" in line]
        self.assertEqual(len(errors), 1)
        self.assertIn("-std=c++20", errors[0])

    def test_strings_of_the_old_abi_are_refused(self) -> None:
        flag = "-D_GLIBCXX_USE_CXX11_ABI=0"
        errors = [line for line in diagnose("", flag) if "error" in line]
        self.assertRegex(errors[0], "static assertion failed: mpixx: .*" + flag)


if __name__ == "__main__":
    unittest.main()
