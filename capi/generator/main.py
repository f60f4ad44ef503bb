"""Renders one template from an ABI and some chapters of the function table."""

import argparse
import sys
from pathlib import Path

import jinja2

from capi.generator import c_binding, fortran, fortran_entry
from capi.generator.abi import OBJECTS_PER_TYPE, Abi, read_abi
from capi.generator.forms import all_forms
from capi.generator.model import Function, Kind
from capi.generator.table import TableError, parse_rows, read_kinds


def read_chapter(path: Path, kinds: dict[str, Kind]) -> list[Function]:
    try:
        return [
            form for row in parse_rows(path.read_text(), kinds) for form in all_forms(row, kinds)
        ]
    except TableError as error:
        sys.exit(f"{path}: {error}")


def render(template: Path, abi: Abi, chapters: dict[str, list[Function]]) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["objects_per_type"] = OBJECTS_PER_TYPE
    return environment.from_string(template.read_text()).render(
        abi=abi, chapters=chapters, c=c_binding, fortran=fortran, entry=fortran_entry
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--template", "--abi", "--kinds", "--output"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("chapters", type=Path, nargs="*")
    options = parser.parse_args()
    kinds = read_kinds(options.kinds)
    chapters = {path.stem: read_chapter(path, kinds) for path in options.chapters}
    options.output.write_text(render(options.template, read_abi(options.abi), chapters))


if __name__ == "__main__":
    main()
