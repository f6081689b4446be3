"""A test case in process and over HTTP. `python -m benchmarks.test_cases [CASE [POINT...]]` takes another case."""

import http.client
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import cosim
from benchmarks.cases import best_seconds
from cosim.base.cores import usable_cores
from cosim.cli.tables import print_table
from cosim.scenario.loading import load_scenario

OWN_CASE = Path(__file__).parents[1] / "tests" / "cases" / "room"
STEP, STEPS, LANES = 900, 192, 64
Figures = list[tuple[str, str]]


def _in_process(case: Path, points: Sequence[str], lanes: int, tolerance: float | None = None) -> Figures:
    """Each point is drawn anew within its limits at every step, from the start of the first named period."""
    changes = {"task.actions": list(points)} | ({"plants.building.tolerance": tolerance} if tolerance else {})
    with closing(cosim.make_lanes(case, lanes, changes=changes)) as env:
        options, space = {"start": env.scenario.time.test[0][0]}, env.single_action_space
        actions = np.random.default_rng(0).uniform(space.low, space.high, (STEPS, lanes, len(space.low)))
        env.reset(options={"start": 0.0})
        first = best_seconds(lambda: env.reset(options=options), 1)
        resetting = best_seconds(lambda: env.reset(options=options))
        began, used = time.perf_counter(), time.process_time()
        for row in actions:
            env.step(row)
        seconds, cpu = time.perf_counter() - began, time.process_time() - used
    work = f"Lanes: {lanes}, cores: {min(lanes, usable_cores())}" + (f", tolerance {tolerance:g}" if tolerance else "")
    return [
        (work, f"{STEPS * lanes / seconds:,.0f} steps a second ({STEPS * lanes / cpu:,.0f} a second of CPU)"),
        ("The same: a reset", f"{resetting / lanes * 1e3:.3f} ms a lane, after {first:.2f} s for the warm-up"),
    ]


def _over_http(case: Path, points: Sequence[str]) -> Figures:
    """On one connection, timed from sending a request to having its answer as a dict."""
    command = [sys.executable, "-m", "cosim", "serve", str(case), "--port", "0"]
    environment = {key: value for key, value in os.environ.items() if key != "COSIM_SERVE_TOKEN"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2])
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                return _requests(connection, next(iter(load_scenario(case).periods)), points)
        finally:
            server.terminate()


def _requests(connection: http.client.HTTPConnection, period: str, points: Sequence[str]) -> Figures:
    seconds: dict[str, list[float]] = {}

    def ask(method: str, path: str, body: Any = None) -> Any:
        began = time.perf_counter()
        connection.request(method, path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.loads(response.read())
        seconds.setdefault(path.split("/")[1], []).append(time.perf_counter() - began)
        assert response.status == 200, answer
        return answer

    test = ask("POST", f"/testcases/{ask('GET', '/testcases')[0]['testcaseid']}/select")["testid"]
    inputs, random = ask("GET", f"/inputs/{test}")["payload"], np.random.default_rng(0)
    ask("PUT", f"/step/{test}", {"step": STEP})
    for _ in range(2):
        ask("PUT", f"/scenario/{test}", {"time_period": period})
    for _ in range(5 * STEPS):
        values = {point: random.uniform(inputs[point]["Minimum"], inputs[point]["Maximum"]) for point in points}
        ask("POST", f"/advance/{test}", values | {f"{point[:-2]}_activate": 1 for point in points})
        ask("GET", f"/kpi/{test}")
    first, again = seconds["scenario"]
    return [
        *(
            (f"`{verb}` over HTTP", "{:.2f} ms; 95 % take under {:.2f}".format(*np.percentile(own, (50, 95)) * 1e3))
            for verb in ("advance", "kpi")
            if (own := seconds[verb])
        ),
        ("`select`", f"{seconds['testcases'][-1]:.1f} s"),
        ("`scenario` with a period", f"{first:.2f} s, and {again * 1e3:.1f} ms the next time"),
    ]


def measure(case: Path = OWN_CASE, points: Sequence[str] = ()) -> Figures:
    points = points or [load_scenario(case).task.actions[0].name]
    with warnings.catch_warnings(action="ignore"):
        settings = ((1, None), (LANES, None), (LANES, 1e-4))
        return [row for own in settings for row in _in_process(case, points, *own)] + _over_http(case, points)


if __name__ == "__main__":
    figures = measure(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else measure()
    print_table(["Work", "Figure"], [list(row) for row in figures])
