"""Plant manifests: a plant's public signals, and the model behind each of its fidelities."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, FiniteFloat, PrivateAttr, ValidationError, model_validator

from cosim.errors import InputError, suggest
from cosim.folders import SCENARIOS

PLANTS = SCENARIOS / "plants"


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return table


class Fidelity(_Table):
    model: str | None = None
    fmu: str | None = None
    parameters: dict[str, FiniteFloat | str] = {}

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.model is None) == (self.fmu is None):
            raise ValueError("give either `model`, a Modelica class, or `fmu`, a file.")
        return self


class ParameterSet(_Table):
    sensors: tuple[str, ...] | None = None
    parameters: dict[str, FiniteFloat | str] = {}


class Manifest(_Table):
    """`packages` are parts of the bundled library; `source` is a .mo file or package folder of the user's own."""

    format: Literal[1]
    default_fidelity: str
    packages: tuple[str, ...] = ()
    source: str | None = None
    libraries: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    settings: dict[str, Any] = {}
    fidelities: dict[str, Fidelity]
    parameter_sets: dict[str, ParameterSet] = {}
    _path: Path = PrivateAttr()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.default_fidelity not in self.fidelities:
            raise ValueError(
                f"default_fidelity '{self.default_fidelity}' is not among the fidelities. "
                + suggest(self.default_fidelity, self.fidelities)
            )
        if not (self.packages or self.source) and any(level.model for level in self.fidelities.values()):
            raise ValueError("a fidelity names a Modelica class, so give `source`, its file or package folder.")
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def name(self) -> str:
        return self._path.stem

    def fidelity(self, name: str) -> Fidelity:
        if name not in self.fidelities:
            raise InputError(f"The plant '{self.name}' has no fidelity '{name}'. {suggest(name, self.fidelities)}")
        return self.fidelities[name]

    def parameter_set(self, name: str) -> ParameterSet:
        if name not in self.parameter_sets:
            raise InputError(
                f"The plant '{self.name}' has no parameter set '{name}'. {suggest(name, self.parameter_sets)}"
            )
        return self.parameter_sets[name]


def list_plants() -> list[str]:
    """The names of the bundled plants."""
    return sorted(path.stem for path in PLANTS.glob("*.toml"))


def load_manifest(name: str | Path) -> Manifest:
    """Reads the manifest of a bundled plant, given by name, or a manifest file."""
    path = Path(name).expanduser()
    if path.suffix.lower() != ".toml":
        if str(name) not in list_plants():
            raise InputError(f"There is no plant '{name}'. {suggest(str(name), list_plants())}")
        path = PLANTS / f"{name}.toml"
    try:
        manifest = Manifest.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}: {place + ': ' if place else ''}{cause}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the manifest {path}: {error}") from None
    manifest._path = path.absolute()
    return manifest
