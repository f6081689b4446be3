"""`cosim.load` beside the fastest peer route that gets the model right, at no larger an error."""

import logging
from functools import partial
from typing import Any

import numpy as np

import cosim
from benchmarks.cases import Case, best_seconds, case
from benchmarks.peers import CO_SIMULATION, MODEL_EXCHANGE, FmpyModelExchange, PyfmiModelExchange
from cosim.fmi.plant import DEFAULT_TOLERANCE
from cosim.isolation.worker import Worker

WRONG = 0.02  # of an output's range: past this, a peer has missed events rather than rounded differently
_PYFMI_ALONE = (PyfmiModelExchange,), (PyfmiModelExchange, 1e-10)


def _trajectory(stepper: Any, inputs: np.ndarray) -> np.ndarray:
    stepper.reset()
    return np.array([stepper.step(row) for row in inputs]).reshape(len(inputs), -1)


def _loop(stepper: Any, inputs: np.ndarray) -> None:
    stepper.reset()
    for row in inputs:
        stepper.step(row)


def _run_peer(kind: type, model: Case, inputs: np.ndarray, tolerance: float, repeats: int) -> tuple[np.ndarray, float]:
    logging.disable(logging.WARNING)  # PyFMI warns about its options
    peer = kind(model.fmu, model.inputs, model.outputs, model.step, tolerance)
    return _trajectory(peer, inputs), best_seconds(partial(_loop, peer, inputs), repeats) if repeats else 0.0


def compare(
    label: str,
    model: Case,
    steps: int,
    lane_counts: tuple[int, ...] = (1, 64),
    kinds: tuple[type, ...] = (*CO_SIMULATION, *MODEL_EXCHANGE),
    referee: tuple[type, float] = (FmpyModelExchange, 1e-11),
) -> list[tuple[str, str]]:
    inputs = model.random_inputs(steps)
    with Worker() as worker:
        reference, _ = worker.call(_run_peer, referee[0], model, inputs, referee[1], 0)

    def error(trajectory: np.ndarray) -> float:
        return float(np.max(np.abs(trajectory - reference) / np.ptp(reference, axis=0)))

    peers = []
    for kind in kinds:
        with Worker() as worker:
            for tolerance in (1e-6, 1e-7, 1e-8):
                trajectory, seconds = worker.call(_run_peer, kind, model, inputs, tolerance, 3)
                if error(trajectory) < WRONG:
                    peers.append((seconds / steps, error(trajectory), kind.label))
                    break
    peer_seconds, peer_error, peer_label = min(peers)
    rows = [(f"{label}: {peer_label}", f"{peer_seconds * 1e6:.0f} µs a step, error {peer_error:.0e}")]

    load = partial(cosim.load, model.fmu, step=model.step, inputs=model.inputs, outputs=model.outputs)
    for tolerance in DEFAULT_TOLERANCE * 0.5 ** np.arange(20):
        with load(tolerance=tolerance) as plant:
            if (own_error := error(_trajectory(plant, inputs))) <= peer_error:
                break
    for lanes in lane_counts:
        with load(lanes, tolerance=tolerance) as plant:
            seconds = best_seconds(partial(_loop, plant, model.random_inputs(steps, lanes))) / steps / lanes
        figure = (
            f"{seconds * 1e6:.1f} µs, {peer_seconds / seconds:.1f}×, error {own_error:.0e} at tolerance {tolerance:.1e}"
        )
        rows.append((f"{label}: cosim.load, {lanes} lane{'s' * (lanes > 1)}", figure))
    return rows


def measure() -> list[tuple[str, str]]:
    return [
        *compare("5 zones", case("Zones", 1800), 1000, (1, 64, 640)),
        *compare("50 zones", case("Zones", 1800, count=50), 200),
        *compare("Stiff radiator", case("Stiff", 900), 200),
        *compare("Stiff ducts", case("Ducts", 900), 200),
        *compare("Many events", case("Switching", 900), 40),
        # Of the peers, only this one heeds time events.
        *compare("Library-like", case("Building", 900, "Hydronic"), 192, (1, 64), *_PYFMI_ALONE),
    ]
