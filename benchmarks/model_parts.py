"""Pieces of Modelica with drawn shapes and figures, each with what it must give, worked out without our solvers.

A piece reads the input `u`, from 0 to 1, and the time since `start`. `@` in its names is replaced by a number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm

Random = np.random.Generator
ZERO = "(start = 0, fixed = true)"


@dataclass(frozen=True)
class Part:
    declarations: str  # besides the output `y@`
    equations: str
    truth: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the times, 0 first, and the inputs between them
    output: str = f"Real y@{ZERO}"


def _duration(random: Random, shortest: float, longest: float) -> float:
    """Often a round one, which falls on the ends of steps."""
    seconds = math.exp(random.uniform(math.log(shortest), math.log(longest)))
    rounded = 300.0 * round(seconds / 300)
    return rounded if random.random() < 0.4 and shortest <= rounded <= longest else round(seconds, 3)


def _lag(times: np.ndarray, inputs: np.ndarray, constant: float, at: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.maximum(at[:, None] - times[:-1], 0) / constant) @ np.diff(inputs, prepend=0)


def _area(times: np.ndarray, inputs: np.ndarray, at: np.ndarray) -> np.ndarray:
    return np.maximum(at[:, None] - times[:-1], 0) @ np.diff(inputs, prepend=0)


def window(random: Random) -> Part:
    on, length = _duration(random, 100, 7000), _duration(random, 0.5, 2000)
    clock = random.choice(["time - start", "clock@"])
    after, before = f"{clock} {random.choice(['>', '>='])} {on}", f"{clock} {random.choice(['<', '<='])} {on + length}"
    rate = random.choice(
        [
            f"if {after} and {before} then 1 else 0",
            f"if not ({after}) or not ({before}) then 0 else 1",
            f"if gate@ > 0 and {before} then 1 else 0",
        ]
    )
    return Part(
        f"Real clock@ = time - start, gate@ = if {after} then 1 else 0;",
        f"der(y@) = ({rate}) / {length};",
        lambda times, _: np.clip((times - on) / length, 0, 1),
    )


def daily_window(random: Random) -> Part:
    period = _duration(random, 200, 5000)
    on, off = np.sort(random.uniform(0.02, 0.98, 2) * period).round(2)
    return Part(
        "Real phase@;",
        f"phase@ = mod(time - start, {period}); der(y@) = if phase@ >= {on} and phase@ < {off} then 1e-3 else 0;",
        lambda times, _: (times // period * (off - on) + np.clip(times % period - on, 0, off - on)) / 1000,
    )


def band(random: Random) -> Part:
    low, width = _duration(random, 50, 3000), _duration(random, 1, 1000)

    def truth(times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        levels = _area(times, inputs + 0.1, times)
        return np.interp(np.clip(levels, low, low + width), levels, times) - np.interp(low, levels, times)

    return Part(
        f"Real level@{ZERO}, root@ = sqrt(level@ + 1);",
        "der(level@) = u + 0.1; der(y@) = if "
        + random.choice([f"level@ > {low}", f"root@ > {math.sqrt(low + 1)}"])
        + f" and level@ < {low + width} then 1 else 0;",
        truth,
    )


def clamp(random: Random) -> Part:
    """A signal that comes to rest at exactly zero is no longer above it."""
    end = _duration(random, 100, 7000)
    return Part(
        f"Real left@ = noEvent(max(0, 1 - (time - start) / {end}));",
        f"der(y@) = if left@ > 0 then 1 / {end} else 0;",
        lambda times, _: np.minimum(times / end, 1),
    )


def hysteresis(random: Random) -> Part:
    constant, gap = _duration(random, 300, 20000), round(random.uniform(0.2, 2), 2)

    def truth(times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        room, heating, hours = 20 + gap / 2, False, [0.0]
        for left, outdoor in zip(np.diff(times), 10 * inputs, strict=True):
            hours.append(hours[-1])
            while left > 0:
                goal, edge = outdoor + 30 * heating, 20 + gap * heating
                to_edge = constant * math.log((room - goal) / (edge - goal))
                spent = min(left, to_edge)
                room, left = goal + (room - goal) * math.exp(-spent / constant), left - spent
                hours[-1] += heating * spent / 3600
                heating ^= spent == to_edge
        return np.array(hours)

    switch = random.choice(
        [
            f"when {{room@ < 20, room@ > {20 + gap}}} then on@ = room@ < 20; end when;",
            f"on@ = room@ < 20 or pre(on@) and room@ <= {20 + gap};",
        ]
    )
    return Part(
        f"Real room@(start = {20 + gap / 2}, fixed = true); Boolean on@(start = false, fixed = true);",
        f"{switch} {constant} * der(room@) = 10 * u + (if on@ then 30 else 0) - room@;"
        "der(y@) = if on@ then 1 / 3600 else 0;",
        truth,
    )


def delayed_input(random: Random) -> Part:
    delays = [_duration(random, 1, 3000) for _ in range(random.integers(1, 3))]
    inner = f"delay(u, {delays[1]})" if delays[1:] else "u"
    return Part(
        f"Real passed@ = {inner};",
        f"der(y@) = delay(passed@, {delays[0]}) / 1000;",
        lambda times, inputs: (_area(times, inputs - inputs[0], times - sum(delays)) + inputs[0] * times) / 1000,
    )


def delayed_lag(random: Random) -> Part:
    delay, constant = _duration(random, 1, 3000), _duration(random, 5, 3000)
    return Part(
        f"Real lag@{ZERO};",
        f"{constant} * der(lag@) = u - lag@; y@ = delay(lag@, {delay});",
        lambda times, inputs: _lag(times, inputs, constant, times - delay),
        "Real y@",
    )


def samples(random: Random) -> Part:
    """The sum of a lag's values at each tick."""
    period, constant, clocked = _duration(random, 20, 3000), _duration(random, 5, 3000), random.random() < 0.4
    first = 0.0 if clocked else _duration(random, 1, 2000)

    def truth(times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        ticks = first + period * np.arange(times[-1] // period + 1)
        return (ticks <= times[:, None] + 1e-6) @ _lag(times, inputs, constant, ticks)

    summing = f"when sample(start + {first}, {period}) then sum@ = pre(sum@) + lag@; end when; y@ = sum@;"
    ticking = f"when Clock({period}) then sum@ = previous(sum@) + sample(lag@); end when; y@ = hold(sum@);"
    return Part(
        f"Real lag@{ZERO}; " + ("Real sum@(start = 0);" if clocked else f"discrete Real sum@{ZERO};"),
        f"{constant} * der(lag@) = u - lag@; {ticking if clocked else summing}",
        truth,
        "Real y@",
    )


def pulse(random: Random) -> Part:
    """With no event, and as short as the default step promises to see."""
    width = _duration(random, 600, 3000)
    on = _duration(random, 100, 7000)
    share = f"(time - start - {on}) / {width}"

    def truth(times: np.ndarray, _: np.ndarray) -> np.ndarray:
        shares = np.clip((times - on) / width, 0, 1)
        return shares - np.sin(math.tau * shares) / math.tau

    return Part(
        "",
        f"der(y@) = noEvent(if abs({share} - 0.5) < 0.5 then 1 - cos({math.tau} * {share}) else 0) / {width};",
        truth,
    )


def loop(random: Random) -> Part:
    """A nonlinear equation through a function that refuses temperatures outside a narrow range."""
    constant, bend = _duration(random, 0.01, 3000), round(random.uniform(0.1, 30), 2)

    def root(rise: float) -> float:
        half, third = rise / bend / 2, 1 / bend / 3
        return float(np.cbrt(half + math.hypot(half, third**1.5)) + np.cbrt(half - math.hypot(half, third**1.5)))

    def truth(times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        rises = [0.0]
        for length, value in zip(np.diff(times), inputs, strict=True):
            slope = lambda _, rise: [(40 * value - rise[0] - 5 * root(rise[0])) / constant]  # noqa: B023, E731
            rises.append(solve_ivp(slope, (0, length), rises[-1:], "LSODA", rtol=1e-10, atol=1e-10).y[0, -1])
        return 300 + np.array(rises)

    return Part(
        f"""function cubic@ input Real T, z; output Real rise; algorithm assert(T > 295 and T < 345, "Out of range");
          rise := z + {bend} * z ^ 3 - (T - 300); annotation(Inline = false); end cubic@; Real z@(start = 0.1);""",
        f"0 = cubic@(y@, z@); {constant} * der(y@) = 300 + 40 * u - y@ - 5 * z@;",
        truth,
        "Real y@(start = 300, fixed = true)",
    )


def chain(random: Random) -> Part:
    """Cells that conduct to their neighbours, with capacities over seven decades."""
    count = int(random.choice([2, 5, 20, 60]))
    capacities, read = 10 ** random.uniform(-3, 4, count).round(2), random.integers(min(count, 4))
    matrix = np.zeros((count + 1, count + 1))
    matrix[1:] = (
        np.eye(count, count + 1) - 2 * np.eye(count, count + 1, 1) + np.eye(count, count + 1, 2)
    ) / capacities[:, None]

    def truth(times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        states, passing, seen = np.zeros(count + 1), expm(matrix * times[1]), [0.0]
        for states[0] in inputs:
            states[:] = passing @ states
            seen.append(states[1 + read])
        return np.array(seen)

    return Part(
        f"Real cell@[{count}](each start = 0, each fixed = true);",
        f"{{{', '.join(map(str, capacities))}}} .* der(cell@) = cat(1, {{u}}, cell@[1:{count - 1}]) - 2 * cell@"
        f" + cat(1, cell@[2:{count}], {{0}}); y@ = cell@[{1 + read}];",
        truth,
        "Real y@",
    )


PARTS = (window, daily_window, band, clamp, hysteresis, delayed_input, delayed_lag, samples, pulse, loop, chain)
