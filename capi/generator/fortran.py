"""Which functions Fortran has, and how each argument is declared there."""

import re
import textwrap
from dataclasses import dataclass, replace

from capi.generator.abi import Abi
from capi.generator.model import Function, Parameter

C_ONLY = re.compile(r"MPIX_Query_|MPI_T_|.*_(c2f|f2c|c2f08|f082c|toint|fromint)$")
HANDLES = ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request"]
HANDLES = [f"MPI_{name}" for name in [*HANDLES, "Session", "Win"]]
NUMBERS = {
    "int": "integer",
    "MPI_Fint": "integer",
    "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
    "MPI_Count": "integer(MPI_COUNT_KIND)",
    "MPI_Offset": "integer(MPI_OFFSET_KIND)",
    "double": "real(8)",
}
# Keywords in a call are the standard's names, and C cannot have these.
KEYWORDS = {"assertions": "assert", "error": "err", "indx": "index"}


@dataclass(frozen=True)
class Procedure:
    """One of the external procedures that a program's call becomes."""

    function: Function
    f08: bool

    @property
    def parameters(self) -> list[Parameter]:
        return self.function.declared

    @property
    def buffers(self) -> list[Parameter]:
        """Those that come as array descriptors."""
        return [p for p in self.parameters if self.f08 and sort_of(p) == "choice"]

    @property
    def has_ierror(self) -> bool:
        return self.function.result in ("", "int")

    @property
    def name(self) -> str:
        return self.function.name + ("_f08ts" if self.buffers else "_f08" * self.f08)


def sort_of(parameter: Parameter) -> str:
    kind = parameter.kind
    if kind.fortran:
        return kind.fortran
    if kind.c.endswith("_function*"):
        return "procedure"
    sorts = {"MPI_Status": "status", "char": "string", "void": "choice", "void*": "choice"}
    return "handle" if kind.c in HANDLES else sorts.get(kind.c, "number")


def type_and_shape(parameter: Parameter, procedure: Procedure) -> tuple[str, str]:
    sort, f08 = sort_of(parameter), procedure.f08
    c = procedure.function.c_type(parameter)
    shape = "(*)" * (parameter.length is not None)
    if "callback" in procedure.function.flags and sort == "choice":
        is_number = parameter.name.startswith(("extra_state", "attribute_val"))
        return NUMBERS["MPI_Aint"] if is_number else "type(c_ptr), value", ""
    match sort:
        case "handle":
            return f"type({c})" if f08 else "integer", shape
        case "status" if not f08:
            return "integer", "(*)"
        case "status" | "f08_status":
            return "type(MPI_Status)", shape
        case "choice" if f08:
            return "type(*)", "(..)"
        case "baseptr" | "detached" if f08:
            return "type(c_ptr)", ""
        case "choice" | "baseptr" | "detached" | "any":
            return "type(*)", "(*)"
        case "procedure":
            return f"procedure({c[:-1]})" if f08 else "external", ""
        case "string" | "label":
            return "character(*)", shape
        case "argv" | "commands":
            return "character(*)", "(*)"
        case "argvs":
            return "character(*)", "(count, *)"
        case "logical":
            return "logical", shape
        case "ranges":
            return "integer", "(3, *)"
        case "integers" | "weights" | "errcodes":
            return "integer", "(*)"
    return NUMBERS[c], shape


def outlives_call(parameter: Parameter, function: Function) -> bool:
    """Whether the library may use a buffer, or its address, after the call."""
    later = any(p.kind.name in ("request", "win") for p in function.parameters)
    lent = parameter.kind.name.endswith(("address", "send_buffer")) and parameter.name != "sendbuf"
    return later or lent or function.name.endswith("_begin")


def attributes(parameter: Parameter, procedure: Procedure) -> list[str]:
    sort, function = sort_of(parameter), procedure.function
    if "callback" in function.flags or sort in ("procedure", "any"):
        return []
    found = []
    if sort == "choice" and outlives_call(parameter, function):
        # TARGET tells gfortran that the address escapes, which ASYNCHRONOUS alone does not.
        found = ["target", "asynchronous"] if procedure.f08 else ["target"]
    if parameter.kind.name == "later_int":
        found = ["target", "asynchronous"]
    if not procedure.f08 or parameter.kind.name in ("address", "send_buffer"):
        return found
    if parameter.direction == "in" or function.name == "MPI_Cancel":
        return [*found, "intent(in)"]
    # These may be sentinels, or keep some of their contents.
    kept = sort in ("choice", "status", "string", "weights", "errcodes")
    return found if kept else [f"intent({parameter.direction})"]


def interface(procedure: Procedure, prefix: str = "") -> str:
    """The interface body."""
    function, name = procedure.function, procedure.name
    if "callback" in function.flags:
        name = function.name
    names, lines = [], []
    for parameter in procedure.parameters:
        names.append(KEYWORDS.get(parameter.name, parameter.name))
        declared, shape = type_and_shape(parameter, procedure)
        if (declared, shape) == ("type(*)", "(*)"):
            lines.append(f"!GCC$ attributes no_arg_check :: {names[-1]}")
            lines.append(f"!DIR$ ignore_tkr {names[-1]}")
        specification = ", ".join([declared, *attributes(parameter, procedure)])
        lines.append(f"{specification} :: {names[-1]}{shape}")
    if procedure.has_ierror:
        optional = procedure.f08 and "callback" not in function.flags
        names.append("ierror")
        lines.append(f"integer{', optional, intent(out)' * optional} :: ierror")
    unit = "subroutine" if function.result in ("", "int", "void") else "function"
    if unit == "function":
        lines.append(f"{NUMBERS[function.result]} :: {prefix}{name}")
    head = " &\n      ".join(textwrap.wrap(f"{unit} {prefix}{name}({', '.join(names)})", 90))
    return "\n  ".join([head, "import", *lines]) + f"\nend {unit}"


def functions_of(chapters: dict[str, list[Function]]) -> list[Function]:
    """A row flagged `fortran` takes the place of C's row of that name."""
    every = sorted((f for each in chapters.values() for f in each), key=is_for_fortran)
    return list({f.name: f for f in every if not C_ONLY.match(f.name)}.values())


def is_for_fortran(function: Function) -> bool:
    return "fortran" in function.flags


def procedures(chapters: dict[str, list[Function]], f08: bool) -> list[Procedure]:
    functions = [f for f in functions_of(chapters) if "callback" not in f.flags]
    if not f08:
        return [Procedure(f, f08) for f in functions if not f.large]
    return [
        Procedure(f, f08)
        for f in functions
        if "mpi1" not in f.flags and (not f.large or is_wider(f))
    ]


def is_wider(large: Function) -> bool:
    """Addresses and counts are of one kind, so a form that differs only so would be ambiguous."""
    return any(p.large_only or (p.kind.large and p.kind.c != "MPI_Aint") for p in large.parameters)


def generics(chapters: dict[str, list[Function]]) -> dict[str, list[Procedure]]:
    """The names in mpi_f08. A dummy procedure cannot tell two forms apart."""
    found: dict[str, list[Procedure]] = {}
    for each in procedures(chapters, f08=True):
        apart = any(sort_of(p) == "procedure" for p in each.parameters)
        name = each.function.name
        found.setdefault(name if apart else name.removesuffix("_c"), []).append(each)
    return found


def callbacks(chapters: dict[str, list[Function]]) -> list[Procedure]:
    functions = [
        f for f in functions_of(chapters) if f.flags & {"callback", "mpi1"} == {"callback"}
    ]
    return [Procedure(replace(f, result=f.result or "int"), f08=True) for f in functions]


def integers(abi: Abi) -> dict[str, int]:
    """The named constants of default kind that are no handles."""
    found = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_COUNT_KIND": 8}
    found["MPI_OFFSET_KIND"] = 8
    # MPI-3 removed these. No type has one, but old programs test for them.
    for name, value in zip(["HVECTOR", "HINDEXED", "STRUCT"], abi.removed_combiners, strict=True):
        found[f"MPI_COMBINER_{name}_INTEGER"] = value
    for topic, values in abi.integers.items():
        for name, value in values.items():
            if name.startswith("MPI_F_"):
                found[name.replace("_F_", "_")] = value + (name != "MPI_F_STATUS_SIZE")
            elif topic == "attribute keys" and name != "MPI_KEYVAL_INVALID":
                found[name] = value + abi.fortran_key_offset
            elif not name.startswith("MPI_T_") and name != "MPI_DISPLACEMENT_CURRENT":
                found[name] = value - (topic == "longest strings")
    return found


def extensions(abi: Abi, chapters: dict[str, list[Function]]) -> list[str]:
    """The names that Open MPI keeps in modules of their own."""
    calls = [f.name for f in functions_of(chapters) if f.name.startswith("MPIX_")]
    constants = [name for name in integers(abi) if name.startswith("MPIX_")]
    return constants + calls + ["P" + name for name in calls]


def handles(abi: Abi) -> list[tuple[str, str, int]]:
    """The type, name and value of each predefined handle."""
    return [
        (kind, name, abi.objects[kind][v] if isinstance(v, str) else v - (v >> 31 << 32))
        for kind in HANDLES
        for name, v in abi.constants[kind].items()
    ]
