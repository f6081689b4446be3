"""Each solver converges at its order, and the sparse algebra beneath the stiff ones is right."""

import math
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from cosim.fmi.sparsity import Sparsity
from cosim.models import resolve_model
from cosim.native.instance import BDF, EXPLICIT, RADAU
from cosim.native.linear import factorise, solve

END = 8


def solved(name, step, max_step, tolerance, jumping=False):
    """The error of a swing at the end, the last method, and the counts of the work."""
    fmu = resolve_model(Path(__file__).with_name("Fast.mo"), model_name=f"Fast.{name}").path
    with cosim.load(fmu, step=step, max_step=max_step, tolerance=tolerance, outputs=["swing", "speed"]) as plant:
        plant.reset()
        steps = round(END / step)
        swing, speed = plant.run(1 + jumping * np.arange(steps)[:, None] % 2)[-1, 0]
        work = {name: counts[0] for name, counts in plant.statistics.items()}
        return math.hypot(swing - math.cos(END), speed + math.sin(END)), plant.component.instances["method"][0], work


@pytest.mark.parametrize(
    ("order", "name", "method", "settings"),
    [
        (5, "Swing", EXPLICIT, lambda length: (END, 10 * length, 1e-6)),
        (3, "Swing", EXPLICIT, lambda length: (length, length, 1e-3)),
        (2, "Swing", EXPLICIT, lambda length: (length, END, 1e-3)),
        (5, "StiffSwing", RADAU, lambda length: (2, 10 * length, 1e-3)),
    ],
    ids=["Dormand-Prince", "Bogacki-Shampine", "extrapolation", "Radau"],
)
def test_halving_a_fixed_step_divides_the_error_by_the_order(order, name, method, settings):
    coarse, fine = (solved(name, *settings(length), method == RADAU) for length in (0.02, 0.01))
    assert coarse[1] == fine[1] == method
    assert math.log2(coarse[0] / fine[0]) == pytest.approx(order, abs=0.3)


def test_bdf_reaches_order_five_with_a_jacobian_of_few_evaluations():
    (loose, method, little), (tight, _, much) = (solved("ManyStiff", END, END, 10.0**-digits) for digits in (8, 12))
    assert method == BDF
    assert math.log(loose / tight) / math.log(much["steps"] / little["steps"]) > 4.5
    assert little["evaluations"] < 2 * little["steps"] + 200


def test_a_jacobian_outlives_the_jumps_of_an_input():
    assert solved("ManyStiff", 0.25, END, 1e-6, jumping=True)[2]["jacobians"] <= 2


@numba.njit
def divide(sparsity, jacobian, shift, vector):
    matrix = np.zeros(len(jacobian), np.complex128)
    factorise(sparsity[0], jacobian, shift, matrix, np.zeros_like(vector))
    solve(sparsity[0], matrix, vector)


@given(size=st.integers(1, 30), filled=st.floats(0, 1), seed=st.integers(0, 999))
def test_any_pattern_is_coloured_and_solved(size, filled, seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(size, size)) * (random.random((size, size)) < filled**2)
    sparsity = Sparsity(tuple(tuple(np.flatnonzero(row).tolist()) for row in matrix))
    lists = sparsity.lists
    jacobian = np.zeros(sparsity.record["entry_count"][0])
    for colour in np.split(lists["coloured"], lists["colour_firsts"][1:-1]):
        change = matrix[:, colour].sum(axis=1)
        for state in colour:
            entries = slice(*lists["column_firsts"][state : state + 2])
            jacobian[lists["places"][entries]] = change[lists["rows"][entries]]
    shift, answer = size * (1 + 1j), random.normal(size=size)
    vector = shift * answer - matrix @ answer
    divide(sparsity.record, jacobian, shift, vector)
    np.testing.assert_allclose(vector, answer, atol=1e-10)


def test_a_hub_is_eliminated_last_so_that_nothing_fills_in():
    star = Sparsity((tuple(range(500)), *((0, state) for state in range(1, 500))))
    assert star.record["entry_count"] == 3 * 500 - 2
