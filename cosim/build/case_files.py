"""The files that make a model a test case in BOPTEST's format, and putting those that lie beside it into its FMU."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from cosim.base.errors import InputError
from cosim.base.files import replacing
from cosim.base.paths import user_cache
from cosim.build.archive import open_archive
from cosim.build.digests import digest_of, file_digest

SETTINGS = ("kpis.json", "days.json", "config.json")
_WRAPPERS = ("wrapped.fmu", "wrapped.mo", "models/wrapped.fmu", "models/wrapped.mo")


def wrapper_in(path: Path) -> Path:
    """The model in a test case's folder. Any other path stays as it is."""
    return next((path / name for name in _WRAPPERS if (path / name).is_file()), path)


def _resources(fmu: Path) -> set[str]:
    with open_archive(fmu) as archive:
        return {name.removeprefix("resources/") for name in archive.namelist() if name.startswith("resources/")}


def holds_case(fmu: Path) -> bool:
    """BOPTEST's early FMUs have only some of the files, and are plain models."""
    return _resources(fmu) >= set(SETTINGS)


def is_case(path: Path) -> bool:
    """Without building anything."""
    model = wrapper_in(path)
    suffix = model.suffix.lower() if model.is_file() else ""
    return suffix in (".mo", ".fmu") and (_lies_beside(model) or (suffix == ".fmu" and holds_case(model)))


def _lies_beside(model: Path) -> bool:
    return model.with_name(SETTINGS[0]).is_file()


def with_case_files(fmu: Path, model: Path) -> Path:
    """A cached copy of `fmu` with the case that lies beside `model`; or `fmu`, if there is none or it has its own."""
    if not _lies_beside(model) or holds_case(fmu):
        return fmu
    held, beside = _resources(fmu), [*map(model.with_name, SETTINGS), *sorted(model.parent.glob("Resources/**/*.csv"))]
    files = [file for file in beside if file.name not in held]
    for file in (file for file in files if not file.is_file()):
        raise InputError(f"{model}: the test case has no {file.name}. Put one where its {SETTINGS[0]} is.")
    key = digest_of([[file.name, file_digest(file)] for file in (fmu, *files)])
    if not (place := user_cache() / "cases" / f"{model.stem}-{key[:20]}.fmu").exists():
        with replacing(place) as draft:
            draft.write_bytes(fmu.read_bytes())
            with ZipFile(draft, "a", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                for file in files:
                    archive.write(file, f"resources/{file.name}")
    return place
