"""The settings that each learner honours, with their ranges. Any other is refused, whatever SB3 would accept."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveFloat, PositiveInt

from agents.sb3.rehearsal import Rehearsal
from cosim.base.settings import Positive, Share

NonNegative = Annotated[FiniteFloat, Field(ge=0)]

# What a learner's constructor names, for one that passes these on to it.
COMMON: dict[str, Any] = {"network": Sequence[PositiveInt], "activation": Literal["tanh", "relu"] | None}
COMMON |= {"decay": bool | None, "scale_reward": bool}

_ALL: dict[str, Any] = {"learning_rate": NonNegative, "gamma": Share, "n_steps": PositiveInt}
_ON_POLICY = _ALL | {"gae_lambda": Share, "normalize_advantage": bool, "max_grad_norm": PositiveFloat}
_ON_POLICY |= {"ent_coef": FiniteFloat, "vf_coef": NonNegative, "exploration": Positive}
_OFF_POLICY = _ALL | {"buffer_size": PositiveInt, "learning_starts": NonNegativeInt, "batch_size": PositiveInt}
_OFF_POLICY |= {"tau": Share, "train_freq": PositiveInt, "updates": Positive}

PPO = _ON_POLICY | {"batch_size": PositiveInt, "n_epochs": PositiveInt, "target_kl": PositiveFloat}
PPO |= {"clip_range": PositiveFloat, "clip_range_vf": PositiveFloat}
A2C = _ON_POLICY | {"use_rms_prop": bool, "rms_prop_eps": Positive}
SAC = _OFF_POLICY | {"rehearsal": Rehearsal, "target_update_interval": PositiveInt}
SAC |= {"ent_coef": NonNegative | str, "target_entropy": FiniteFloat | str}
DDPG = _OFF_POLICY | {"rehearsal": Rehearsal, "exploration": NonNegative}
TD3 = DDPG | {"policy_delay": PositiveInt, "target_policy_noise": NonNegative, "target_noise_clip": NonNegative}
DQN = _OFF_POLICY | {"levels": PositiveInt, "target_update_interval": PositiveInt, "max_grad_norm": PositiveFloat}
DQN |= {"exploration_fraction": Positive, "exploration_initial_eps": Share, "exploration_final_eps": Share}
