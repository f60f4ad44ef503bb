"""Reads the function table."""

import re
import textwrap
import tomllib
from pathlib import Path

import jinja2

from capi.generator.model import Function, Kind, Parameter

FLAGS = {"anytime", "callback", "collective", "deprecated", "fortran", "mpi1", "tool", "variadic"}

# Jinja's usual double braces occur in the C++ of bodies.
LOOPS = jinja2.Environment(
    line_statement_prefix="%",
    variable_start_string="${",
    variable_end_string="}",
    undefined=jinja2.StrictUndefined,
)
ROW = re.compile(
    r"(?P<name>\w+)\((?P<parameters>.*?)\)"
    r"(?: -> (?P<result>\w+))?(?P<flags>(?: \w+)*):$(?P<body>.*)",
    re.DOTALL | re.MULTILINE,
)
PARAMETER = re.compile(
    r"(?P<large_only>large )?(?:(?P<direction>out|inout) )?(?P<name>\w+)"
    r"(?:: (?P<kind>\w+)(?:\[(?P<length>[^\]]*)\]|\((?P<arguments>.*?)\))?)?"
    r"(?P<in_place> or in_place)?(?: if (?P<condition>.+))?"
)


class TableError(Exception):
    pass


def read_kinds(path: Path) -> dict[str, Kind]:
    return {name: Kind(name, **fields) for name, fields in tomllib.loads(path.read_text()).items()}


def split_at_commas(text: str) -> list[str]:
    """The items of a list, whose own brackets may hold further commas."""
    items: list[str] = []
    for piece in text.split(","):
        if items and items[-1].count("(") > items[-1].count(")"):
            items[-1] += "," + piece
        else:
            items.append(piece)
    return [" ".join(item.split()) for item in items if item.strip()]


def parse_parameter(text: str, kinds: dict[str, Kind]) -> Parameter:
    match = PARAMETER.fullmatch(text)
    if not match:
        raise TableError(f"cannot read the parameter '{text}'")
    kind = match["kind"] or match["name"]
    if kind not in kinds:
        raise TableError(f"'{kind}' is not a kind")
    return Parameter(
        name=match["name"],
        kind=kinds[kind],
        direction=match["direction"] or "in",
        length=match["length"],
        arguments=tuple(split_at_commas(match["arguments"] or "")),
        condition=match["condition"] or "",
        may_be_in_place=bool(match["in_place"]),
        large_only=bool(match["large_only"]),
    )


def parse_row(text: str, kinds: dict[str, Kind]) -> Function:
    match = ROW.fullmatch(text)
    if not match:
        raise TableError("a row begins 'Name(parameters) flags:'")
    flags = frozenset(match["flags"].split())
    if unknown := flags - FLAGS:
        raise TableError(f"'{min(unknown)}' is not a flag")
    body = tuple(textwrap.dedent(match["body"]).strip().splitlines())
    if not body and "callback" not in flags:
        raise TableError("the row has no body")
    return Function(
        name=match["name"] if match["name"].startswith("MPIX_") else "MPI_" + match["name"],
        parameters=tuple(parse_parameter(p, kinds) for p in split_at_commas(match["parameters"])),
        body=body,
        flags=flags,
        result=match["result"] or "",
    )


def parse_rows(text: str, kinds: dict[str, Kind]) -> list[Function]:
    rows = []
    for row in re.findall(r"^\w.*(?:\n .*)*", LOOPS.from_string(text).render(), re.MULTILINE):
        try:
            rows.append(parse_row(row, kinds))
        except TableError as error:
            raise TableError(f"{row.partition('(')[0]}: {error}") from None
    return rows
