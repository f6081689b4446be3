"""A user's own `agents.py` or `agents/` shares its name with the package of the bundled kinds."""

import subprocess
import sys

import pytest

from cosim.base.errors import InputError
from cosim.base.kinds import find_kind

MINE = "class Mine:\n    def act(self, observations): ...\n"


def write(file):
    file.parent.mkdir(exist_ok=True)
    file.write_text(MINE)


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False)


def test_a_run_finds_the_bundled_kinds(study):
    write(study.path / "agents.py")
    write(study.scenario.parent / "agents" / "__init__.py")
    study.cosim("run", study.scenario, "--seeds=1", "--workers=1", '--set=controllers={random={agent="random"}}')
    assert study.results("runs/study").controller.tolist() == ["random"]


@pytest.mark.parametrize("file", ["agents.py", "agents/__init__.py"])
def test_a_script_finds_them_or_is_told_why_not(tmp_path, file):
    write(tmp_path / file)
    script = "from cosim.base.kinds import find_kind; print(find_kind('agents', 'random'))"
    assert "agents.random.RandomAgent" in python(tmp_path, "-c", script).stdout
    assert "Rename agents to my_agents" in python(tmp_path, "-c", f"import agents; {script}").stderr


@pytest.mark.parametrize(
    ("file", "kind"),
    [("agents.py", "agents:Mine"), ("agents/__init__.py", "agents:Mine"), ("agents/random.py", "agents.random:Mine")],
)
def test_a_class_of_the_users_is_refused_with_the_cure(tmp_path, monkeypatch, file, kind):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(tmp_path / file)
    with pytest.raises(InputError, match=f"{tmp_path}/agents.* Rename agents to my_agents"):
        find_kind("agents", kind, [tmp_path])
    assert find_kind("agents", "random", [tmp_path]).__name__ == "RandomAgent"
