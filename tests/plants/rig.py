"""Runs a bundled plant on named input series."""

from types import SimpleNamespace

import fmpy
import numpy as np

import cosim
from cosim.models import resolve_model
from cosim.plants import load_manifest

FIDELITIES = ("low", "high")


def simulate(plant, fidelity, inputs, *, step, steps, lanes=1, inner=(), **options):
    """Each input broadcasts to (steps, lanes). Outputs and `inner` variables are (steps + 1, lanes), from the start."""
    names = [*load_manifest(plant).outputs, *inner]
    series = np.stack([np.broadcast_to(values, (steps, lanes)) for values in inputs.values()], axis=-1).astype(float)
    with cosim.load(
        plant, fidelity=fidelity, lanes=lanes, step=step, inputs=list(inputs), outputs=names, **options
    ) as system:
        start = system.reset(inputs=series[0]).copy()
        rows = np.concatenate([start[None], system.run(series)])
    signals = dict(zip(names, np.moveaxis(rows, -1, 0), strict=True))
    return SimpleNamespace(**signals, inner=np.array([signals[name] for name in inner]))


def describe(plant, fidelity):
    return fmpy.read_model_description(resolve_model(plant, fidelity=fidelity).path)


def direct_inputs(plant, fidelity, output):
    """The inputs that reach an output without passing a state."""
    (unknown,) = (entry for entry in describe(plant, fidelity).outputs if entry.variable.name == output)
    return [variable.name for variable in unknown.dependencies if variable.causality == "input"]


def assert_within_limits_at_every_corner(plant, fidelity, *, step, steps, **options):
    """Each lane holds one corner of the input limits, then jumps among the corners."""
    variables = describe(plant, fidelity).modelVariables
    inputs = [variable for variable in variables if variable.causality == "input"]
    lanes = 2 ** len(inputs)
    corners = np.tile(np.arange(lanes), (2 * steps, 1))
    corners[steps:] = np.random.default_rng(0).permuted(corners[steps:], axis=1)
    series = {
        variable.name: np.where(corners >> bit & 1, float(variable.max), float(variable.min))
        for bit, variable in enumerate(inputs)
    }
    run = simulate(plant, fidelity, series, step=step, steps=2 * steps, lanes=lanes, **options)
    for output in (variable for variable in variables if variable.causality == "output"):
        values = getattr(run, output.name)
        assert np.isfinite(values).all(), output.name
        assert float(output.min or "-inf") - 1e-9 <= values.min(), output.name
        assert values.max() <= float(output.max or "inf") + 1e-9, output.name
    return run


def integral(values, step):
    """Over the run, by the trapezoid rule."""
    return np.trapezoid(values, dx=step, axis=0)


def ramp(levels, steps):
    """A column of `steps` values that passes through the levels in straight lines."""
    return np.interp(np.linspace(0, len(levels) - 1, steps), np.arange(len(levels)), levels)[:, None]
