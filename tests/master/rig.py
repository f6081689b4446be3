"""Runs a few components and probe plants from the tables of a scenario."""

from contextlib import closing
from pathlib import Path

import numpy as np

import cosim
from cosim.scenario.loading import load_scenario

PROBE = str(Path(__file__).with_name("Probe.mo"))
_BASE = load_scenario("luminaire")


def probe(period=None, parameters=None, **inputs):
    """A plant with der(x) = a x + u. An input given as None is left open."""
    feeds = {
        name: feed for name, feed in ({"u": 0, "temperature": 300, "power": 0} | inputs).items() if feed is not None
    }
    return {"model": PROBE, "inputs": feeds, "parameters": parameters or {}, "period": period, "tolerance": 1e-10}


def open_lanes(observe, *, plants=None, actions=(), lanes=1, step=1, base_step=None, time=None, threads=1, **tables):
    steps = {"step": step, "base_step": base_step, "episode": step, "test": [[0, step]]}
    ports = [{"name": name, "low": -1e9, "high": 1e9} if isinstance(name, str) else name for name in actions]
    empty = {"components": {}, "measures": {}, "reward": {}, "controllers": {}, "report": {}}
    changes = empty | tables | {"time": steps | (time or {}), "plants": plants or {"plant": probe()}}
    changes["task"] = {"actions": ports, "observations": list(observe)}
    return cosim.make_lanes(_BASE, lanes, split="test", changes=changes, threads=threads)


def run(observe, steps=None, *, drive=None, start=0, seeds=0, parameters=None, **setup):
    """(steps + 1, lanes, signals) from the start, without the axes of length 1. `drive` has a series per action."""
    drive = drive or {}
    with closing(open_lanes(observe, actions=list(drive), **setup)) as env:
        env.reset(options={"start": start, "seeds": seeds, "parameters": parameters})
        first = env.system.record.copy()
        series = np.array(list(drive.values()), dtype=float).T[:, None] if drive else None
        rows = np.concatenate([first[None], env.system.run(len(series) if drive else steps, series)])
        rows = rows[:, :, : len(env.observation_names)]
    return rows.squeeze(tuple(axis for axis in (1, 2) if rows.shape[axis] == 1))


def respond(series, kind, feed, **settings):
    """A component's output during each step, while the input `feed` follows `series`."""
    step = settings.pop("step", 1)
    components = {"block": {"kind": kind, feed: "given", **settings}}
    return run(["block"], drive={"given": series}, components=components, step=step)[1:]


def timetable(unit="", value=0, **spans):
    """A schedule. A span is written as mon=("08:00", "09:00", 1)."""
    rows = [{"days": days, "from": start, "to": end, "value": level} for days, (start, end, level) in spans.items()]
    return {"kind": "schedule", "unit": unit, "value": value, "spans": rows}
