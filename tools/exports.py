"""Writes the version script of the installed libmpixx.

The library exports what the installed headers declare, and what our other binaries import.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

NM = next(Path(sys.prefix).glob("bin/*-linux-gnu-nm"))
# In a demangled symbol, the class or the function that comes first after the namespaces.
OWNER = re.compile(r"mpixx::(?:(?:detail|collective|event_loop)::)*(\w+)(?:\[abi:\w+])?(::|<)?")
CLASS = re.compile(r"\b(?:class|struct) (?:\[\[\w+]] |[A-Z_]+ )?(\w+)\s*(?:final\s*)?[:{]")
# clang-format starts a declaration of namespace scope in the first column.
FUNCTION_OR_VARIABLE = re.compile(r"^(?:\w|\[\[|  friend )[^(;{]*?\b(\w+)[-|&=]*[(;]", re.MULTILINE)
NO_CODE = re.compile(r"//.*|^(?:class|struct) \w+;", re.MULTILINE)


def symbols(library: Path, *options: str) -> list[str]:
    command: list[str | Path] = [
        NM,
        "--dynamic",
        "--no-sort",
        "--format=just-symbols",
        *options,
        library,
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line.partition("@")[0] for line in lines]


def is_declared(demangled: str, classes: set[str], others: set[str]) -> bool:
    owner = OWNER.search(demangled)
    if owner is None:
        return False
    # A member counts only if the headers define its class, and do not just name it.
    return owner[1] in classes or (owner[2] is None and owner[1] in others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="a libmpixx that exports the whole core")
    parser.add_argument("bindings", type=Path, nargs="+")
    parser.add_argument("--headers", type=Path, nargs="+", required=True)
    options = parser.parse_args()

    code = NO_CODE.sub("", "".join(header.read_text() for header in options.headers))
    classes, others = set(CLASS.findall(code)), set(FUNCTION_OR_VARIABLE.findall(code))
    imported = {name for each in options.bindings for name in symbols(each, "--undefined-only")}
    mangled = symbols(options.library, "--defined-only")
    demangled = symbols(options.library, "--defined-only", "--demangle")

    # Each symbol's version is the soname, so two releases in one process stay apart.
    print(options.library.name, "{\n  global:")
    for name, readable in sorted(zip(mangled, demangled, strict=True)):
        if name.startswith("_Z") and (name in imported or is_declared(readable, classes, others)):
            print(f"    {name};")
    print("  local: *;\n};")


if __name__ == "__main__":
    main()
