"""Everything that decides what an FMU holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from cosim.base.errors import InputError, suggest
from cosim.base.paths import MODELICA
from cosim.build.libraries import find_libraries, is_source
from cosim.build.outline import Outline, main_file, outline
from cosim.build.syntax import checked_name, modifiers

BUNDLED = MODELICA / "BuildingCosim"
OMC_FLAGS = "--fmiFlags=s:cvode --fmiSources=false --fmuRuntimeDepends=modelica"
# Added to omc's -O3: calls within the library become direct. None changes a result or ties the FMU to one processor.
C_FLAGS = "-fno-semantic-interposition -fno-math-errno -fno-plt"
LINK_FLAGS = "-Wl,-Bsymbolic"
# Raised whenever we change what we add to an FMU or mend in it, so that older ones are built again.
EDITION = 3


@dataclass(frozen=True)
class Recipe:
    model_name: str
    modifiers: Mapping[str, str] = field(default_factory=dict)
    """{name: Modelica expression}, from settings and folded parameters."""
    bundled: tuple[Path, ...] = ()
    """Parts of the bundled library."""
    sources: tuple[Path, ...] = ()
    """.mo files and package folders in the order of loading: libraries, then the user's own."""
    attachments: tuple[Path, ...] = ()
    """Tables and C code near the user's source, which omc may read while it compiles."""
    missing: Mapping[str, str] = field(default_factory=dict)
    """Versions of libraries that the sources ask for in vain. They explain a failure, if there is one."""
    omc_flags: tuple[str, ...] = ()
    """The user's, which come after ours."""

    @property
    def identifier(self) -> str:
        return "_".join(self.model_name.split(".")[-2:])[-80:]


def make_recipe(
    model_name: str | None,
    settings: Mapping[str, object],
    packages: Sequence[str] = (),
    source: Path | None = None,
    libraries: Sequence[Path] = (),
    omc_flags: Sequence[str] = (),
) -> Recipe:
    """The recipe for a class in `packages` of the bundled library, or in a user's `source`."""
    bundled = (main_file(BUNDLED), *map(_bundled_part, sorted(set(packages)))) if packages else ()
    flags = tuple(map(_checked_flag, omc_flags))
    if source is None:
        return Recipe(checked_name(model_name or "", "model"), modifiers(settings), bundled, omc_flags=flags)
    if not is_source(source):
        raise InputError(f"{source} is neither a .mo file nor a folder with a package.mo.")
    source = source.resolve().parent if source.name == "package.mo" else source.resolve()
    contents = outline(source)
    model_name = checked_name(_choose_model(source, contents, model_name), "model")
    if contents.within:
        source = _enclosing_package(source, contents.within)
        contents = outline(source)
    found, missing = find_libraries(source, contents, libraries, [BUNDLED.name] if packages else [])
    attachments = _attachments(source, contents)
    return Recipe(model_name, modifiers(settings), bundled, (*found, source), attachments, missing, flags)


def _checked_flag(flag: str) -> str:
    words = flag.split() if isinstance(flag, str) and flag.isprintable() else []
    if not (words and all(word.startswith(("-", "+")) for word in words)):
        raise InputError(f"{flag!r} is not a flag of omc. Write it as --name=value, or as -d=name for a debug flag.")
    return flag


def _attachments(source: Path, contents: Outline) -> tuple[Path, ...]:
    if not contents.reaches_files:
        return ()
    folder = main_file(source).parent
    named = [folder / unquote(path) for path in contents.uri_paths]
    files = [file for path in named for file in [path, *sorted(path.glob("*.[ch]"))] if file.is_file()]
    resources = [folder / "Resources"] if source.is_file() and (folder / "Resources").is_dir() else []
    return (*files, *resources)


def _bundled_part(name: str) -> Path:
    parts = {path.stem: path for path in BUNDLED.iterdir() if path.stem != "package"}
    if name not in parts:
        raise InputError(f"The bundled library has no package '{name}'. {suggest(name, parts)}")
    return parts[name]


def _choose_model(source: Path, contents: Outline, name: str | None) -> str:
    """The full name. The end of it is enough when only one model ends that way."""
    if name in contents.classes:
        return str(name)
    matches = [model for model in contents.models if f".{model}".endswith(f".{name or source.stem}")]
    if name is None and len(matches) != 1:
        matches = contents.models or list(contents.classes)[:1]
    if len(matches) > 1:
        listed = ", ".join(matches[:12]) + (", ..." if len(matches) > 12 else ".")
        raise InputError(f"{source} holds {len(matches)} models that could be meant. Name one with --model: {listed}")
    if not matches and name is None:
        raise InputError(f"{source} holds no Modelica model. One begins with `model Name` and ends with `end Name;`.")
    return matches[0] if matches else str(name)


def _enclosing_package(source: Path, within: str) -> Path:
    folders = source.parents[: within.count(".") + 1]
    if not all(map(is_source, folders)):
        raise InputError(
            f"{source} begins with `within {within};` but does not lie in that package. "
            "Move it there, or remove that line."
        )
    return folders[-1]
