"""The agent: at each step it retrains its critic, then holds, raises or lowers the set point."""

import hashlib
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from agents.setpoint.buildings import building_log, plant_of
from agents.setpoint.critic import SEGMENTS, Critic
from agents.setpoint.donors import Donor, lessons_of, resized, train_donor
from agents.setpoint.experience import LOW_LOAD, Efficiency, load_change
from agents.setpoint.similarity import compare, features_of
from cosim.errors import InputError, within
from cosim.kinds import locate
from cosim.learned.logs import read_log
from cosim.learned.transitions import signals_of
from cosim.scenario.schema import Reading

ACTIONS = {"hold": 0, "raise": 1, "lower": -1}  # a tie goes to the first
REWARD_SCALE = 10.0
_BATCH = 32
_COLD_START, _WARM_START = (0.01, 0.1), (0.001, 0.0)  # learning rate and exploration, from chiller-transfer-search
_TOLERATED_UNMET = 0.01  # of the load; beyond it the set point goes down, whatever the critic says

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Transfer = Literal["matched", "core", "shuffled"]

_donors: dict[str, Donor] = {}  # by content, since a run's jobs share them


class SetpointAgent:
    """Learns while it acts, in each lane by itself, so it needs no stages.

    `donor` is a CSV log, or one of the plant's parameter sets, whose log is then simulated.
    """

    def __init__(
        self,
        env: Any,
        seed: int,
        donor: str | None = None,
        transfer: Transfer = "matched",
        size_ratio: Positive | None = None,
        reading: Reading | None = None,
        guarded: bool = True,
        start: FiniteFloat = 7.3,
        step: Positive = 1.0,
        low: FiniteFloat = 4.5,
        high: FiniteFloat = 10.0,
        load: str | None = None,
        power: str | None = None,
        unmet: str = "unmet_load",
        hidden: Annotated[int, Field(ge=1, le=1024)] = 32,
        learning_rate: Share | None = None,
        exploration: Share | None = None,
        move_unit: Positive = 0.1,
    ) -> None:
        if len(env.action_names) != 1 or not env.observation_names:
            raise InputError("This agent moves one set point by its sensors. List one action, and some observations.")
        limits = float(env.single_action_space.low[0]), float(env.single_action_space.high[0])
        self.limits = (max(low, limits[0]), min(high, limits[1])) if guarded else limits
        if not self.limits[0] <= start <= self.limits[1]:
            raise InputError(f"start = {start:g} lies outside the limits, {self.limits[0]:g} to {self.limits[1]:g}.")
        self.efficiency = (
            Efficiency(load or "cooling_load", power or "electric_power", unmet)
            if guarded
            else Efficiency(load or "evaporator_heat_flow", power or "chiller_power", None)
        )
        self.first_setpoint, self.moves = start, step * np.array([*ACTIONS.values()])
        self.hidden, self.move_unit, self.transfer, self._seed = hidden, move_unit, transfer, seed
        usual_rate, usual_exploration = _COLD_START if donor is None or transfer == "core" else _WARM_START
        self.learning_rate = usual_rate if learning_rate is None else learning_rate
        self.exploration = usual_exploration if exploration is None else exploration
        self.donor, self._figures = None, dict[str, float]()
        if donor is not None:
            with within(f"donor {donor}"):
                self.donor = self._donor(env, donor, size_ratio, reading or Reading())
        self.start(env)

    def _donor(self, env: Any, name: str, size_ratio: float | None, reading: Reading) -> Donor:
        scenario, setpoint, meters = env.scenario, env.action_names[0], self.efficiency.signals
        plant, path = plant_of(scenario), locate(name, scenario.folders)
        if path.suffix or path.is_file():
            log = read_log(path, signals_of(env.assembly.network.nodes[plant].component), reading)
        else:
            log = building_log(scenario, name, meters)
            if target := scenario.plants[plant].parameter_set:
                features = (features_of(building_log(scenario, building, ())) for building in (target, name))
                self._figures["similarity"] = compare(*features).score
        is_core = self.transfer == "core"
        sensors = [name for name in log.names if name not in (setpoint, *meters)] if is_core else env.observation_names
        lessons = lessons_of(log, sensors, setpoint, self.efficiency, scenario.time.step)
        if not is_core:
            lessons = resized(lessons, [signal.port.unit for signal in env.assembly.observations], size_ratio)
        if not lessons.sensors.any():
            raise InputError(f"it shares no sensor with this building. Name its columns {', '.join(sensors[:4])}, ...")
        settings = self.hidden, self.move_unit, self._seed
        key = hashlib.sha256(np.column_stack(list(vars(lessons).values())).tobytes()).hexdigest() + repr(settings)
        if key not in _donors:
            _donors[key] = train_donor(lessons, *settings)
        return _donors[key]

    def start(self, env: Any) -> None:
        """Forgets all but the donor."""
        storage, sensors = env.system.storage, len(env.observation_names)
        for name in self.efficiency.signals:
            if env.signal(name).shape[1] > 1:
                raise InputError(f"'{name}' is an array. Name one of its elements, or a sum of them.")
        signals = [env.assembly.network.find(name)[0] for name in self.efficiency.signals]
        self._values, self._columns = storage.values, storage.columns_of(signals)
        streams = np.random.SeedSequence(self._seed).spawn(env.num_envs)
        self.lanes = [_Learner(self, sensors, np.random.default_rng(stream)) for stream in streams]

    def act(self, observations: np.ndarray) -> np.ndarray:
        load, *others = self._values[:, self._columns].T
        is_short = sum(others[1:]) > _TOLERATED_UNMET * load
        readings = zip(self.lanes, observations, load, self.efficiency.cop(load, *others), is_short, strict=True)
        return np.array([[lane.act(*reading)] for lane, *reading in readings])

    def summary(self) -> dict[str, float]:
        return self._figures

    def tables(self) -> dict[str, pd.DataFrame]:
        rows = [
            (episode, step, *row) for episode, lane in enumerate(self.lanes) for step, row in enumerate(lane.choices)
        ]
        columns = ["episode", "step", "action", "setpoint", "predicted_reward", "predicted_change"]
        return {"choices": pd.DataFrame(rows, columns=columns)}


class _Learner:
    """One building's critic and history. The actor is the critic's choice among the three moves."""

    def __init__(self, agent: SetpointAgent, sensors: int, random: np.random.Generator) -> None:
        self._agent, self._random, self._setpoint = agent, random, agent.first_setpoint
        self.critic = Critic(sensors + 2, agent.hidden, random)
        self.choices: list[tuple[str, float, float, float]] = []
        # A row holds the sensors, the change in load, the move and the change in COP.
        self._rows, self._row_count = np.zeros((256, sensors + 3), np.float32), 0
        self._last: tuple[np.ndarray, float, float] | None = None
        self._mean_load, (self._mean, self._squares) = 0.0, np.zeros((2, sensors))
        self._centre, self._spread = np.zeros(sensors + 2, np.float32), np.ones(sensors + 2, np.float32)
        self._spread[-1], self._own = agent.move_unit, np.arange(sensors)
        if agent.donor:
            self._take_over(agent.donor, agent.transfer)

    def _take_over(self, donor: Donor, transfer: Transfer) -> None:
        if transfer == "core":
            for index in SEGMENTS["core"]:
                self.critic.layers[index][:] = donor.critic.layers[index]
            return
        self.critic.weights[:] = donor.critic.weights
        self._centre[:-2], self._spread[:-2], self._own = donor.mean, donor.deviation, np.flatnonzero(~donor.known)
        for layer in self.critic.layers if transfer == "shuffled" else ():
            self._random.shuffle(layer.reshape(-1))

    def act(self, sensors: np.ndarray, load: float, cop: float, is_short: bool) -> float:
        agent = self._agent
        self._rescale(sensors, load)
        is_loaded = load > LOW_LOAD * self._mean_load
        if self._last and is_loaded:
            self._remember(*self._last, load, cop)
        if self._row_count:
            rows = self._rows[self._random.integers(self._row_count, size=_BATCH)]
            self.critic.update((rows[:, :-1] - self._centre) / self._spread, rows[:, -1], agent.learning_rate)
        # A plant that has only just started shows no COP to speak of.
        if not (is_loaded and self.choices):
            self._last = None
            self.choices.append(("hold", self._setpoint, 0.0, 0.0))
            return self._setpoint
        setpoints = np.minimum(np.maximum(self._setpoint + agent.moves, agent.limits[0]), agent.limits[1])
        options = np.zeros((len(setpoints), len(self._centre)), np.float32)
        options[:, :-2], options[:, -1] = sensors, setpoints - self._setpoint
        rewards = REWARD_SCALE * self.critic.predict((options - self._centre) / self._spread)
        explores = self._random.random() < agent.exploration
        choice = self._random.integers(len(rewards)) if explores else rewards.argmax()
        choice = agent.moves.argmin() if is_short else choice
        choice *= setpoints[choice] != self._setpoint
        self._last, self._setpoint = (options[choice], load, cop), float(setpoints[choice])
        self.choices.append(([*ACTIONS][choice], self._setpoint, rewards[choice] - rewards[0], rewards[choice]))
        return self._setpoint

    def _rescale(self, sensors: np.ndarray, load: float) -> None:
        """A new building has no history, so sensors that no donor knows are scaled by what has been seen so far."""
        count, gap = len(self.choices) + 1, sensors - self._mean
        self._mean_load += (load - self._mean_load) / count
        self._mean += gap / count
        self._squares += gap * (sensors - self._mean)
        deviation = np.sqrt(self._squares / count) + 1e-4 * np.abs(self._mean) + 1e-9
        self._centre[self._own], self._spread[self._own] = self._mean[self._own], deviation[self._own]

    def _remember(self, features: np.ndarray, load_before: float, cop_before: float, load: float, cop: float) -> None:
        if self._row_count == len(self._rows):
            self._rows = np.vstack([self._rows, self._rows])
        row = self._rows[self._row_count]
        row[:-1], row[-3], row[-1] = features, load_change(load_before, load), cop - cop_before
        self._row_count += 1
