#!/usr/bin/env python3
"""The installed headers are exactly those needed, and refuse misuse in our own words."""

import re
import subprocess
import unittest
from pathlib import Path

PROGRAM = """
#include <mpixx/mpixx.hpp>
#include <istream>
#include <unordered_map>
struct linked { int value; linked* next; };
struct tagged : std::vector<int> { int tag; };
struct labelled : std::vector<int> { labelled(); int label; };
class shaped {
  int rows;
  std::vector<int> cells;
 public:
  auto begin() { return cells.begin(); }
  auto end() { return cells.end(); }
  void resize(std::size_t size);
};
struct copied { int value() const; };
template <> struct mpixx::type_map<copied> {
  static auto members(const copied& each) { return std::tuple{each.value()}; }
};
extern std::ranges::istream_view<int> input;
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
    "world.broadcast(tagged{}, mpixx::root{0})": "adds members to a base",
    "world.broadcast(labelled{}, mpixx::root{0})": "adds members to a base",
    "auto got = world.receive<shaped>(mpixx::from{0})": "members besides its elements",
    "world.send(copied{}, mpixx::to{0})": "Copies could not be received",
    "world.allgather(0.5f, mpixx::into(data))": "another element type",
    "world.allreduce(0.5, std::plus<int>{})": "would narrow",
    "world.allreduce(true, std::plus{})": "would narrow",
    "auto got = world.alltoallv(std::unordered_map<int, int>{}, {1, 1})": (
        "no order by which to divide"
    ),
    "auto sending = world.persistent_send(input, mpixx::to{0})": "can be read only once",
}
FIRST_LINES = 8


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

    def test_misuse_is_explained_in_the_first_lines(self) -> None:
        for statement, words in MISUSES.items():
            with self.subTest(statement):
                lines = diagnose(statement)[:FIRST_LINES]
                errors = [line for line in lines if "static assertion failed: mpixx: " in line]
                self.assertIn(words, "".join(errors), "\n".join(lines))


if __name__ == "__main__":
    unittest.main()
