"""One run of OpenModelica: from a recipe to an FMU."""

import shutil
import sys
from copy import copy
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from cosim.build.diagnosis import check_recipe, explain_failure, lacks_resource, notices
from cosim.build.outline import main_file
from cosim.build.recipe import BUNDLED, C_FLAGS, LINK_FLAGS, OMC_FLAGS, Recipe
from cosim.build.session import run_commands
from cosim.build.syntax import quoted
from cosim.build.toolchain import require_compiler, tool_path
from cosim.errors import InputError
from cosim.folders import user_cache

# One long function there lists the variables' names and start values. Optimising it would be most of a large build.
_LAUNCH = 'case "$*" in *_init_fmu.c) exec "$@" -O0 ;; *) exec "$@" ;; esac'


def compile_fmu(recipe: Recipe) -> bytes:
    check_recipe(recipe)
    omc = require_compiler()
    print(f"Compiling {recipe.model_name} with OpenModelica; later runs use the cached FMU.", file=sys.stderr)
    with TemporaryDirectory(prefix="cosim-build-") as scratch:
        folder = Path(scratch).resolve()
        task, loading = f"Compiling {recipe.model_name}", _load_commands(recipe, folder)
        succeeded, messages = run_commands(
            task, [*loading, *_build_commands(recipe)], folder, _c_variables(omc, folder)
        )
        messages = messages.replace(str(folder / BUNDLED.name), str(BUNDLED))
        if succeeded and not lacks_resource(messages):
            sys.stderr.writelines(f"{notice}\n" for notice in notices(recipe, messages))
            return _repacked(folder / f"{recipe.identifier}.fmu")

        def flat_model() -> str:
            run_commands(task, [*loading, f'writeFile("flat.mo", instantiateModel({recipe.model_name}))'], folder)
            return (folder / "flat.mo").read_text(encoding="utf-8", errors="replace")

        raise InputError(explain_failure(recipe, messages, flat_model))


def _load_commands(recipe: Recipe, folder: Path) -> list[str]:
    sources = [*([_stage_bundled(recipe.bundled, folder)] if recipe.bundled else []), *recipe.sources]
    # With a library path of its own and `uses` not followed, omc loads only what was hashed and downloads nothing.
    return [
        f"setModelicaPath({quoted(folder / 'no-libraries')})",
        f"setCommandLineOptions({quoted(OMC_FLAGS)})",
        *(f"loadFile({quoted(main_file(path))}, uses=false)" for path in sources),
    ]


def _build_commands(recipe: Recipe) -> list[str]:
    target = f"{recipe.identifier}_configured" if recipe.modifiers else recipe.model_name
    wrapper = f"model {target} extends {recipe.model_name}({recipe.modifiers}); end {target};"
    return [
        *([f'loadString({quoted(wrapper)}, "settings")'] if recipe.modifiers else []),
        f'"" <> buildModelFMU({target}, version="2.0", fmuType="me_cs", '
        f'fileNamePrefix="{recipe.identifier}", platforms={{"static"}})',
    ]


def _c_variables(omc: Path, folder: Path) -> dict[str, str]:
    (script := folder / "launch.sh").write_text(_LAUNCH, encoding="utf-8")
    launcher = f"/bin/sh;{script}"
    variables = {"CFLAGS": C_FLAGS, "LDFLAGS": LINK_FLAGS, "MAKEFLAGS": "", "CMAKE_C_COMPILER_LAUNCHER": launcher}
    # Every FMU holds the same hundred files of runtime, and they are most of the work.
    if ccache := shutil.which("ccache", path=tool_path(omc)):
        variables |= {
            "CMAKE_C_COMPILER_LAUNCHER": f"{launcher};{ccache}",
            "CCACHE_DIR": str(user_cache() / "objects"),
            "CCACHE_TEMPDIR": str(folder),
            "CCACHE_BASEDIR": str(folder),
            "CCACHE_MAXSIZE": "200M",
            "CCACHE_IGNOREOPTIONS": "-D_*",  # CMake's -D_<target>_EXPORTS, which no source reads.
        }
    return variables


def _repacked(fmu: Path) -> bytes:
    """omc does not mark file names as UTF-8, so importers would lose a resource with an accent in its path."""
    content = BytesIO()
    with ZipFile(fmu, metadata_encoding="utf-8") as original, ZipFile(content, "w") as marked:
        for member in original.infolist():
            marked.writestr(copy(member), original.read(member))
    return content.getvalue()


def _stage_bundled(parts: tuple[Path, ...], folder: Path) -> Path:
    """A copy of the bundled library with only `parts`, since omc loads a package whole or not at all."""
    staged = folder / BUNDLED.name
    staged.mkdir()
    for part in parts:
        (shutil.copytree if part.is_dir() else shutil.copyfile)(part, staged / part.name)
    return staged
