"""A PID's gains, in the two forms that controllers take them."""

import math
from typing import NamedTuple


class Gains(NamedTuple):
    """The parallel form: kp e + ki ∫e dt + kd de/dt, with time in seconds."""

    kp: float
    ki: float
    kd: float = 0.0

    def standard(self) -> dict[str, float]:
        """The same law as gain × (e + ∫e dt / integral_time + derivative_time × de/dt)."""
        return {
            "gain": self.kp,
            "integral_time": self.kp / self.ki if self.ki else math.inf,
            "derivative_time": abs(self.kd / self.kp),
        }
