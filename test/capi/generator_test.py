#!/usr/bin/env python3
"""What the generator makes of a row, and that the tests call every function of the table."""

import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, ".")

from capi.generator import c_binding, fortran, fortran_entry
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

    def test_a_loop_gives_a_row_for_each_name(self) -> None:
        row = "${Name}_mix(${Name | lower}):\n    mix({{1, 2}});"
        made = functions(f'% for Name in "Comm", "Win"\n{row}\n% endfor')
        self.assertEqual(list(made), ["MPI_Comm_mix", "MPI_Win_mix"])
        self.assertEqual(c_binding.parameter_list(made["MPI_Win_mix"]), "MPI_Win win")
        self.assertEqual(made["MPI_Win_mix"].body, ("mix({{1, 2}});",))

    def test_a_large_parameter_is_absent_from_the_int_form(self) -> None:
        made = functions("Ask(large out total: count):\n    total = 1;")
        self.assertEqual(c_binding.parameter_list(made["MPI_Ask"]), "void")
        self.assertEqual(c_binding.parameter_list(made["MPI_Ask_c"]), "MPI_Count* total")

    def test_an_argument_is_converted_after_those_it_needs(self) -> None:
        row = "Mix(buf: data(count, datatype) or in_place if root.is_root, count, datatype,\n"
        made = functions(row + "        root: root(comm), comm):\n    mix();")
        order = [name for name, _ in c_binding.conversions(made["MPI_Mix"])]
        self.assertEqual(order, ["comm", "root", "in_place", "buf"])

    def test_a_fortran_row_takes_the_place_of_the_c_row(self) -> None:
        rows = {"b": "Mix(comm, level: int) fortran:\n    mix();", "a": "Mix(comm):\n    mix();"}
        chapters = {name: list(functions(row).values()) for name, row in rows.items()}
        (procedure,) = fortran.procedures(chapters, f08=False)
        self.assertIn("mpixx_fortran_Mix(", fortran_entry.call(procedure, ""))
        self.assertIn("MPI_Mix(comm, level, ierror)", fortran.interface(procedure))

    def test_a_generic_has_only_the_forms_that_fortran_can_tell_apart(self) -> None:
        rows = "Mix(buf: data(count, datatype), count, datatype):\n    mix();\n"
        rows += "Span(out extent: bytes):\n    extent = 1;\nMake(user_function):\n    make();"
        generics = fortran.generics({"all": list(functions(rows).values())})
        self.assertEqual(
            {name: [each.name for each in forms] for name, forms in generics.items()},
            {
                "MPI_Mix": ["MPI_Mix_f08ts", "MPI_Mix_c_f08ts"],
                "MPI_Span": ["MPI_Span_f08"],
                "MPI_Make": ["MPI_Make_f08"],
                "MPI_Make_c": ["MPI_Make_c_f08"],
            },
        )

    def test_a_wrong_row_is_named(self) -> None:
        for row, complaint in [
            ("Mix(size: weight):\n    mix();", "'weight' is not a kind"),
            ("Mix(comm) often:\n    mix();", "'often' is not a flag"),
            ("Mix(comm):", "the row has no body"),
        ]:
            with self.assertRaisesRegex(TableError, f"Mix: {complaint}"):
                functions(row)

    def test_some_test_uses_every_function(self) -> None:
        tests = [path for end in ("cpp", "c", "f90") for path in Path("test").glob(f"**/*.{end}")]
        used = {name for path in tests for name in re.findall(r"MPIX?_\w+", path.read_text())}
        table = functions("\n".join(p.read_text() for p in Path("capi/table").glob("*.table")))
        exported = {name for name, each in table.items() if "callback" not in each.flags}
        self.assertEqual(exported - used, set())


if __name__ == "__main__":
    unittest.main()
