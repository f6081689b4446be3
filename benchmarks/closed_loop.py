"""The valve's PI loop, 1,800 s at 0.1 s: compiled into the master, and as Python around the same FMU on each peer."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

import cosim
from benchmarks.peers import CO_SIMULATION, Peer
from cosim.models import resolve_model

STEP, STEPS, REPEATS = 0.1, 18_000, 3
KP, KI = 0.05, 0.001
SETPOINTS = (22.0, 26.0, 20.0)  # degC, for ten minutes each
SENSOR = "measured_air_outlet_temperature"


def _changes(tolerance: float | None) -> dict[str, object]:
    spans = [{"from": f"00:{10 * number:02}", "value": value} for number, value in enumerate(SETPOINTS)]
    pid = {"kind": "pid", "measurement": SENSOR, "setpoint": "setpoint", "kp": KP, "ki": KI}
    return {
        "time": {"step": STEP, "episode": STEP * STEPS, "test": [[0, STEP * STEPS]]},
        "plants.valve.tolerance": tolerance,
        "plants.valve.inputs.pressure_disturbance": 0,
        "plants.valve.inputs.flow_noise": 0,
        "components": {"setpoint": {"kind": "schedule", "spans": spans}},
        "controllers.pi.components.valve_command": pid,
        "task.observations": [SENSOR],
        "measures": {},
        "reward": {},
        "report": {},
    }


def _fastest(episode: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """The least CPU time of an episode, its reset included, and the sensor's readings."""
    seconds = []
    for _ in range(REPEATS):
        began = time.process_time()
        readings = episode()
        seconds.append(time.process_time() - began)
    return min(seconds), readings


def _ours(fidelity: str, tolerance: float | None = None) -> tuple[float, np.ndarray]:
    env = cosim.make_lanes("valve", 1, fidelity=fidelity, controller="pi", split="test", changes=_changes(tolerance))

    def episode() -> np.ndarray:
        env.reset(options={"start": 0})
        return env.system.run(STEPS)[:, 0, 0]

    with closing(env):
        return _fastest(episode)


def _python_loop(peer: Peer) -> np.ndarray:
    """The law of the `pid` component, anti-windup included."""
    reading, integral, readings, command = peer.reset()[0], 0.0, np.empty(STEPS), np.zeros(1)
    for step, setpoint in enumerate(np.repeat(SETPOINTS, STEPS // len(SETPOINTS)).tolist()):
        error = setpoint - float(reading)
        direct = KP * error
        integral = min(max(integral + KI * error * STEP, min(integral, -direct)), max(integral, 1 - direct))
        command[0] = min(max(direct + integral, 0.0), 1.0)
        readings[step] = reading = peer.step(command)[0]
    return readings


def measure() -> list[tuple[str, str]]:
    figures = []
    for fidelity in ("high", "low"):
        fmu = resolve_model("valve", fidelity=fidelity).path
        _, reference = _ours(fidelity, tolerance=1e-11)
        results = {"building-cosim": _ours(fidelity)}
        for kind in CO_SIMULATION:
            results[kind.label] = _fastest(partial(_python_loop, kind(fmu, ["valve_command"], [SENSOR], STEP)))
        for label, (seconds, readings) in results.items():
            error = np.abs(readings - reference).max()
            figures.append((f"Valve loop, {fidelity}: {label}", f"{seconds * 1e3:.1f} ms, within {error:.1e} K"))
        ours, *peers = (seconds for seconds, _ in results.values())
        figures.append((f"Valve loop, {fidelity}: against the faster peer", f"{min(peers) / ours:.1f}×"))
    return figures
