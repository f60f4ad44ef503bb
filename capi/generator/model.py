"""What a row of the function table says. capi/table/README.md describes the notation."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Kind:
    """A kind of parameter. capi/table/kinds.toml explains the fields."""

    name: str
    c: str
    large: str = ""
    converter: str = ""
    by_address: bool = False
    declarator: str = ""
    takes_unconverted: bool = False
    raises: str = ""
    fortran: str = ""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str = "in"
    length: str | None = None
    """None for a scalar."""
    arguments: tuple[str, ...] = ()
    condition: str = ""
    """Where this is false the parameter is not significant, and is never touched."""
    may_be_in_place: bool = False
    large_only: bool = False


@dataclass(frozen=True)
class Function:
    """One symbol: a row gives up to six of these."""

    name: str
    parameters: tuple[Parameter, ...]
    body: tuple[str, ...] = ()
    flags: frozenset[str] = field(default_factory=frozenset)
    result: str = ""
    """The C type, if the function does not return an error code."""
    large: bool = False

    @property
    def declared(self) -> list[Parameter]:
        """The parameters that this form has."""
        return [p for p in self.parameters if self.large or not p.large_only]

    @property
    def names(self) -> set[str]:
        return {p.name for p in self.parameters}

    def c_type(self, parameter: Parameter) -> str:
        return parameter.kind.large if self.large and parameter.kind.large else parameter.kind.c
