"""The manual against the product: its reference follows the schema, its examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from cosim.scenario import schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TABLES = {
    "The top level": schema.Scenario,
    "`[time]`": schema.Timing,
    "`[plants.NAME]`": schema.PlantSpec,
    "`[randomise]`": schema.Randomise,
    "A range": schema.Range,
    "`[task]`": schema.Task,
    "An action": schema.Action,
    "`[controllers.NAME]`": schema.Controller,
    "A stage": schema.Stage,
    "`[report]`": schema.Report,
    "A chart": schema.Chart,
}


def rows_of(table):
    def default(field):
        plain = isinstance(field.default, int | float | str) and field.default != ""
        return (
            "required"
            if field.is_required()
            else f"`{field.default:g}`"
            if isinstance(field.default, float)
            else f"`{field.default}`"
            if plain
            else ""
        )

    return [f"| `{name}` | {default(field)} | {field.description} |" for name, field in table.model_fields.items()]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("heading", TABLES)
def test_the_reference_follows_the_schema(heading):
    text = (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")
    section = text.split(f"# {heading}\n")[1].split("\n#")[0]
    assert [line for line in section.splitlines() if line.startswith("| `")] == rows_of(TABLES[heading])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_python_examples_run(tmp_path):
    subprocess.run([sys.executable, "-c", "\n".join(blocks("python.md", "python"))], cwd=tmp_path, check=True)


def test_the_example_scenario_runs_with_the_example_agent_and_wrapper(tmp_path):
    (tmp_path / "office.toml").write_text(blocks("scenarios.md", "toml")[0], encoding="utf-8")
    (tmp_path / "mine.py").write_text("\n".join(blocks("agents.md", "python")), encoding="utf-8")
    (tmp_path / "mine.toml").write_text(blocks("agents.md", "toml")[0], encoding="utf-8")
    subprocess.run([sys.executable, "-m", "cosim", "run", "mine.toml", "--out", "run"], cwd=tmp_path, check=True)
    summary = pd.read_csv(tmp_path / "run" / "summary.csv", index_col="controller")
    assert summary.loc["climber", "train_steps"] > 0
    assert summary.loc["climber", "reward"] > summary.loc["random", "reward"]
