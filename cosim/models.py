"""From whatever a user calls a model to an FMU on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cosim.build.cache import cached_fmu
from cosim.build.compiler import BUNDLED, Recipe
from cosim.build.digests import file_digest
from cosim.build.syntax import checked_name, modifiers
from cosim.errors import InputError


@dataclass(frozen=True)
class ResolvedModel:
    path: Path
    label: str
    fidelity: str | None = None
    parameters: dict[str, float | str] = field(default_factory=dict)

    @cached_property
    def sha256(self) -> str:
        return file_digest(self.path)


def resolve_model(
    model: str | Path,
    *,
    model_name: str | None = None,
    fidelity: str | None = None,
    settings: Mapping[str, object] | None = None,
    parameter_set: str | None = None,
    libraries: Sequence[str | Path] = (),
) -> ResolvedModel:
    from cosim.plants import list_plants, load_manifest

    path = Path(model).expanduser().absolute()
    settings = dict(settings or {})
    if path.suffix == ".fmu":
        return ResolvedModel(path, path.name)
    if path.suffix != ".toml" and str(model) not in list_plants() and path.exists():
        name = checked_name(model_name or path.stem, "model")
        return ResolvedModel(cached_fmu(Recipe(name, modifiers(settings), (path,))), name)
    manifest = load_manifest(model)
    parameters = {}
    label = model_name
    if model_name is None:
        fidelity = fidelity or manifest.default_fidelity
        level = manifest.fidelity(fidelity)
        model_name, label = level.model, f"{manifest.name} ({fidelity})"
        settings = {**manifest.settings, **settings}
        parameters = dict(level.parameters)
    if parameter_set:
        parameters |= manifest.parameter_set(parameter_set).parameters
    if model_name is None:
        raise InputError("no model")
    parts = [
        BUNDLED / name if (BUNDLED / name).is_dir() else BUNDLED / f"{name}.mo" for name in sorted(manifest.packages)
    ]
    recipe = Recipe(checked_name(model_name, "model"), modifiers(settings), (), (BUNDLED / "package.mo", *parts))
    return ResolvedModel(cached_fmu(recipe), label or model_name, fidelity, parameters)
