"""A user's own agent, wrapper and report sections."""

import numpy as np

from cosim.environment.lanes import LaneWrapper


class Creeper:
    """Opens the dampers a little further with each step of training."""

    def __init__(self, env, seed):
        self.level, self.width = np.random.default_rng(seed).uniform(0, 0.1), len(env.action_names)

    def act(self, observations):
        return np.full((len(observations), self.width), self.level)

    def learn(self, env, steps):
        observations, _ = env.reset()
        for _ in range(steps):
            self.level += 1e-4
            observations = env.step(self.act(observations))[0]


class Effort(LaneWrapper):
    def step(self, actions):
        *rest, info = self.env.step(actions)
        return *rest, info | {"effort": actions.mean(axis=1)}


class Bars:
    def __init__(self, title: str):
        self.title = title

    def render(self, results):
        from plotly.graph_objects import Bar, Figure

        from cosim.report.section import Section

        costs = results.summary.groupby("controller")["cost_tot"].mean()
        figure = Figure([Bar(name=name, x=["<a href='x'>cost</a>"], y=[cost]) for name, cost in costs.items()])
        table = costs.to_frame("=cost").assign(remark="@SUM(1) \\input{x} 5% <b>")
        return [Section(self.title, "<u>text</u>", [figure], table)]


class Broken:
    def render(self, results):
        return results.summary["absent"]
