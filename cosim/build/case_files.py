"""The files that make a model a test case in BOPTEST's format, and putting those that lie beside it into its FMU."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from cosim.base.files import replacing
from cosim.base.paths import user_cache
from cosim.build.archive import open_archive
from cosim.build.digests import digest_of, file_digest

SETTINGS = ("kpis.json", "days.json", "config.json")
_WRAPPERS = ("wrapped.fmu", "wrapped.mo", "models/wrapped.fmu", "models/wrapped.mo")


def wrapper_in(path: Path) -> Path:
    """The model in a test case's folder. Any other path stays as it is."""
    return next((path / name for name in _WRAPPERS if (path / name).is_file()), path)


def holds_case(fmu: Path) -> bool:
    with open_archive(fmu) as archive:
        return f"resources/{SETTINGS[0]}" in archive.namelist()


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
    files = [*filter(Path.is_file, map(model.with_name, SETTINGS)), *sorted(model.parent.glob("Resources/**/*.csv"))]
    key = digest_of([[file.name, file_digest(file)] for file in (fmu, *files)])
    if not (place := user_cache() / "cases" / f"{model.stem}-{key[:20]}.fmu").exists():
        with replacing(place) as draft:
            draft.write_bytes(fmu.read_bytes())
            with ZipFile(draft, "a", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                for file in files:
                    archive.write(file, f"resources/{file.name}")
    return place
