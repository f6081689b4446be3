"""The folders' order, what plug-ins may import, and the names that were released."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RELEASED = {
    "cosim": "load make make_vec make_lanes run Port InputError SimulationError",
    "cosim.data": "read_table read_weather",
    "cosim.environment.lanes": "LaneWrapper",
    "cosim.report.section": "Section",
    "cosim.build.libraries": "install_library",
    "cosim.models": "resolve_model",
    "cosim.plants": "list_plants load_manifest",
    "cosim.learned.fidelity": "with_model",
    "cosim.learned.fitting": "fit",
    "cosim.learned.transitions": "Recorder",
    "cosim.runs.saved": "SavedAgent",
    "agents.sb3.vec_env": "LaneVecEnv",
    "agents.policy": "load_policy",
    "agents.setpoint.buildings": "write_log",
    "agents.automata.rules": "Automaton",
    "agents.fleet.remote": "connect",
}
FLEET = {"model": 0, "advice": 1, "cluster": 2, "remote": 2, "home": 3, "study": 4, "command": 5}


def imports_of(file):
    """Each module and name that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, file
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)


def upward_imports(package, heights, may_be_level=()):
    depth, found = package.count(".") + 1, []
    for file in ROOT.joinpath(*package.split(".")).rglob("*.py"):
        own = file.relative_to(ROOT).with_suffix("").parts[depth]
        for module, name in imports_of(file) if not own.startswith("__") else ():
            if f"{module}.".startswith(f"{package}."):
                other = f"{module}.{name}".split(".")[depth]
                if other != own and {own, other} != set(may_be_level) and not heights[other] < heights[own]:
                    found.append(f"{file.relative_to(ROOT)} imports {module}")
    return found


def test_a_folder_imports_only_from_those_below_it_in_the_manuals_tree():
    tree = re.findall(r"^    (\d+) +(\w+)(?:/|\.py)", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    heights = {name: int(height) for height, name in tree}
    assert set(heights) == {path.stem for path in (ROOT / "cosim").glob("[a-z]*")}
    assert upward_imports("cosim", heights) == []
    assert len(list((ROOT / "cosim").glob("*.py"))) <= 3


def test_the_fleets_parts_are_in_order():
    assert upward_imports("agents.fleet", FLEET, ("cluster", "remote")) == []


def test_bundled_plug_ins_import_only_what_the_manual_offers_to_any():
    rows = re.findall(r"^\| `(cosim[\w.]*)` \|(.*?)\|", (ROOT / "docs" / "plug-ins.md").read_text(), re.MULTILINE)
    offered = {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    used = {pair for file in (ROOT / "agents").rglob("*.py") for pair in imports_of(file)}
    assert {(module, name) for module, name in used if module.split(".")[0] == "cosim"} <= offered
    for module, name in offered:
        assert hasattr(import_module(module), name) or import_module(f"{module}.{name}")


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_import(module):
    assert all(callable(getattr(import_module(module), name)) for name in RELEASED[module].split())
