from pathlib import Path

import cosim
from cosim.results.reading import Results

LEARNERS = ("pretrained", "ddpg", "ddpg-protected", "ddpg-adjusted", "hmb-ddpg")


def test_the_protector_spares_the_hall_while_the_agent_learns(tmp_path):
    changes = {"time.episode": "1d", "time.test": [["12-01", "12-01"]]}
    changes |= {f"controllers.{name}.stages.1.steps": 96 for name in LEARNERS}
    changes |= {f"controllers.{name}.stages.2.steps": 96 for name in LEARNERS[1:]}
    results = Results(cosim.run("hybrid-ddpg", seeds=1, changes=changes, out=tmp_path, workers=1, quiet=True))
    summary = results.summary.set_index("controller")
    assert list(summary.index) == ["mpc-1", "mpc", "oracle", *LEARNERS]
    assert summary["online_tdis"]["hmb-ddpg"] < summary["online_tdis"]["ddpg"] / 2
    assert summary["reward"].max() == summary["reward"]["oracle"]
    assert (summary["cost_peak"] < summary["cost_tot"]).all()

    curves = results.table("learning").set_index(["controller", "stage"]).sort_index()
    assert curves.loc[("hmb-ddpg", "online"), "protected"].mean() > 0
    assert curves.loc[("ddpg-adjusted", "pre-training"), "action_penalty"].mean() > 0
    assert len({tuple(curves.loc[(name, "pre-training"), "reward"]) for name in LEARNERS[:-1]}) == 1
    assert {"guide_action[5]", "applied_action[5]", "protected"} <= set(results.table("trajectories"))


def test_the_best_policy_without_foresight_lies_between_one_step_mpc_and_the_oracle(tmp_path):
    changes = {"time.episode": "3d", "time.test": [["12-01", "12-03"]]}
    scenario = Path(__file__).parent / "limit" / "limit.toml"
    summary = Results(cosim.run(scenario, seeds=1, changes=changes, out=tmp_path, workers=1, quiet=True)).summary
    rewards = summary.set_index("controller")["reward"]
    assert rewards["mpc-1"] < rewards["optimum"] < rewards["oracle"]
