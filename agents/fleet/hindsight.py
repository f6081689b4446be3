"""Each home's own best: the month replayed until every plan fits the weather that really came."""

from typing import Any

import numpy as np

from agents.fleet.agent import FleetAgent
from agents.fleet.household import PERIOD
from agents.fleet.local import hindsight_efforts
from agents.fleet.records import TRANSIT
from cosim.durations import DAY

REPLAYS = 3
ENERGY, DISCOMFORT = "ener_tot", "tdis_tot"


class Hindsight:
    """Starts from the plans of thermostats that learn alone. `env` has homes as lanes, which begin at `starts`."""

    def __init__(self, env: Any, starts: np.ndarray) -> None:
        self._env, self._starts, time = env, starts, env.scenario.time
        self._steps = round(PERIOD / time.step)
        observations, _ = env.reset(seed=0, options={"start": starts})
        self._agent = agent = FleetAgent(env, 0, "local")
        efforts = []
        for step in range(time.steps):
            observations, *_ = env.step(agent.act(observations))
            if step % self._steps == 0:
                efforts.append(agent.efforts)
        self.efforts = np.array(efforts)  # (periods, operations, lanes)

    def best(self) -> np.ndarray:
        for replay in range(REPLAYS):
            _, better = self.replay(self.efforts)
            # A plan changes what the next period starts from, so the later corrections are damped.
            self.efforts += (better - self.efforts) * (0.7 if replay else 1.0)
        return self.replay(self.efforts)[0]

    def replay(self, efforts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The energy and discomfort, as (days, lanes, 2), and the efforts that the outcome suggests."""
        env, thermostats = self._env, self._agent.thermostats
        env.reset(seed=0, options={"start": self._starts})
        terms, better = [], []
        for plan in efforts:
            before, actions = thermostats.totals(), thermostats.actions(plan)
            rates = self._agent.ecus.rates(thermostats.forecast("outdoor_ahead")[TRANSIT])
            terms.append(sum(env.step(actions)[4]["terms"] for _ in range(self._steps)))
            better.append(hindsight_efforts(thermostats.totals() - before, thermostats.read("earliness"), rates))
        measures = np.array(terms)[..., [env.term_names.index(name) for name in (ENERGY, DISCOMFORT)]]
        days = measures.reshape(-1, round(DAY / PERIOD), *measures.shape[1:]).sum(axis=1)
        return days[round(env.scenario.time.warmup / DAY) :], np.array(better)
