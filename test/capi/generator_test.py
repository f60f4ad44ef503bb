#!/usr/bin/env python3
"""What the generator makes of a row, and that the tests call every function of the table."""

import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, ".")

from capi.generator import c_binding
from capi.generator.forms import all_forms
from capi.generator.model import Function
from capi.generator.table import TableError, parse_rows, read_kinds

KINDS = read_kinds(Path("capi/table/kinds.toml"))


def functions(text: str) -> dict[str, Function]:
    return {form.name: form for row in parse_rows(text, KINDS) for form in all_forms(row, KINDS)}


class GeneratorTest(unittest.TestCase):
    def test_a_collective_with_a_count_gives_six_functions(self) -> None:
        made = functions("Mix(count, comm) collective:\n    mix{count}")
        names = ["MPI_Mix", "MPI_Imix", "MPI_Mix_init"]
        self.assertEqual(list(made), [name + suffix for name in names for suffix in ("", "_c")])
        self.assertEqual(
            c_binding.parameter_list(made["MPI_Mix_init_c"]),
            "MPI_Count count, MPI_Comm comm, MPI_Info info, MPI_Request* request",
        )

    def test_a_large_parameter_is_absent_from_the_int_form(self) -> None:
        made = functions("Ask(large out total: count):\n    total = 1;")
        self.assertEqual(c_binding.parameter_list(made["MPI_Ask"]), "void")
        self.assertEqual(c_binding.parameter_list(made["MPI_Ask_c"]), "MPI_Count* total")

    def test_an_argument_is_converted_after_those_it_needs(self) -> None:
        row = "Mix(buf: data(count, datatype) or in_place if root.is_root, count, datatype,\n"
        made = functions(row + "        root: root(comm), comm):\n    mix();")
        order = [name for name, _ in c_binding.conversions(made["MPI_Mix"])]
        self.assertEqual(order, ["comm", "root", "in_place", "buf"])

    def test_a_wrong_row_is_named(self) -> None:
        for row, complaint in [
            ("Mix(size: weight):\n    mix();", "'weight' is not a kind"),
            ("Mix(comm) often:\n    mix();", "'often' is not a flag"),
            ("Mix(comm):", "the row has no body"),
        ]:
            with self.assertRaisesRegex(TableError, f"Mix: {complaint}"):
                functions(row)

    def test_some_test_uses_every_function(self) -> None:
        tests = [*Path("test").glob("**/*.cpp"), *Path("test").glob("**/*.c")]
        used = {name for path in tests for name in re.findall(r"MPIX?_\w+", path.read_text())}
        table = functions("\n".join(p.read_text() for p in Path("capi/table").glob("*.table")))
        exported = {name for name, each in table.items() if "callback" not in each.flags}
        self.assertEqual(exported - used, set())


if __name__ == "__main__":
    unittest.main()
