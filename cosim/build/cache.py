"""Built FMUs, each named by a hash of its sources, the flags and the compiler's version."""

from pathlib import Path

from cosim.build.compiler import C_FLAGS, LINK_FLAGS, OMC_FLAGS, Recipe, compile_fmu
from cosim.build.digests import digest_of, files_digest, package_files, write_atomically
from cosim.build.toolchain import compiler_version
from cosim.folders import fmu_cache


def cached_fmu(recipe: Recipe) -> Path:
    """The FMU for `recipe`, compiled now unless the cache holds it."""
    while not (path := _place(recipe)).exists():
        from filelock import FileLock

        with FileLock(path.parent / "locks" / path.stem):
            if not path.exists():
                content = compile_fmu(recipe)
                if _place(recipe) == path:  # Otherwise a source was edited meanwhile.
                    write_atomically(path, content)
    return path


def _place(recipe: Recipe) -> Path:
    sources = [files_digest(package_files(path)) for path in (*recipe.bundled, *recipe.sources)]
    key = digest_of([recipe.model_name, recipe.modifiers, sources, OMC_FLAGS, C_FLAGS, LINK_FLAGS, compiler_version()])
    return fmu_cache() / f"{recipe.identifier}-{key[:20]}.fmu"
