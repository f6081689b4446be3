"""Each home's own best: its days from joining on, replayed until every plan fits the weather that really came."""

import numpy as np

from agents.fleet.home.agent import FleetAgent
from agents.fleet.home.household import PERIOD
from agents.fleet.home.local import hindsight_lifts
from agents.fleet.model.lifts import effort_for
from cosim.base.durations import DAY
from cosim.environment.protocols import Lanes

REPLAYS = 3
ENERGY, DISCOMFORT = "ener_tot", "tdis_tot"


class Hindsight:
    """Starts from the plans of thermostats that learn alone. `env` has homes as lanes, which begin at `starts`.

    Until it joins, a home keeps the `fixed` plans, so that its best starts with the heat that those left in the fabric.
    """

    def __init__(self, env: Lanes, starts: np.ndarray, fixed: tuple[float, float]) -> None:
        self._env, self._starts, time = env, starts, env.scenario.time
        self._steps = round(PERIOD / time.step)
        observations, _ = env.reset(seed=0, options={"start": starts})
        agent = FleetAgent(env, 0, "local", fixed)
        self._thermostats, periods = agent.thermostats, []
        for step in range(time.steps):
            actions = agent.act(observations)
            if step % self._steps == 0:
                periods.append((agent.efforts, agent.requests, agent.installed))
            observations, *_ = env.step(actions)
        # Efforts and requests are (periods, operations, lanes).
        self.efforts, self._requests, self._installed = map(np.array, zip(*periods, strict=True))

    def best(self) -> np.ndarray:
        for replay in range(REPLAYS):
            _, better = self.replay(self.efforts)
            # A plan changes what the next period starts from, so the later corrections are damped.
            self.efforts += self._installed[:, None] * (better - self.efforts) * (0.7 if replay else 1.0)
        return self.replay(self.efforts)[0]

    def replay(self, efforts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The energy and discomfort, as (days, lanes, 2), and the efforts that the outcome suggests."""
        env, thermostats = self._env, self._thermostats
        env.reset(seed=0, options={"start": self._starts})
        terms, lifts = [], []
        for plan, requests in zip(efforts, self._requests, strict=True):
            before, actions = thermostats.totals(), thermostats.actions(plan)
            terms.append(sum(env.step(actions)[4]["terms"] for _ in range(self._steps)))
            lifts.append(hindsight_lifts(thermostats.totals() - before, requests))
        measures = np.array(terms)[..., [env.term_names.index(name) for name in (ENERGY, DISCOMFORT)]]
        days = measures.reshape(-1, round(DAY / PERIOD), *measures.shape[1:]).sum(axis=1)
        return days[round(env.scenario.time.warmup / DAY) :], effort_for(np.array(lifts), self._requests)
