"""Expands a row into the functions that it stands for."""

from dataclasses import replace

from capi.generator.model import Function, Kind, Parameter


def collective_forms(row: Function, kinds: dict[str, Kind]) -> list[Function]:
    """The blocking, nonblocking and persistent call. The row's body describes the collective."""
    request = Parameter("request", kinds["request"], "out")
    hints = Parameter("info", kinds["hints"])
    name = row.name.removeprefix("MPI_")

    def form(symbol: str, call: str, *more: Parameter) -> Function:
        body = f"{call}(comm, {' '.join(line.strip() for line in row.body)});"
        return replace(row, name=symbol, parameters=row.parameters + more, body=(body,))

    return [
        form(row.name, "collective::run"),
        form(f"MPI_I{name.lower()}", "request = collective::start", request),
        form(f"{row.name}_init", "request = collective::persistent", hints, request),
    ]


def count_forms(function: Function) -> list[Function]:
    """The function and, if any parameter has a wider type there, its large-count twin."""
    if not any(parameter.kind.large for parameter in function.parameters):
        return [function]
    return [function, replace(function, name=function.name + "_c", large=True)]


def all_forms(row: Function, kinds: dict[str, Kind]) -> list[Function]:
    functions = collective_forms(row, kinds) if "collective" in row.flags else [row]
    return [form for function in functions for form in count_forms(function)]
