import json
import os
from pathlib import Path

import numpy as np


def note(*words):
    if diary := os.environ.get("DIARY"):
        with Path(diary).open("a") as file:
            print(*words, file=file)


class Responder:
    """Holds the u that is best at the present weights, plus `bias`, and v at `level`."""

    def __init__(self, env, bias: float = 0.0, level: int = 2):
        self.u, self.bias, self.level = 0.0, bias, level

    def act(self, observations):
        return np.tile([self.u + self.bias, self.level], (len(observations), 1))

    def learn(self, env, steps):
        note("learn", steps)
        observations, _ = env.reset()
        for _ in range(steps // env.num_envs):
            self.u += 0.3 * (env.weights["first"] / (env.weights["first"] + env.weights["use"]) - self.u)
            observations, _, _, ended, _ = env.step(self.act(observations))
            if ended.any():
                observations, _ = env.reset(options={"reset_mask": ended})

    def save(self, folder):
        (folder / "u.json").write_text(json.dumps(self.u))

    def load(self, folder):
        self.u = json.loads((folder / "u.json").read_text())
