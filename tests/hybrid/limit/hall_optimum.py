"""The best that any controller can expect on the `low` hall without seeing the future, by dynamic programming."""

import numpy as np
from scipy.interpolate import CubicSpline

STEP, PERIODS = 1800, 48
CAPACITY, ENVELOPE, AIR = 1.2 * 1005 * 6250, 800, 1005 * 2.5  # J/K; W/K; W/K at full flow
FULL_FAN = 1.675 * 2.5**2 * STEP / 3600  # kWh in a step
# The zones are alike for their size, so one temperature stands for all. Both grids are finest at the band's edge.
COARSE, FINE = (20.00001 + 2 * np.linspace(0, 1, count) ** 2 for count in (31, 200))


def reached(temperature, ambient, airflow):
    conductance = ENVELOPE + AIR * airflow
    steady = (ENVELOPE * ambient + AIR * airflow * 30) / conductance
    return steady + (temperature - steady) * np.exp(-conductance * STEP / CAPACITY)


def airflow_for(target, temperature, ambient):
    airflow = 0.2
    for _ in range(4):
        now = reached(temperature, ambient, airflow)
        slope = (reached(temperature, ambient, airflow + 1e-5) - now) / 1e-5
        airflow = np.maximum(airflow + (target - now) / slope, 0)
    return airflow


class Process:
    """A `random_days` signal on a grid."""

    def __init__(self, env, name, points):
        self.tables = env.assembly.network.nodes[name].component.tables
        self.grid = np.linspace(self.tables["lowest"].min(), self.tables["highest"].max(), points)

    def chances(self, values, period):
        """Of each grid point in `period`, after each of `values`."""
        lowest, highest, changes = (self.tables[name][..., period] for name in ("lowest", "highest", "changes"))
        following = np.clip(np.reshape(values, (-1, 1, 1)) + changes[:, None], lowest, highest)
        return np.maximum(1 - np.abs(following - self.grid) / (self.grid[1] - self.grid[0]), 0).mean(axis=1)


class Optimum:
    """Knows the hall's equations and the odds of every change of weather and price, but not the draws."""

    def __init__(self, env):
        self.ambient, self.price = Process(env, "ambient", 31), Process(env, "price", 80)
        airflows = airflow_for(COARSE[:, None], COARSE[:, None, None], self.ambient.grid)
        costs = FULL_FAN * airflows[..., None] ** 2 * self.price.grid
        self.to_come = np.zeros((PERIODS, *costs.shape[1:]))  # by period, temperature, ambient and price
        for step in reversed(range(2 * PERIODS)):  # the hall forgets within hours
            coming = (step + 1) % PERIODS
            ambient, price = (process.chances(process.grid, coming) for process in (self.ambient, self.price))
            self.to_come[step % PERIODS] = (costs + ambient @ self.to_come[coming] @ price.T).min(axis=1)

    def start(self, env):
        self.env = env

    def act(self, observations):
        names, actions = ("zone_temperature", "ambient", "price"), []
        signals = (self.env.signal(name)[:, 0] for name in names)
        for time, temperature, ambient, price in zip(self.env.system.times, *signals, strict=True):
            coming = (round(time / STEP) + 1) % PERIODS
            later = (
                self.to_come[coming] @ self.price.chances(price, coming)[0] @ self.ambient.chances(ambient, coming)[0]
            )
            airflows = airflow_for(FINE, temperature, ambient)
            actions.append(airflows[np.argmin(FULL_FAN * airflows**2 * price + CubicSpline(COARSE, later)(FINE))])
        return np.tile(np.array(actions)[:, None], 5)
