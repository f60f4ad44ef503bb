"""How a Fortran procedure, written in C++, passes its arguments on to the C function.

The converters are in capi/fortran/arguments.hpp, and those of array sections in sections.hpp.
"""

import re

from capi.generator import c_binding
from capi.generator.abi import Abi
from capi.generator.fortran import Procedure, outlives_call, sort_of
from capi.generator.model import Parameter

TEXTS = ("string", "label", "argv", "argvs", "commands")
# These calls have a row of their own in Fortran, but are C's with these arguments in front.
ONLY_IN_C = {"MPI_Init": ["nullptr"] * 2, "MPI_Init_thread": ["nullptr"] * 2, "MPI_Pcontrol": []}


def argument_type(parameter: Parameter, procedure: Procedure) -> str:
    sort = sort_of(parameter)
    if sort in TEXTS:
        return "char"
    if sort in ("choice", "baseptr", "detached", "any", "procedure", "status", "f08_status"):
        return "void"
    return "int" if sort == "handle" else procedure.function.c_type(parameter)


def parameter_list(procedure: Procedure, described: bool = False) -> list[tuple[str, str]]:
    """gfortran passes everything by address, and the lengths of strings after it all."""
    descriptors = procedure.buffers if described else []
    found = [
        ("descriptor*" if p in descriptors else argument_type(p, procedure) + "*", f"f_{p.name}")
        for p in procedure.parameters
    ]
    found += [("int*", "ierror")] * procedure.has_ierror
    texts = [p for p in procedure.parameters if sort_of(p) in TEXTS]
    return found + [("std::size_t", f"{p.name}_length") for p in texts]


def evaluated(expression: str, procedure: Procedure) -> str:
    """One of the table's lengths, in terms of Fortran's arguments."""
    names = procedure.function.names
    return re.sub(r"\w+", lambda m: f"*f_{m[0]}" if m[0] in names else m[0], expression)


def length_of(array: Parameter, procedure: Procedure) -> str:
    if array.condition == "comm.rank == root":
        # Only the root need have passed a count. One list of arguments has none.
        return f"is_root(*f_comm, *f_root) ? {'1' if sort_of(array) == 'argv' else '*f_count'} : 0"
    if array.length:
        return evaluated(array.length, procedure)
    buffer = next(p for p in procedure.parameters if array.name in p.arguments)
    length = evaluated(buffer.arguments[-1], procedure)
    return f"choice(f_{buffer.name}) == MPI_IN_PLACE ? 0 : {length}"


def convert(parameter: Parameter, procedure: Procedure) -> str:
    given, sort = f"f_{parameter.name}", sort_of(parameter)
    c = procedure.function.c_type(parameter)
    is_array, is_input = parameter.length is not None, parameter.direction == "in"
    text = f"{given}, {parameter.name}_length"
    match sort:
        case "handle" if is_array:
            return f"handles<{'const ' * is_input}{c}>({given}, {length_of(parameter, procedure)})"
        case "handle":
            return f"{parameter.direction}_handle<{c}>({given})"
        case "string" if not is_input:
            return f"out_string({text}, {evaluated(parameter.arguments[0], procedure)})"
        case "string" | "label":
            return f"in_{sort}({text}).c_str()"
        case "argv" | "argvs" | "commands":
            return f"word_lists({text}, {length_of(parameter, procedure)}).{sort}()"
        case "index" if is_array:
            return f"indices({given}, f_outcount, {length_of(parameter, procedure)})"
        case "detached":
            return f"detached({given if procedure.f08 else 'nullptr'})"
        case "choice" if parameter.kind.name == "send_buffer":
            return f"send_buffer({given})"
        case "procedure":
            return f"procedure<{c}>({given})"
        case (
            "choice"
            | "status"
            | "f08_status"
            | "index"
            | "ranges"
            | "room"
            | "weights"
            | "errcodes"
        ):
            return f"{sort}({given})"
    is_value = sort in ("number", "logical") and is_input and not is_array
    return "*" * is_value + given


def call(procedure: Procedure, prefix: str) -> str:
    """A profiling library in C sees a procedure's call, but not that of its twin with a P."""
    function = procedure.function
    arguments = [convert(p, procedure) for p in procedure.parameters]
    name = c_binding.symbol(function)
    if not prefix and ("fortran" not in function.flags or function.name in ONLY_IN_C):
        name, arguments = function.name, ONLY_IN_C.get(function.name, []) + arguments
    made = f"{name}({', '.join(arguments)})"
    if function.result == "void":
        return f"static_cast<void>({made})"
    return f"set_ierror(ierror, {made})" if procedure.has_ierror else made


def blocks_of(buffer: Parameter, procedure: Procedure) -> str:
    """How many blocks of a collective's buffer this rank uses."""
    blocks = "1" if buffer.kind.name == "data" else "peers(*f_comm)"
    if "eighbor" in procedure.function.name:
        blocks = f"{'out' if buffer.direction == 'in' else 'in'}_degree(*f_comm)"
    significant = {
        "root.is_root": "is_root(*f_comm, *f_root)",
        "root.is_member": "is_member(*f_root)",
    }
    if buffer.condition in significant:
        return f"{significant[buffer.condition]} ? {blocks} : 0"
    return f"f_{buffer.name}->contiguous() ? 0 : {blocks}"


def reduced(buffer: Parameter, procedure: Procedure) -> str:
    """How many elements of a reduction's buffer this rank uses."""
    names = procedure.function.names
    is_input = "true" if buffer.name == "sendbuf" else "choice(f_sendbuf->address) == MPI_IN_PLACE"
    if "recvcounts" in names:
        return f"scattered(*f_comm, f_recvcounts, {is_input})"
    if "recvcount" in names:
        return f"sections::product(*f_recvcount, {is_input} ? size_of(*f_comm) : 1)"
    return f"sections::product(*f_count, {blocks_of(buffer, procedure)})"


def describe_section(buffer: Parameter, procedure: Procedure) -> str:
    """Gives the address to pass for a buffer that may be strided, and may change its count."""
    kind, names = buffer.kind.name, procedure.function.names
    given = f'{{*f_{buffer.name}, "{buffer.name}", {str(buffer.direction != "in").lower()}}}'
    arguments = ", ".join([given, *(f"f_{each}" for each in buffer.arguments if each in names)])
    if "partitions" in names:
        return f"strided.partitions({arguments}, *f_partitions)"
    if {"op", "datatype"} <= names and kind != "element":
        return f"strided.staged({given}, {reduced(buffer, procedure)}, *f_datatype)"
    if kind == "data":
        return f"strided.data({arguments})"
    if kind.endswith("_blocks"):
        return f"strided.{kind}({arguments}, {blocks_of(buffer, procedure)})"
    if kind == "packed":
        return f"strided.staged({given}, *f_{buffer.arguments[0]}, to_int(MPI_BYTE))"
    if kind == "send_buffer" or (kind, buffer.name) == ("address", "base"):
        return f"whole({given})"
    return f"f_{buffer.name}->address"


def copied_inputs(procedure: Procedure) -> list[Parameter]:
    """The buffers that a nonblocking call only reads, so that a copy can stand in for them."""
    function = procedure.function
    if "request" not in function.names or "_init" in function.name:
        return []
    return [buffer for buffer in procedure.buffers if buffer.direction == "in"]


def kept_buffers(procedure: Procedure, written: bool) -> list[Parameter]:
    """The other buffers that must still exist after the call: its outputs, or else its inputs."""
    later = [buffer for buffer in procedure.buffers if outlives_call(buffer, procedure.function)]
    kept = [buffer for buffer in later if buffer not in copied_inputs(procedure)]
    return [buffer for buffer in kept if (buffer.direction != "in") == written]


def symbols(procedure: Procedure, abi: Abi, prefix: str) -> list[str]:
    name = (prefix + procedure.name).lower()
    if procedure.f08:
        return abi.with_synonyms(f"{name if abi.f08_has_descriptors else name.removesuffix('ts')}_")
    stems = [name] + [f"{name}_cptr"] * ("baseptr" in map(sort_of, procedure.parameters))
    return [each for stem in stems for each in [*abi.with_synonyms(f"{stem}_"), f"{stem}__"]]
