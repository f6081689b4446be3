"""One run of OpenModelica: from a recipe to an FMU."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cosim.build.session import run_script
from cosim.build.syntax import quoted
from cosim.build.toolchain import require_compiler
from cosim.durations import parse_duration
from cosim.errors import InputError
from cosim.folders import MODELICA, user_cache

BUNDLED = MODELICA / "BuildingCosim"
OMC_FLAGS = "--fmiFlags=s:cvode --fmiSources=false --fmuRuntimeDepends=modelica"
# Calls within the library become direct. None of these changes a result or ties the FMU to one processor.
C_FLAGS = "-fno-semantic-interposition -fno-math-errno -fno-plt"
LINK_FLAGS = "-Wl,-Bsymbolic"
DEADLINE = "30min"


@dataclass(frozen=True)
class Recipe:
    model_name: str
    modifiers: str = ""
    sources: tuple[Path, ...] = ()
    """.mo files and package folders, in the order of loading."""
    bundled: tuple[Path, ...] = ()
    """Parts of the bundled library."""

    @property
    def identifier(self) -> str:
        return "_".join(self.model_name.split(".")[-2:])[-80:]


def compile_fmu(recipe: Recipe) -> bytes:
    deadline = parse_duration(os.environ.get("COSIM_BUILD_DEADLINE") or DEADLINE)
    omc = require_compiler()
    print(f"Compiling {recipe.model_name} with OpenModelica; later runs use the cached FMU.", file=sys.stderr)
    with TemporaryDirectory(prefix="cosim-build-") as scratch:
        folder = Path(scratch).resolve()
        try:
            script = _script(recipe, folder)
            printed = run_script(omc, script, folder, deadline, _c_variables(omc, folder))
        except subprocess.TimeoutExpired:
            raise InputError(
                f"Compiling {recipe.model_name} was stopped after {deadline:g} s. "
                "To allow longer, set COSIM_BUILD_DEADLINE (for example to 2h)."
            ) from None
        fmu, messages = folder / f"{recipe.identifier}.fmu", folder / "messages.txt"
        if fmu.exists() and messages.exists():
            return fmu.read_bytes()
        text = messages.read_text(encoding="utf-8", errors="replace") if messages.exists() else printed
        text = text.replace(str(folder / BUNDLED.name), str(BUNDLED))
        raise InputError(f"OpenModelica could not compile {recipe.model_name}:\n{text.strip()}")


def _c_variables(omc: Path, folder: Path) -> dict[str, str]:
    variables = {"CFLAGS": C_FLAGS, "LDFLAGS": LINK_FLAGS}
    # Every FMU holds the same hundred files of runtime, and they are most of the work.
    if ccache := shutil.which("ccache", path=os.pathsep.join([str(omc.parent), *os.get_exec_path()])):
        variables |= {
            "CMAKE_C_COMPILER_LAUNCHER": ccache,
            "CCACHE_DIR": str(user_cache() / "objects"),
            "CCACHE_TEMPDIR": str(folder),
            "CCACHE_BASEDIR": str(folder),
            "CCACHE_MAXSIZE": "200M",
            "CCACHE_IGNOREOPTIONS": "-D_*",  # CMake's -D_<target>_EXPORTS, which no source reads.
        }
    return variables


def _script(recipe: Recipe, folder: Path) -> str:
    sources = [*([_stage_bundled(recipe.bundled, folder)] if recipe.bundled else []), *recipe.sources]
    steps = [f"setModelicaPath({quoted(folder / 'no-libraries')})", f"setCommandLineOptions({quoted(OMC_FLAGS)})"]
    # Following `uses` would make omc download its package index.
    steps += [f"loadFile({quoted(path / 'package.mo' if path.is_dir() else path)}, uses=false)" for path in sources]
    target = recipe.model_name
    if recipe.modifiers:
        target = f"{recipe.identifier}_configured"
        wrapper = f"model {target} extends {recipe.model_name}({recipe.modifiers}); end {target};"
        steps.append(f'loadString({quoted(wrapper)}, "settings")')
    build = (
        f'buildModelFMU({target}, version="2.0", fmuType="me_cs", '
        f'fileNamePrefix="{recipe.identifier}", platforms={{"static"}})'
    )
    return "\n".join(
        [
            "cosimReady := true;",
            *(f"if cosimReady then cosimReady := {step}; end if;" for step in steps),
            f"if cosimReady then cosimFmu := {build}; end if;",
            "cosimMessages := getErrorString();",
            'writeFile("messages.txt", cosimMessages);\n',
        ]
    )


def _stage_bundled(parts: tuple[Path, ...], folder: Path) -> Path:
    """A copy of the bundled library with only `parts`, since omc loads a package whole or not at all."""
    staged = folder / BUNDLED.name
    staged.mkdir()
    for part in parts:
        (shutil.copytree if part.is_dir() else shutil.copyfile)(part, staged / part.name)
    return staged
