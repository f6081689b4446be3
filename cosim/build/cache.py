"""Built FMUs, each named by a hash of its sources, its resources, the flags and the compiler's version."""

import hashlib
import json
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from cosim.base.errors import InputError
from cosim.base.files import write_whole
from cosim.base.paths import fmu_cache
from cosim.build.digests import digest_of, file_digest, package_digest
from cosim.build.recipe import C_FLAGS, EDITION, LINK_FLAGS, OMC_FLAGS, Recipe
from cosim.build.toolchain import compiler_version


def cached_fmu(recipe: Recipe) -> Path:
    """The FMU for `recipe`, compiled now unless the cache holds it."""
    while True:
        key = _key(recipe)
        try:
            if path := _find(recipe, key) or _build(recipe, key):
                return path
        except OSError as error:
            raise InputError(
                f"Cannot build {recipe.model_name}: {error}. To keep FMUs in another folder, set COSIM_CACHE."
            ) from None


def _key(recipe: Recipe) -> str:
    sources = [package_digest(path) for path in (*recipe.bundled, *recipe.sources, *recipe.attachments)]
    flags = [OMC_FLAGS, recipe.omc_flags, C_FLAGS, LINK_FLAGS]
    return digest_of([recipe.model_name, recipe.modifiers, sources, flags, compiler_version(), EDITION])


def _place(recipe: Recipe, key: str, resources: dict[str, str]) -> Path:
    return fmu_cache() / f"{recipe.identifier}-{(digest_of([key, resources]) if resources else key)[:20]}.fmu"


def _resource_list(recipe: Recipe, key: str) -> Path:
    """Only a build tells which files a model loads, and they depend on where its sources lie."""
    return fmu_cache() / "resources" / digest_of([key, [str(source) for source in recipe.sources]])


def _find(recipe: Recipe, key: str) -> Path | None:
    resources = {}
    with suppress(OSError, ValueError):
        resources = {path: file_digest(path) for path in json.loads(_resource_list(recipe, key).read_bytes())}
    path = _place(recipe, key, resources)
    return path if path.exists() else None


def _build(recipe: Recipe, key: str) -> Path | None:
    """None if a source was edited meanwhile."""
    from filelock import FileLock

    from cosim.build.compiler import compile_fmu

    with FileLock(fmu_cache() / "locks" / key[:20]):
        if path := _find(recipe, key):
            return path
        content = compile_fmu(recipe)
        if _key(recipe) != key:
            return None
        if resources := _carried_resources(content):
            write_whole(_resource_list(recipe, key), json.dumps(list(resources)))
        write_whole(path := _place(recipe, key, resources), content)
        return path


def _carried_resources(fmu: bytes) -> dict[str, str]:
    """{original path: hash} of the files that omc copied, which it stores under resources/ by their whole path."""
    from zipfile import ZipFile

    with ZipFile(BytesIO(fmu)) as archive:
        return {
            original: hashlib.sha256(archive.read(name)).hexdigest()
            for name in archive.namelist()
            if name.startswith("resources/") and Path(original := name.removeprefix("resources")).is_file()
        }
