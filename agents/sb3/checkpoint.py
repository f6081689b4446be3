"""All that a learner needs to go on training in another process, as arrays and plain values."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from agents.sb3.networks import Parameters

_COUNTERS = ("num_timesteps", "_n_updates", "_episode_num", "_n_calls", "exploration_rate")
_TRANSITIONS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts", "_terms")


class Resumable:
    """A base of `Learner`, whose attributes it uses. `restore` expects a new learner with the same settings."""

    model: Any
    scaled: Any
    policy: Any
    _rehearser: Any
    _restored = False

    def export(self) -> Any:
        raise NotImplementedError

    def skip_random_start(self) -> None:
        raise NotImplementedError

    @property
    def resumes_within_stage(self) -> bool:
        """A rehearsal's models are fitted to the whole stage, whose record is not kept."""
        return self._rehearser is None

    def checkpoint(self) -> dict[str, Any]:
        model = self.model
        state = {key: getattr(owner, name) for key, owner, name in self._attributes()} | dict(self._views())
        # Torch's optimisers, which only A2C and DQN use, make their moments at the first step.
        for number, moments in model.policy.optimizer.state_dict()["state"].items() if self._uses_torch() else ():
            state |= {f"moments.{number}.{name}": tensor.numpy() for name, tensor in moments.items()}
        return state | {
            "frozen": [name for name, parameter in model.policy.named_parameters() if not parameter.requires_grad],
            "skips_random_start": "_sample_action" in vars(model),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        model = self.model
        for key, owner, name in self._attributes():
            setattr(owner, name, state[key])
        for key, view in self._views():
            view[...] = state[key]
        if self._uses_torch():
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key in (key for key in state if key.startswith("moments.")):
                _, number, name = key.split(".")
                moments.setdefault(int(number), {})[name] = torch.tensor(state[key])
            model.policy.optimizer.load_state_dict(model.policy.optimizer.state_dict() | {"state": moments})
        for name, parameter in model.policy.named_parameters():
            parameter.requires_grad_(name not in state["frozen"])
        if state["skips_random_start"]:
            self.skip_random_start()
        self._restored, self.policy = True, self.export()

    def picks_up(self) -> bool:
        """Whether the learning that now begins goes on from a checkpoint. If so, its episodes were cut short."""
        restored, self._restored = self._restored, False
        if restored and (replay := getattr(self.model, "replay_buffer", None)) is not None:
            last = replay.pos - 1
            replay.timeouts[last, replay.dones[last] == 0] = 1  # or returns over several steps would run across the cut
        return restored

    def _vectors(self) -> dict[str, Parameters]:
        return {name: value for name, value in vars(self.model).items() if isinstance(value, Parameters)}

    def _uses_torch(self) -> bool:
        return not self._vectors()

    def _attributes(self) -> Iterator[tuple[str, Any, str]]:
        """Each key of the state whose value is replaced, with the object and the attribute that hold it."""
        owners = {
            "model": (self.model, [name for name in _COUNTERS if hasattr(self.model, name)]),
            "observed": (self.scaled.obs_rms, ["mean", "var", "count"]),
            "returns": (self.scaled.ret_rms, ["mean", "var", "count"]),
        } | {name: (vector, ["_steps"]) for name, vector in self._vectors().items()}
        if (replay := getattr(self.model, "replay_buffer", None)) is not None:
            owners["replay"] = (replay, ["pos", "full", "_weights"])
        return ((f"{key}.{name}", owner, name) for key, (owner, names) in owners.items() for name in names)

    def _views(self) -> Iterator[tuple[str, np.ndarray]]:
        """The arrays that must be filled in place, since others share their memory."""
        for name, tensor in self.model.policy.state_dict().items():
            yield f"weights.{name}", tensor.numpy()
        if getattr(self.model, "log_ent_coef", None) is not None:
            yield "log_ent_coef", self.model.log_ent_coef.detach().numpy()
        for name, vector in self._vectors().items():
            yield from ((f"{name}.mean", vector._mean), (f"{name}.square", vector._square))
        if (replay := getattr(self.model, "replay_buffer", None)) is not None:
            yield from ((f"replay.{name}", getattr(replay, name)[: replay.size()]) for name in _TRANSITIONS)
