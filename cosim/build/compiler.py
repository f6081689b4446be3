"""One run of OpenModelica: from a recipe to an FMU."""

import json
import shlex
import shutil
import sys
from copy import copy
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

from cosim.base.cores import usable_cores
from cosim.base.errors import InputError
from cosim.base.paths import is_writable, user_cache
from cosim.base.scratch import scratch_root
from cosim.build.archive import DESCRIPTION
from cosim.build.diagnosis import check_recipe, explain_failure, lacks_resource, notices
from cosim.build.folded import FOLDED_LIST
from cosim.build.folding import find_folded
from cosim.build.outline import main_file
from cosim.build.recipe import BUNDLED, C_FLAGS, LINK_FLAGS, OMC_FLAGS, Recipe
from cosim.build.session import PRINTED, run_commands
from cosim.build.sorted_equations import DUMP_FLAG, EQUATIONS, sorted_equations
from cosim.build.syntax import quoted
from cosim.build.toolchain import require_compiler, tool_path

_MEND_TEXTS = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("mend_texts.py"))])
_FLAT, _INSTANCE, _C_CODE = "flat.mo", "instance.json", "c-code"
# One long function in *_init_fmu.c lists the variables. Optimising it would be most of a large build. The model's C
# files are kept, since omc removes them as the build ends.
_LAUNCH = f"""
for source; do :; done
case "$source" in
*_init_fmu.c) ln -f "${{source%_init_fmu.c}}"*.c "${{0%/*}}/{_C_CODE}"; exec "$@" -O0 ;;
*_FMU.c) {_MEND_TEXTS} "$source" || exit ;;
esac
exec "$@"
"""


def compile_fmu(recipe: Recipe) -> bytes:
    check_recipe(recipe)
    omc = require_compiler()
    print(f"Compiling {recipe.model_name} with OpenModelica; later runs use the cached FMU.", file=sys.stderr)
    with TemporaryDirectory(prefix="cosim-build-", dir=scratch_root()) as scratch:
        folder = Path(scratch).resolve()
        task, loading = f"Compiling {recipe.model_name}", _load_commands(recipe, folder)
        target, configuring = _configured(recipe)
        building = (
            f'"" <> buildModelFMU({target}, version="2.0", fmuType="me_cs", '
            f'fileNamePrefix="{recipe.identifier}", platforms={{"static"}})'
        )
        commands = [*loading, *configuring, f"setCommandLineOptions({quoted(DUMP_FLAG)})", building]
        succeeded, messages = run_commands(task, commands, folder, _c_variables(omc, folder))
        dump = _read(folder / PRINTED)
        messages = messages.replace(str(folder / BUNDLED.name), str(BUNDLED))

        def flat_model() -> str:
            run_commands(task, [*loading, _flatten(recipe.model_name)], folder)
            return _read(folder / _FLAT)

        if not succeeded or lacks_resource(messages):
            raise InputError(explain_failure(recipe, messages, flat_model))
        sys.stderr.writelines(f"{notice}\n" for notice in notices(recipe, messages))
        # In a run of its own: after a build, omc leaves bindings out of the instance.
        describing = [_flatten(target), f'writeFile("{_INSTANCE}", getModelInstance({target}))']
        _, messages = run_commands(task, [*loading, *configuring, *describing], folder)
        if not _read(folder / _FLAT):
            raise InputError(explain_failure(recipe, messages, flat_model))
        return _repacked(folder / f"{recipe.identifier}.fmu", dump)


def _flatten(model_name: str) -> str:
    return f'writeFile("{_FLAT}", instantiateModel({model_name}))'


def _read(file: Path) -> str:
    return file.read_bytes().decode(errors="replace") if file.exists() else ""


def _load_commands(recipe: Recipe, folder: Path) -> list[str]:
    sources = [*([_stage_bundled(recipe.bundled, folder)] if recipe.bundled else []), *recipe.sources]
    # With a library path of its own and `uses` not followed, omc loads only what was hashed and downloads nothing.
    return [
        f"setModelicaPath({quoted(folder / 'no-libraries')})",
        # Without -n, it compiles all C files at once.
        *(
            f"setCommandLineOptions({quoted(flags)})"
            for flags in (OMC_FLAGS, f"-n={usable_cores()}", *recipe.omc_flags)
        ),
        *(f"loadFile({quoted(main_file(path))}, uses=false)" for path in sources),
    ]


def _configured(recipe: Recipe) -> tuple[str, list[str]]:
    """The class to build, and the commands that declare it."""
    if not recipe.modifiers:
        return recipe.model_name, []
    target = f"{recipe.identifier}_configured"
    modifiers = ", ".join(f"{name} = {binding}" for name, binding in sorted(recipe.modifiers.items()))
    wrapper = f"model {target} extends {recipe.model_name}({modifiers}); end {target};"
    return target, [f'loadString({quoted(wrapper)}, "settings")']


def _c_variables(omc: Path, folder: Path) -> dict[str, str]:
    (script := folder / "launch.sh").write_text(_LAUNCH, encoding="utf-8")
    (folder / _C_CODE).mkdir()
    launcher = f"/bin/sh;{script}"
    variables = {"CFLAGS": C_FLAGS, "LDFLAGS": LINK_FLAGS, "MAKEFLAGS": "", "CMAKE_C_COMPILER_LAUNCHER": launcher}
    # Every FMU holds the same hundred files of runtime, and they are most of the work.
    if (ccache := shutil.which("ccache", path=tool_path(omc))) and is_writable(objects := user_cache() / "objects"):
        variables |= {
            "CMAKE_C_COMPILER_LAUNCHER": f"{launcher};{ccache}",
            "CCACHE_DIR": str(objects),
            "CCACHE_TEMPDIR": str(folder),
            "CCACHE_BASEDIR": str(folder),
            "CCACHE_MAXSIZE": "200M",
            "CCACHE_IGNOREOPTIONS": "-D_*",  # CMake's -D_<target>_EXPORTS, which no source reads.
        }
    return variables


def _repacked(fmu: Path, dump: str) -> bytes:
    """With our own files, and file names marked as UTF-8, lest importers lose one with an accent."""
    content = BytesIO()
    with ZipFile(fmu, metadata_encoding="utf-8") as original, ZipFile(content, "w") as marked:
        for member in original.infolist():
            marked.writestr(copy(member), original.read(member))
        variables = ElementTree.fromstring(original.read(DESCRIPTION)).iter("ScalarVariable")
        causalities = {variable.attrib["name"]: variable.get("causality", "") for variable in variables}
        flat, c_code = _read(fmu.with_name(_FLAT)), "".join(map(_read, sorted(fmu.with_name(_C_CODE).iterdir())))
        folded = find_folded(_read(fmu.with_name(_INSTANCE)), flat, causalities)
        marked.writestr(FOLDED_LIST, json.dumps(folded), ZIP_DEFLATED)
        marked.writestr(EQUATIONS, json.dumps(sorted_equations(dump, flat, c_code)), ZIP_DEFLATED)
    return content.getvalue()


def _stage_bundled(parts: tuple[Path, ...], folder: Path) -> Path:
    """A copy of the bundled library with only `parts`, since omc loads a package whole or not at all."""
    staged = folder / BUNDLED.name
    staged.mkdir()
    for part in parts:
        (shutil.copytree if part.is_dir() else shutil.copyfile)(part, staged / part.name)
    return staged
