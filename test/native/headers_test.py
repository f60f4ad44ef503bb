#!/usr/bin/env python3
"""The installed headers are exactly those needed, and refuse misuse in our own words."""

import re
import subprocess
import unittest
from pathlib import Path

PROGRAM = """
#include <mpixx/mpixx.hpp>
struct linked { int value; linked* next; };
extern std::vector<std::string> words;
extern mpixx::window<int> counters;
extern mpixx::file saved;
void use(mpixx::communicator world, std::vector<int>& data, const std::vector<int>& fixed) { %s; }
"""
MISUSES = {
    "world.receive(fixed, mpixx::from{0})": "cannot receive into const",
    "world.receive(1, mpixx::from{0})": "received into a temporary would be lost",
    "world.send(linked{}, mpixx::to{0})": "no pointer member",
    "world.send(data.data(), mpixx::to{0})": "pass a std::span",
    "auto sending = world.start_send(data[0] + 1, mpixx::to{0})": "cannot borrow a temporary",
    "world.async_send(data[0] + 1, mpixx::to{0})": "cannot borrow a temporary",
    "auto sending = world.start_send(std::move(fixed), mpixx::to{0})": "cannot borrow a temporary",
    "world.send(data, mpixx::tag{0}, mpixx::to{1})": "belongs here, as mpixx::",
    "world.send(data, 1)": "the destination belongs here",
    "world.allreduce(data, [](int one) { return one; })": "takes two elements",
    "world.async_send(data, mpixx::to{0})": "#include <mpixx/async.hpp>",
    "counters.put(1, mpixx::at{0})": "accessed through an epoch",
    "counters.lock(0).put(1.5, mpixx::at{0})": "not of the window's type",
    "counters.lock(0).get(1, mpixx::at{0})": "into a temporary would be lost",
    "saved.read(fixed)": "cannot read into const",
    "saved.write(data, 8)": "the offset belongs here",
    "world.send(std::vector<std::vector<linked>>{}, mpixx::to{0})": "no pointer member",
    "auto sending = world.persistent_send(words, mpixx::to{0})": "cannot be persistent",
    "auto sending = world.partitioned_send(std::vector{1}, 1, mpixx::to{0})": "that you keep",
}
FIRST_LINES = 8


def diagnose(statement: str) -> list[str]:
    command = ["g++", "-std=c++20", "-I.", "-fsyntax-only", "-Wfatal-errors", "-xc++", "-"]
    done = subprocess.run(
        command, input=PROGRAM % statement, capture_output=True, text=True, check=False
    )
    return done.stderr.splitlines()


class Headers(unittest.TestCase):
    def test_every_installed_header_is_needed_and_none_is_missing(self) -> None:
        needed = [Path("mpixx/async.hpp"), Path("mpixx/c_handles.hpp")]
        for header in needed:
            self.assertTrue(header.exists(), f"add {header} to //mpixx:installed_headers")
            included = map(Path, re.findall(r'#include "(.+)"', header.read_text()))
            needed += [each for each in included if each not in needed]
        self.assertEqual(set(needed), set(Path("mpixx").rglob("*.hpp")))

    def test_a_right_program_compiles_without_asio(self) -> None:
        self.assertEqual(diagnose("world.send(fixed, mpixx::to{0})"), [])

    def test_misuse_is_explained_in_the_first_lines(self) -> None:
        for statement, words in MISUSES.items():
            with self.subTest(statement):
                lines = diagnose(statement)[:FIRST_LINES]
                errors = [line for line in lines if "static assertion failed: mpixx: " in line]
                self.assertIn(words, "".join(errors), "\n".join(lines))


if __name__ == "__main__":
    unittest.main()
