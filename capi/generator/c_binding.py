"""How a function is declared in C, and how its entry point converts each argument."""

import re
from graphlib import TopologicalSorter

from capi.generator.model import Function, Parameter

CXX_KEYWORDS = {"char", "double", "float", "int", "long", "short", "unsigned"}


def declare(parameter: Parameter, function: Function, name: str) -> str:
    kind = parameter.kind
    if kind.declarator:
        return kind.declarator.format(name)
    c_type = function.c_type(parameter)
    const = "const " if parameter.direction == "in" else ""
    if parameter.length is not None:
        return f"{const}{c_type} {name}[]"
    if kind.by_address or parameter.direction != "in":
        return f"{const}{c_type}* {name}"
    return f"{c_type} {name}"


def parameter_list(function: Function, prefix: str = "") -> str:
    declared = [declare(p, function, prefix + p.name) for p in function.declared]
    return ", ".join(declared + ["..."] * ("variadic" in function.flags)) or "void"


def unconverted(name: str) -> str:
    return f'argument{{c_{name}, "{name}"}}'


def all_of(*conditions: str) -> str:
    return " && ".join(f"({condition})" for condition in conditions if condition)


def convert(parameter: Parameter, function: Function) -> str:
    if parameter.large_only and not function.large:
        return "absent{}"
    kind = parameter.kind
    converter = kind.converter or kind.name
    extra = list(parameter.arguments)
    if parameter.length is not None:
        converter, extra = converter + "_array", [parameter.length]
    elif kind.takes_unconverted:
        extra = [unconverted(each) if each in function.names else each for each in extra]
    call = f"{parameter.direction}::{converter}({', '.join([unconverted(parameter.name), *extra])})"
    if condition := all_of(parameter.condition, "!in_place" * parameter.may_be_in_place):
        return f"only_if({condition}, [&] {{ return {call}; }})"
    return call


def conversions(function: Function) -> list[tuple[str, str]]:
    """The name and expression of each local that the body sees, after those that it uses."""
    taken = {a for p in function.parameters if p.kind.takes_unconverted for a in p.arguments}
    expressions = {}
    # An invalid communicator is the error that is reported, whatever else is wrong.
    for parameter in sorted(function.parameters, key=lambda p: not p.kind.raises):
        if parameter.may_be_in_place:
            is_in_place = f"c_{parameter.name} == MPI_IN_PLACE"
            expressions["in_place"] = all_of(parameter.condition, is_in_place)
        if parameter.name not in taken:
            expressions[parameter.name] = convert(parameter, function)
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(expressions, ()))
    for name, expression in expressions.items():
        used = re.findall(r'(?<![\w.:"])\w+', expression)
        order.add(name, *(each for each in used if each in expressions))
    return [(name, expressions[name]) for name in order.static_order()]


def is_inspected(function: Function) -> bool:
    """Whether MPIXX_CHECK and MPIXX_PROFILE see the call."""
    return not function.flags & {"anytime", "tool"}


def arguments(function: Function) -> str:
    """An entry point's own arguments, each after a comma."""
    return "".join(f", c_{p.name}" for p in function.declared)


def buffer_uses(function: Function) -> list[tuple[str, str]]:
    """Each of the program's buffers, and an expression for what the call surely does with it."""
    names = function.names
    # These may use less than they are given, or for a shorter time than their request lasts.
    unsure = names & {"partitions", "win"} or re.search("exscan|neighbor", function.name, re.I)
    uses = []
    for each in function.parameters:
        if each.kind.name not in {"data", "element"} and not each.kind.name.endswith("_blocks"):
            continue
        use, peer = ("read", "dest") if each.direction == "in" else ("written", "source")
        expression = f"buffer_use::{'unknown' if unsure else use}"
        if each.direction == "inout" and "root" in names:
            expression = f"root.is_root ? buffer_use::read : {expression}"
        if peer in names and not unsure:
            expression = f"{peer} == proc_null ? buffer_use::unknown : {expression}"
        uses.append((each.name, expression))
    return uses if is_inspected(function) else []


def error_owner(function: Function) -> Parameter | None:
    """The argument whose error handler is called when the function fails."""
    return next((p for p in function.parameters if p.kind.raises and p.direction != "out"), None)


def report(function: Function, handle: str = "c_{name}") -> str:
    """Calls the error handler. `handle` says how to get the owner's, from its name and C type."""
    owner = error_owner(function)
    if owner is None:
        return f'report("{function.name}")'
    given = handle.format(name=owner.name, type=owner.kind.c)
    if owner.direction == "inout":
        given = f"value_at({given})"
    return f'report_on_{owner.kind.raises}("{function.name}", {given})'


def symbol(function: Function) -> str:
    """The name of the entry point. One that only Fortran calls has no twin for profilers."""
    if "fortran" in function.flags:
        return function.name.replace("MPI_", "mpixx_fortran_")
    return "P" + function.name


def enumerator(constant: str) -> str:
    """The core's name for a predefined datatype or operation."""
    name = re.sub(r"^2", "two_", constant.removeprefix("MPI_").lower())
    return name + "_" if name in CXX_KEYWORDS else name
