"""An application binary interface, as read from its file in capi/abi and constants.toml."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Abi:
    status: list[str]
    """The integer members of MPI_Status, in order."""
    enumerations: list[str]
    """The types in `constants` that are C enumerations."""
    types: dict[str, str]
    integers: dict[str, dict[str, int]]
    """Topic, then name, then value."""
    constants: dict[str, dict[str, int]]
    """C type, then name, then value."""
    fortran_key_offset: int = 0
    """How much larger a predefined attribute's key is in Fortran than in C."""
    f08_synonyms: dict[str, str] = field(default_factory=dict)
    """Further symbols for the procedures of mpi_f08, as patterns and their replacements."""


def read_abi(path: Path) -> Abi:
    shared = tomllib.loads(path.with_name("constants.toml").read_text())
    for group in [*shared["integers"].values(), *shared["constants"].values()]:
        group |= {name: each[path.stem] for name, each in group.items() if isinstance(each, dict)}
    return Abi(**shared, **tomllib.loads(path.read_text()))
