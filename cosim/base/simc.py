"""Skogestad's SIMC rule for a PI controller (Journal of Process Control 13, 2003)."""


def simc(slope: float, time_constant: float, horizon: float) -> tuple[float, float]:
    """kp and ki. `slope` is the step response's first; `horizon` is the delay plus the wanted time constant."""
    kp = 1 / (slope * horizon)
    return kp, kp / min(time_constant, 4 * horizon)
