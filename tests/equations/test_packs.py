"""A lane in a pack takes the very steps that it takes alone, whatever the solver and the processor."""

import numpy as np
import pytest

import cosim
from cosim.equations import machine_code, packs, verdicts
from cosim.native.instance import BDF, EXPLICIT, RADAU

LANES = 7


def play(fmu, step, lanes, threads=1):
    """Each lane has its own inputs, so they disagree on steps, methods and events."""
    with cosim.load(fmu, len(lanes), step=step, start=step * np.array(lanes), threads=threads) as plant:
        low, high = np.array([(port.low, port.high) for port in plant.component.inputs]).T
        inputs = (
            np.random.default_rng(0).uniform(low, high, (12, LANES, len(low))).repeat(80 if step == 5 else 4, axis=0)
        )
        plant.reset()
        outputs = plant.run(inputs[:, lanes])
        methods = set(plant.component.instances["method"]) if plant.component.group > 1 else set()
        return outputs, plant.statistics["evaluations"], methods


@pytest.mark.parametrize(
    ("name", "step", "method"),
    [("Cases.Switching", 900, EXPLICIT), ("Cases.Stiff", 900, RADAU), ("Tabled", 0.4, RADAU), ("Cases.Stiff", 5, BDF)],
)
def test_a_pack_gives_the_bits_of_single_lanes(built, name, step, method):
    outputs, evaluations, methods = play(built(name), step, list(range(LANES)))
    assert method in methods
    assert np.array_equal(play(built(name), step, list(range(LANES)), threads=2)[0], outputs)
    for lane in (0, LANES - 1):
        alone, count, _ = play(built(name), step, [lane])
        assert np.array_equal(alone[:, 0], outputs[:, lane])
        assert count[0] == evaluations[lane]


def test_it_works_with_sse2_alone(built, monkeypatch):
    usual = play(built("Cases.Stiff"), 900, [0])[0]
    for name, value in {"_NAME": "x86-64", "_FEATURES": "", "_compiler_digest": None}.items():
        digest = f"{machine_code._compiler_digest()} sse2"
        monkeypatch.setattr(machine_code, name, (lambda digest=digest: digest) if value is None else value)
    monkeypatch.setattr(verdicts, "_loaded", {})
    monkeypatch.setattr(packs, "_solvers", lambda solvers=packs._solvers.__wrapped__(): solvers)  # noqa: B008
    together, alone = (play(built("Cases.Stiff"), 900, lanes)[0] for lanes in ([0, 1, 2, 3], [0]))
    assert np.array_equal(together[:, :1], alone)
    assert alone == pytest.approx(usual, rel=1e-5)
