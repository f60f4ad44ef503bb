#!/usr/bin/env python3
"""For each likely mistake, the first error of GCC and Clang is ours, with the type and remedy."""

import subprocess
import tempfile
import unittest
from pathlib import Path

PRELUDE = """
#include <mpixx/mpixx.hpp>
#include <istream>
#include <map>
#include <ranges>
#include <unordered_map>
using mpixx::at, mpixx::from, mpixx::into, mpixx::root, mpixx::to;
struct point { double x, y; };
struct linked { int value; linked* next; };
struct sharing { std::shared_ptr<int> value; };
class secret { int value; };
struct holder { secret inside; };
struct tagged : std::vector<int> { int tag; };
struct labelled : std::vector<int> { labelled(); int label; };
struct named { std::string name; };
struct ordered { std::map<int, int, bool (*)(int, int)> entries; };
struct viewing { std::string_view name; };
struct rigid { explicit rigid(int); int value; };
template <> struct mpixx::type_map<rigid> : mpixx::as_bytes {};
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
struct image { std::array<int, 4> cells; };
template <> struct mpixx::buffer_map<image> {
  static auto view(auto& each) { return std::span{each.cells}; }
};
extern mpixx::communicator world;
extern std::vector<int> data;
extern const std::vector<point> fixed;
extern std::ranges::istream_view<int> input;
extern mpixx::window<int> counters;
extern mpixx::window<rigid> opaque;
extern mpixx::file saved;
"""
# Each statement, the type that its error names, and words of the remedy.
MISUSES = [
    ("world.send(data.data(), to{0})", "int", "pass a std::span"),
    ("world.send(linked{}, to{0})", "linked", "use std::unique_ptr"),
    ("world.allgather(std::map<int, std::vector<linked>>{})", "linked", "use std::unique_ptr"),
    ("world.send(sharing{}, to{0})", "sharing", "a save and a load"),
    ("world.send(secret{}, to{0})", "secret", "Specialise mpixx::type_map"),
    ("auto got = world.receive<holder>(from{0})", "secret", "derive from mpixx::as_bytes"),
    ("world.broadcast(tagged{}, root{0})", "tagged", "adds members to a base"),
    ("world.broadcast(labelled{}, root{0})", "labelled", "members besides its elements"),
    ("auto got = world.receive<shaped>(from{0})", "shaped", "members besides its elements"),
    ("auto got = world.receive<std::map<int, int, bool (*)(int, int)>>(from{0})", "map", "be lost"),
    ("auto got = world.receive<ordered>(from{0})", "map", "be lost"),
    ("auto got = world.start_receive<ordered>(from{0})", "map", "be lost"),
    ("auto got = world.allgather(ordered{})", "map", "be lost"),
    ("opaque.lock(0).accumulate(rigid{1}, at{0}, std::plus{})", "rigid", "a window of numbers"),
    ("world.send(copied{}, to{0})", "copied", "no copies"),
    ("saved.write(named{})", "named", "Use plain elements"),
    ("mpixx::window<named> shared{world, 1}", "named", "Use plain elements"),
    ("auto got = world.receive<rigid>(from{0})", "rigid", "a default constructor"),
    ("auto got = world.receive<std::span<point>>(from{0})", "point", "Receive a container"),
    ("auto got = world.receive<viewing>(from{0})", "string_view", "such as std::string"),
    ("auto got = world.receive<image>(from{0})", "image", "of the right shape"),
    ("world.receive(fixed, from{0})", "point", "cannot receive into const"),
    ("world.broadcast(fixed, root{0})", "point", "storage that can be written"),
    ("saved.read(fixed)", "point", "storage that can be written"),
    ("world.receive(point{}, from{0})", "point", "Pass a variable"),
    ("counters.lock(0).get(1, at{0})", "int", "into a temporary would be lost"),
    ("auto sending = world.start_send(point{}, to{0})", "point", "mpixx::owned"),
    ("world.async_send(data[0] + 1, to{0})", "int", "cannot borrow a temporary"),
    ("auto sending = world.start_send(std::move(fixed), to{0})", "point", "take over a const"),
    ("auto again = world.persistent_receive(point{}, from{0})", "point", "storage that you keep"),
    ("auto sending = world.persistent_send(input, to{0})", "istream_view", "read only once"),
    ("world.allgather(0.5f, into(data))", "float", "Convert the data"),
    ("counters.lock(0).put(1.5, at{0})", "double", "Convert the data"),
    ("world.allgather(1, data)", "vector<int", "mpixx::into(storage)"),
    ("world.allreduce(point{}, std::plus{})", "point", "define the operator"),
    ("world.allreduce(named{}, std::plus{})", "named", "define the operator"),
    ("world.allreduce(data, [](int one) { return one; })", "int", "takes two elements"),
    ("world.allreduce(0.5, std::plus<int>{})", "double", "would narrow"),
    ("world.allreduce(true, std::plus{})", "bool", "would narrow"),
    ("world.send(data, 1)", "int", "mpixx::to{rank}"),
    ("world.send(data, mpixx::tag{0}, to{1})", "mpixx::t", "belongs here, as mpixx::"),
    ("world.receive(data, to{1})", "mpixx::to", "mpixx::from{rank}"),
    ("world.broadcast(data, 0)", "int", "mpixx::root{rank}"),
    ("world.send(data, to{1}, 7)", "int", "mpixx::tag{value}"),
    ("saved.write(data, 8)", "int", "mpixx::at{offset}"),
    # No type is at fault in these.
    ("world.async_send(data, to{0})", "", "#include <mpixx/async.hpp>"),
    ("counters.put(1, at{0})", "", "accessed through an epoch"),
    ("auto sending = world.partitioned_send(std::vector{1}, 1, to{0})", "", "that you keep"),
    ("auto got = world.alltoallv(std::unordered_map<int, int>{}, {1, 1})", "", "no order by which"),
]
FLAGS = ["-std=c++20", "-I.", "-Wfatal-errors"]
FIRST_LINES = 8


def output_of(*command: str | Path) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()


class Misuse(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.prelude = Path(folder.name, "prelude.hpp")
        self.prelude.write_text(PRELUDE)
        self.source = Path(folder.name, "use.cpp")

    def check_each(self, *command: str | Path) -> None:
        self.source.write_text("void use() { world.send(fixed, to{0}); }")
        self.assertEqual(output_of(*command), [])
        for statement, named, remedy in MISUSES:
            with self.subTest(statement):
                self.source.write_text(f"void use() {{ {statement}; }}")
                # A program includes the headers itself, and so has no line for the prelude.
                lines = [line for line in output_of(*command) if "prelude.hpp:2:" not in line]
                lines = lines[:FIRST_LINES]
                first = next((line for line in lines if "error: " in line), "")
                subject, _, message = first.partition("error: ")[2].partition(": mpixx: ")
                self.assertIn(named, subject.replace("constexpr", ""), "\n".join(lines))
                self.assertIn(remedy, message, "\n".join(lines))

    def test_gcc_explains_each_mistake(self) -> None:
        self.assertEqual(output_of("g++", *FLAGS, self.prelude), [])
        self.check_each("g++", *FLAGS, "-fsyntax-only", "-include", self.prelude, self.source)

    def test_clang_explains_each_mistake(self) -> None:
        # The toolchain has Clang's front end only as this tool, and none of its built-in headers.
        built_in = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
        flags = [*FLAGS, f"-idirafter{built_in}", f"-idirafter{built_in}-fixed"]
        self.check_each("clang-check", self.source, "--", *flags, "-include", self.prelude)


if __name__ == "__main__":
    unittest.main()
