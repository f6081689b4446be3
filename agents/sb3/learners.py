"""Stable-Baselines3's algorithms as agents, with settings that suit many lanes and small networks."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import stable_baselines3 as sb3
import torch
from pydantic import PositiveInt
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecNormalize

from agents.policy import OBSERVATION_LIMIT, Head, Policy, load_policy
from agents.sb3 import settings as honoured
from agents.sb3 import updates
from agents.sb3.checkpoint import freeze, restore_state, state_of, weights_of
from agents.sb3.networks import ACTIVATIONS
from agents.sb3.rehearsal import Rehearsal, Rehearser
from agents.sb3.replay import MultiStepReplay, Replay
from agents.sb3.vec_env import LaneVecEnv
from agents.transfer import Carry, transfer
from cosim.base.errors import InputError
from cosim.base.kinds import prepare
from cosim.environment.protocols import (
    Agent,
    Checkpointing,
    Inheriting,
    Lanes,
    Learning,
    Logging,
    Saving,
    State,
    Summarising,
)

SETTLED = 1e15  # so many samples that no more move a running mean
# From what SB3 logs for A2C, DQN and recurrent PPO, to our names and signs.
_LOGGED = {"loss": ("value_loss", 1), "value_loss": ("value_loss", 1), "policy_loss": ("policy_loss", 1)}
_LOGGED |= {"policy_gradient_loss": ("policy_loss", 1), "approx_kl": ("approx_kl", 1)}
_LOGGED["entropy_loss"] = ("policy_entropy", -1)


class Learner(Agent, Learning, Inheriting, Logging, Saving, Summarising, Checkpointing):
    """Scales observations and rewards as it learns. Of further settings, it takes only the `accepted`.

    With `decay`, the learning rate falls evenly to zero over each stage. `start_from` is a saved policy's folder,
    and `carry` says what to take from it, as a stage's does.
    """

    algorithm: ClassVar[type]
    accepted: ClassVar[dict[str, Any]]
    actor: ClassVar[tuple[str, ...]]  # the modules that lead from an observation to an action
    head: ClassVar[Head]
    networks: ClassVar[str] = "MlpPolicy"
    usual_activation: ClassVar[str] = "relu"
    usual_decay: ClassVar[bool] = False

    def __init__(
        self,
        env: Lanes,
        seed: int,
        network: Sequence[PositiveInt] = (64, 64),
        activation: Literal["tanh", "relu"] | None = None,
        decay: bool | None = None,
        scale_reward: bool = True,
        start_from: Path | None = None,
        carry: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        prepare(type(self), settings | {"network": network, "activation": activation})  # checks a call from Python too
        if not env.observation_names:
            raise InputError("a learner needs something to see. List signals under task.observations.")
        self._restored, self._decays = False, True
        donor = load_policy(start_from) if start_from else None
        self.activation = activation or (donor.activation if donor else self.usual_activation)
        self.settings = {"network": list(network), **settings}
        rehearsal = settings.pop("rehearsal", None)
        self._rehearser = Rehearser(env, Rehearsal.model_validate(rehearsal), seed) if rehearsal is not None else None
        self.lanes = LaneVecEnv(self._rehearser or env, settings.pop("levels", 3) if self.head == "argmax" else None)
        policy = {"net_arch": list(network), "activation_fn": ACTIVATIONS[self.activation]}
        options = self.options(settings, policy)
        if self.usual_decay if decay is None else decay:
            rate = options.get("learning_rate", inspect.signature(self.algorithm).parameters["learning_rate"].default)
            options["learning_rate"] = lambda remaining: rate * max(remaining, 0) if self._decays else rate
        self.scaled = VecNormalize(
            self.lanes, norm_reward=scale_reward, clip_obs=OBSERVATION_LIMIT, gamma=options.get("gamma", 0.99)
        )
        try:
            self.model = self.algorithm(
                self.networks, self.scaled, policy_kwargs=policy, seed=seed, device="cpu", **options
            )
        except (AssertionError, ValueError) as error:
            raise InputError(f"{self.algorithm.__name__} refuses its settings: {error}") from None
        self.model.set_logger(Logger(None, []))
        self.policy = self.export()
        if start_from and Carry.of(carry or {}).transitions:
            raise InputError("a saved policy holds no transitions. Remove `transitions` from the agent's `carry`.")
        if donor:
            self.take_over(donor, Carry.of(carry or {}), f"The policy in {start_from}")
        elif carry:
            raise InputError("the agent's `carry` needs `start_from`. Between stages, give `carry` to the stage.")

    @classmethod
    def further_settings(cls) -> dict[str, Any]:
        return cls.accepted

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        """The algorithm's arguments. May add to `policy`, the arguments of its networks."""
        return settings

    def learn(self, env: Lanes, steps: int) -> None:
        if steps:
            resumes, self._restored = self._restored, False
            if resumes and (replay := self._replay):
                last = replay.pos - 1
                replay.timeouts[last, replay.dones[last] == 0] = 1  # or returns over several steps would span the cut
            self._decays = steps + (self.model.num_timesteps if resumes else 0) >= self._steps_for_two_rounds()
            rehearse = self._rehearse if self._rehearser else None
            self.model.learn(steps, rehearse, log_interval=None, reset_num_timesteps=not resumes)
        self.policy = self.export()

    def _steps_for_two_rounds(self) -> int:
        """Of updates. A decayed rate is zero at the stage's end, so a shorter stage would learn next to nothing."""
        model = self.model
        length = model.n_envs * (model.train_freq.frequency if self._replay else model.n_steps)
        return length * (2 + (model.learning_starts // length if self._replay else 0))

    def _rehearse(self, *_: Any) -> bool:
        assert self._rehearser
        self._rehearser.rehearse_if_due(self.model, self.export)
        return True

    @property
    def _replay(self) -> Replay | None:
        return self.model.replay_buffer if isinstance(self, _OffPolicy) else None

    @property
    def resumes_within_stage(self) -> bool:
        """A rehearsal's models are fitted to the whole stage, whose record is not kept."""
        return self._rehearser is None

    def checkpoint(self) -> State:
        return state_of(self.model) | {"skips_random_start": "_sample_action" in vars(self.model)}

    def restore(self, state: Mapping[str, Any]) -> None:
        restore_state(self.model, state)
        if state["skips_random_start"]:
            self.skip_random_start()
        self._restored, self.policy = True, self.export()

    def losses(self) -> dict[str, float]:
        """Of the latest update, for the learning curve."""
        if isinstance(self.model, updates.Written):
            return {name: float(loss()) for name, loss in self.model.losses.items()}
        logged = {key.removeprefix("train/"): value for key, value in self.model.logger.name_to_value.items()}
        return {name: sign * float(logged[key]) for key, (name, sign) in _LOGGED.items() if key in logged}

    def summary(self) -> dict[str, float]:
        """The held-out error of a rehearsal's last model: the worst output's in one step, over its spread."""
        models = self._rehearser.models.values() if self._rehearser else ()
        shares = [error["one_step"] / error["spread"] for model in models for error in model.errors.values()]
        return {"rehearsal_error": max(shares)} if shares else {}

    def inherit(self, previous: "Learner", **carry: Any) -> None:
        chosen = Carry.of(carry)
        self.take_over(previous.export(), chosen, "The stage before")
        if chosen.transitions:
            own, other = self._replay, previous._replay
            if not (own and other and own.meaning == other.meaning):
                raise InputError("carry: `transitions` needs an off-policy learner, and the same signals and limits.")
            own.fill_from(other)

    def take_over(self, donor: Policy, carry: Carry, source: str = "The donor") -> None:
        arrays, frozen = transfer(donor, self.export(), carry, source)
        for name, view in weights_of(self.model).items():
            view[...] = arrays.get(name, view)
        freeze(self.model, frozen)
        scaling: Any = self.scaled
        if "observation_mean" in arrays:
            seen = scaling.obs_rms
            seen.mean, seen.var, seen.count = (arrays[f"observation_{part}"] for part in ("mean", "variance", "count"))
            if f"{self.policy.layers[0]}.weight" in frozen:  # or the layer would change with its inputs' scale
                seen.count = np.maximum(seen.count, SETTLED)
        if "return_variance" in arrays:
            scaling.ret_rms.var = arrays["return_variance"].item()
            scaling.ret_rms.mean = donor.arrays["return_mean"].item()
            scaling.ret_rms.count = donor.arrays["return_count"].item()
        if any(f"{layer}.weight" in arrays for layer in self.policy.layers):
            self.skip_random_start()
        self.policy = self.export()

    def skip_random_start(self) -> None:
        """Makes the policy choose even the first actions."""

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self.policy.act(observations)

    def save(self, folder: Path) -> None:
        self.policy.save(folder)

    def export(self) -> Policy:
        networks, lanes, scaling = self.model.policy, self.lanes, self.scaled
        assert not isinstance(scaling.obs_rms, dict)
        arrays = {name: view.copy() for name, view in weights_of(self.model).items()} | {
            "observation_mean": scaling.obs_rms.mean.copy(),
            "observation_variance": scaling.obs_rms.var.copy(),
            "observation_count": np.atleast_1d(scaling.obs_rms.count),
            "return_mean": np.array([scaling.ret_rms.mean]),
            "return_count": np.array([scaling.ret_rms.count]),
            "return_variance": np.array([scaling.ret_rms.var]),
            "action_low": lanes.range.low,
            "action_high": lanes.range.high,
        }
        if lanes.choices is not None:
            arrays["choices"] = lanes.choices
        layers = [
            name
            for part in self.actor
            for name, module in networks.get_submodule(part).named_modules(prefix=part)
            if isinstance(module, torch.nn.Linear)
        ]
        signals = (lanes.lanes.observation_names, lanes.lanes.action_names)
        return Policy(self.algorithm.__name__, *signals, layers, self.activation, self.head, arrays, self.settings)


class _OnPolicy(Learner):
    """`exploration` is the first standard deviation of the actions, which run from -1 to 1."""

    actor = ("mlp_extractor.policy_net", "action_net")
    head = "clip"

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        policy["log_std_init"] = float(np.log(settings.pop("exploration", 0.5)))
        return settings


class Ppo(_OnPolicy):
    algorithm: ClassVar[type] = updates.PPO
    accepted = honoured.PPO
    usual_decay = True

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        steps = settings.get("n_steps", max(16, 1024 // self.lanes.num_envs))
        usual = {"learning_rate": 2e-3, "n_epochs": 10, "gamma": 0.95, "gae_lambda": 0.8}
        usual |= {"n_steps": steps, "batch_size": max(2, steps * self.lanes.num_envs // 4)}
        return usual | super().options(settings, policy)


class A2c(_OnPolicy):
    algorithm = sb3.A2C
    accepted = honoured.A2C
    usual_activation = "tanh"


class _OffPolicy(Learner):
    """`updates` is the number of gradient steps for each transition, however many lanes there are."""

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        each_step = settings.pop("updates", 0.25) * self.lanes.num_envs
        every = settings.get("train_freq", max(1, round(1 / each_step)))
        rhythm = {"train_freq": every, "gradient_steps": max(1, round(each_step * every))}
        own: dict[str, Any] = {"lanes": self.lanes}
        if several := settings.get("n_steps", 1) > 1:
            own |= {"n_steps": settings.pop("n_steps"), "gamma": settings.get("gamma", 0.99)}
        replay = {"replay_buffer_class": MultiStepReplay if several else Replay, "replay_buffer_kwargs": own}
        return {"learning_starts": max(100, self.lanes.num_envs)} | rhythm | replay | settings

    def skip_random_start(self) -> None:
        # Updates still wait for `learning_starts`, lest they fit a handful of transitions.
        sample = self.model._sample_action
        self.model._sample_action = lambda _, *arguments: sample(0, *arguments)


class Sac(_OffPolicy):
    algorithm = updates.SAC
    accepted = honoured.SAC
    actor = ("actor.latent_pi", "actor.mu")
    head = "tanh"

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        # Against scaled rewards, SB3's first entropy weight of 1 drowns them for thousands of updates.
        usual = {"learning_rate": 1e-3, "ent_coef": "auto_0.1", "batch_size": 128, "tau": 0.01}
        return usual | super().options(settings, policy)


class Td3(_OffPolicy):
    """`exploration` is the standard deviation of the noise on the actions, which run from -1 to 1."""

    algorithm: ClassVar[type] = updates.TD3
    accepted = honoured.TD3
    actor = ("actor.mu",)
    head = "tanh"

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        zeros = np.zeros(len(self.lanes.range.low))
        noise = NormalActionNoise(zeros, zeros + settings.pop("exploration", 0.2))
        return super().options(settings, policy) | {"action_noise": noise}


class Ddpg(Td3):
    algorithm = updates.DDPG
    accepted = honoured.DDPG


class Dqn(_OffPolicy):
    """Chooses among all combinations of `levels` even values of each action."""

    algorithm = sb3.DQN
    accepted = honoured.DQN
    actor = ("q_net.q_net",)
    head = "argmax"

    def skip_random_start(self) -> None:
        super().skip_random_start()
        self.model.exploration_schedule = lambda _: self.model.exploration_final_eps
