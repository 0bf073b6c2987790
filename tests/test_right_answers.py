import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from agents.experiments import compare
from agents.experiments.specs import AGENTS
from scripts.references.reference_regrets import REFERENCES


def label(row):
    return f"{row.env_id}-{row.agent}-{row.regret}"


@pytest.mark.parametrize("row", REFERENCES, ids=label)
def test_compare_agrees(row):
    sizes = {"runs": row.quick_runs, "horizon": row.horizon, "jobs": 1}
    summary = compare(row.env_id, {"it": row.agent}, env_kwargs=row.arguments, **sizes).summary()
    assert abs(row.deviations(summary.regret["it"], summary.regret_se["it"])) < 4


@pytest.mark.parametrize(
    ("row", "runs"),
    [(REFERENCES[i], runs) for i, runs in [(0, 100), (3, 150), (9, 60), (10, 60), (16, 16)]],
    ids=str,
)
def test_a_plain_gymnasium_loop_agrees(row, runs):
    totals = np.zeros(runs)
    for run in range(runs):
        env = gym.make(row.env_id, instance_seed=run, **row.arguments)
        agent, (observation, _) = AGENTS[row.agent](env, seed=run), env.reset(seed=run)
        for _ in range(row.horizon):
            action, _ = agent.predict(observation)
            following, reward, _, _, info = env.step(action)
            agent.update(observation, action, reward, info)
            observation, totals[run] = following, totals[run] + info["regret"]
    assert abs(row.deviations(totals.mean(), stats.sem(totals))) < 4


def test_langevin_on_three_arms_is_within_a_tenth_of_exact():
    result = compare("BernoulliBandit-v0", {"it": "ts:posterior=langevin"}, runs=800, jobs=1)
    assert result.summary().regret["it"] == pytest.approx(10.32, rel=0.1)
