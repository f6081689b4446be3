"""Finding a kind of agent, wrapper or component by name, and checking the settings that it is given."""

import inspect
import sys
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from cosim.base.errors import InputError, suggest
from cosim.base.packages import PRODUCT, load_entry_point, name_taken
from cosim.base.settings import first_fault

# What marks a class as one of a group, so that a scenario cannot call just anything.
_MARKS = {
    "agents": ("act",),
    "backends": ("read_states",),
    "wrappers": ("step",),
    "components": ("kernel", "measure", "step"),
    "tuners": ("tune",),
    "analyses": ("analyse",),
    "sections": ("render",),
}
_SUPPLIED = ("env", "seed", "random", "plant_case")

_searched: set[str] = set()  # the folders that were added to the import path


class SearchPath(list[Path]):
    """A scenario's folders. It notes the `files` and `modules` that were asked for, which a run's results depend on."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        super().__init__(folders)
        self.files, self.modules = set[Path](), set[str]()

    def find(self, path: str | Path) -> Path:
        places = [folder / Path(path).expanduser() for folder in (*self, Path.cwd())]
        self.files.add(found := next((place for place in places if place.exists()), places[0]))
        return found

    def derived(self, folders: Iterable[Path]) -> Self:
        """For a changed scenario: it searches in the same way, and adds to the same notes."""
        other = type(self)(folders)
        other.files, other.modules = self.files, self.modules
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process searches its own disk, and takes its own notes."""
        return SearchPath, (list(self),)


@cache
def _installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"cosim.{group}")}


def is_bundled(group: str, name: str) -> bool:
    return name in _installed(group) and _installed(group)[name].module.partition(".")[0] in PRODUCT


def find_kind(group: str, name: str, folders: Sequence[Path] = ()) -> type:
    """An installed kind, or `module:Class`, where the module may lie in one of `folders`."""
    if ":" not in name:
        if name not in _installed(group):
            raise InputError(f"There is no kind '{name}' among the {group}. {suggest(name, _installed(group))}")
        return load_entry_point(_installed(group)[name])
    if not all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
        raise InputError(f"'{name}' is not a kind. Write module:Class, with no folder or .py.")
    point = EntryPoint(name, name, group)
    for folder in (*folders, Path.cwd()):
        if (
            point.module.partition(".")[0] == "agents" and not (folder / "cosim" / "__init__.py").exists()
        ):  # no checkout
            place = folder.joinpath(*point.module.split("."))
            if own := next(filter(Path.exists, (place.with_suffix(".py"), place)), None):
                raise name_taken(own)
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
            _searched.add(str(folder))
    try:
        kind = load_entry_point(point)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"Cannot load '{name}': {error}. Put its module beside the scenario, or install it.") from None
    if not (isinstance(kind, type) and any(hasattr(kind, mark) for mark in _MARKS[group])):
        raise InputError(f"'{name}' is not one of the {group}: it must be a class with a method '{_MARKS[group][-1]}'.")
    if isinstance(folders, SearchPath):
        folders.modules.add(point.module)
    return kind


def forget_folders() -> None:
    """So that new workers do not take an earlier scenario's module for one of the same name."""
    sys.path[:] = [entry for entry in sys.path if entry not in _searched]
    _searched.clear()


_signature, _adapter = cache(inspect.signature), cache(TypeAdapter)


@cache
def setting_types(kind: type) -> Mapping[str, Any]:
    """The constructor's own arguments, and those that `further_settings()` says it passes on."""
    hints = typing.get_type_hints(kind.__init__, include_extras=True)  # type: ignore[misc]
    types = {
        name: hints.get(name, Any)
        for name, parameter in _signature(kind).parameters.items()
        if name not in _SUPPLIED and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return getattr(kind, "further_settings", dict)() | types


def prepare(kind: type, settings: Mapping[str, Any], folders: Sequence[Path] = ()) -> Callable[..., Any]:
    """The constructor with its settings checked and converted. It takes `env` and `seed` if the kind wants them."""
    types, parameters = setting_types(kind), _signature(kind).parameters
    open_ended = any(p.kind == p.VAR_KEYWORD for p in parameters.values()) and not hasattr(kind, "further_settings")
    checked = {}
    for name, value in settings.items():
        if name in _SUPPLIED or (name not in types and not open_ended):
            raise InputError(f"There is no setting '{name}'. {suggest(name, types)}")
        try:
            checked[name] = _located(_adapter(types.get(name, Any)).validate_python(value), folders)
        except ValidationError as error:
            raise InputError(f"{name}: {first_fault(error)}") from None
    for name in types.keys() - checked.keys():
        if name in parameters and parameters[name].default is inspect.Parameter.empty:
            raise InputError(f"The setting '{name}' is missing. Add it.")
    return partial(_construct, kind, checked, set(parameters))


def _construct(kind: type, settings: Mapping[str, Any], wanted: set[str], **supplied: Any) -> Any:
    return kind(**settings, **{name: value for name, value in supplied.items() if name in wanted})


def locate(path: str | Path, folders: Sequence[Path]) -> Path:
    """A file that a scenario names: beside the scenario, or else where the command runs."""
    return (folders if isinstance(folders, SearchPath) else SearchPath(folders)).find(path)


def _located(value: Any, folders: Sequence[Path]) -> Any:
    if isinstance(value, list):
        return [_located(item, folders) for item in value]
    return locate(value, folders) if isinstance(value, Path) else value
