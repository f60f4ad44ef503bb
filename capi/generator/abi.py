"""An application binary interface, as read from its file in capi/abi and constants.toml."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Predefined objects are numbered by type, in ranges of this length. The place in a range is an
# object's handle in Fortran.
OBJECTS_PER_TYPE = 128


@dataclass(frozen=True)
class Abi:
    status: list[str]
    """The integer members of MPI_Status, in order."""
    enumerations: list[str]
    """The types in `constants` that are C enumerations."""
    types: dict[str, str]
    integers: dict[str, dict[str, int]]
    """Topic, then name, then value."""
    constants: dict[str, dict[str, int | str]]
    """C type, then name, then a value or the symbol of one of the `objects`."""
    sentinels: dict[str, list[str]]
    """Each of Fortran's sentinels, with its addresses: a symbol, and perhaps an offset in bytes."""
    objects: dict[str, dict[str, int]] = field(default_factory=dict)
    """C type, then the symbol whose address is a predefined handle, then its value in Fortran."""
    object_bytes: dict[str, int] = field(default_factory=dict)
    resource_splits: dict[str, str] = field(default_factory=dict)
    """Further split types, each with the value of `mpi_hw_resource_type` that it stands for."""
    removed_combiners: Sequence[int] = (5, 8, 11)
    """The values of MPI_COMBINER_HVECTOR_INTEGER, _HINDEXED_INTEGER and _STRUCT_INTEGER."""
    fortran_key_offset: int = 0
    """How much larger a predefined attribute's key is in Fortran than in C."""
    f08_has_descriptors: bool = True
    """Whether mpi_f08 passes a buffer as an array descriptor, and not as an address."""
    synonyms: dict[str, str] = field(default_factory=dict)
    """Further symbols for functions and procedures, as patterns and their replacements."""

    def first_number(self, kind: str) -> int:
        """Where the numbers of a type's objects begin."""
        return OBJECTS_PER_TYPE * (list(self.objects).index(kind) + 1)

    def number(self, kind: str, value: int | str) -> int:
        """The number under which the core knows a predefined handle."""
        if isinstance(value, int):
            return value
        return self.first_number(kind) + self.objects[kind][value]

    def objects_by_number(self) -> list[str]:
        """The symbol of the first object that has each number, or an empty string."""
        found = [""] * OBJECTS_PER_TYPE * (len(self.objects) + 1)
        for kind, symbols in self.objects.items():
            for symbol in reversed(symbols):
                found[self.number(kind, symbol)] = symbol
        return found

    def sentinel_symbols(self) -> list[str]:
        return sorted({each.split()[0] for places in self.sentinels.values() for each in places})

    def with_synonyms(self, symbol: str) -> list[str]:
        symbols = [symbol]
        for pattern, replacement in self.synonyms.items():
            symbols += [re.sub(pattern, replacement, each) for each in symbols]
        return list(dict.fromkeys(symbols))


def read_abi(path: Path) -> Abi:
    shared = tomllib.loads(path.with_name("constants.toml").read_text())
    for group in [*shared["integers"].values(), *shared["constants"].values()]:
        group |= {name: each[path.stem] for name, each in group.items() if isinstance(each, dict)}
    return Abi(**shared | tomllib.loads(path.read_text()))
