"""`exp`, `log`, `pow`, `sin` and `cos` from plain arithmetic, which gives a vector and one lane the same bits."""

import math
from collections.abc import Sequence

import numpy as np

from cosim.equations.graph import Value, apply, maximum, minimum, select, shared

# Each in parts whose first has so few digits that its multiples are exact.
_LN2 = (0.693145751953125, 1.4286068203094173e-06)
_PI = (3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16)
_SHIFT = 100  # brings the largest and the least doubles within the normal exponents


def _multiply_add(first: Value, second: Value, third: Value) -> Value:
    return shared("fma", (first, second, third))


def _polynomial(argument: Value, coefficients: Sequence[Value]) -> Value:
    """By Estrin's scheme, whose products need not wait for each other."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        coefficients = [
            *(_multiply_add(high, argument, low) for low, high in pairs),
            *coefficients[len(coefficients) // 2 * 2 :],
        ]
        argument = argument * argument
    return coefficients[0]


def _reduced(value: Value, count: Value, parts: Sequence[float]) -> Value:
    for part in parts:
        value = _multiply_add(count, -part, value)
    return value


def _two_to(power: Value) -> Value:
    return shared("two_to", (power,))


def exp(value: Value) -> Value:
    value = select(apply("lt", value, -750), -750.0, select(apply("lt", 710, value), 710.0, value))
    count = apply("floor", _multiply_add(value, 1 / math.log(2), 0.5))
    series = _polynomial(_reduced(value, count, _LN2), [1 / math.factorial(order) for order in range(14)])
    half = apply("floor", 0.5 * count)
    return shared("mul", (series * _two_to(half), _two_to(count - half)))


def log(value: Value) -> Value:
    is_small = apply("lt", value, 1)
    shifted = value * select(is_small, 2.0**_SHIFT, 2.0**-_SHIFT)
    power = shared("exponent", (math.sqrt(2) * shifted,))
    near_one = shifted * _two_to(-power)
    ratio = (near_one - 1) / (near_one + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / order for order in range(1, 23, 2)])
    usual = _multiply_add(power + select(is_small, -_SHIFT, _SHIFT), math.log(2), series)
    at_edge = select(apply("eq", value, 0), -np.inf, select(apply("lt", 0, value), value, np.nan))
    return select(apply("and", apply("lt", 0, value), apply("lt", value, np.inf)), usual, at_edge)


def _is_odd(whole: Value) -> Value:
    return apply("lt", apply("floor", 0.5 * whole), 0.5 * whole)


def power(base: Value, exponent: Value) -> Value:
    size = exp(exponent * log(abs(base)))
    of_negative = select(apply("eq", apply("floor", exponent), exponent), select(_is_odd(exponent), -1.0, 1.0), np.nan)
    return select(apply("eq", exponent, 0), 1.0, size * select(apply("lt", base, 0), of_negative, 1.0))


def _sine_near(value: Value, half_turns: Value, is_turned: Value) -> Value:
    angle = _reduced(value, half_turns, _PI)
    series = angle * _polynomial(angle * angle, [(-1) ** order / math.factorial(2 * order + 1) for order in range(11)])
    within = select(apply("lt", 1, abs(series)), maximum(minimum(series, 1.0), -1.0), series)
    return within * select(is_turned, -1.0, 1.0)


def sin(value: Value) -> Value:
    count = apply("floor", _multiply_add(value, 1 / math.pi, 0.5))
    return _sine_near(value, count, _is_odd(count))


def cos(value: Value) -> Value:
    count = apply("floor", value * (1 / math.pi))
    return _sine_near(value, count + 0.5, apply("not", _is_odd(count)))


ELEMENTARY = {"exp": exp, "log": log, "pow": power, "sin": sin, "cos": cos}
