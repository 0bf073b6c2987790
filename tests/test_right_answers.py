import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from agents.experiments import compare
from agents.experiments.specs import AGENTS
from scripts.references.reference_regrets import REFERENCES
from tests.cases import TESTS


def label(row):
    return row.name


@pytest.mark.parametrize("row", REFERENCES, ids=label)
@pytest.mark.slow
def test_a_short_simulation_agrees(row):
    runs, steps = min(row.plain_runs // 5, 300), 40
    plain = row.simulate(np.random.default_rng(0), runs, steps)
    sizes = {"runs": runs, "horizon": steps, "jobs": 1}
    ours = compare(row.env_id, {"it": row.agent}, env_kwargs=row.arguments, **sizes).totals()["it"]
    assert abs(stats.ttest_ind(plain, ours).statistic) < 4


def test_the_simulations_share_no_code_with_the_library():
    code = "import sys, scripts.references.reference_regrets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=TESTS.parent, text=True)
    assert not {"agents", "ts_gym"} & set(loaded.split())


@pytest.mark.slow
@pytest.mark.parametrize("row", REFERENCES, ids=label)
def test_compare_agrees(row):
    sizes = {"runs": row.quick_runs, "horizon": row.horizon, "jobs": 1}
    summary = compare(row.env_id, {"it": row.agent}, env_kwargs=row.arguments, **sizes).summary()
    assert abs(row.deviations(summary.regret["it"], summary.regret_se["it"])) < 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "runs"),
    [(REFERENCES[i], runs) for i, runs in [(0, 100), (3, 150), (9, 60), (10, 60), (16, 16)]],
    ids=lambda value: getattr(value, "name", None),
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


@pytest.mark.slow
def test_langevin_on_three_arms_is_within_a_tenth_of_exact():
    result = compare("BernoulliBandit-v0", {"it": "ts:posterior=langevin"}, runs=800, jobs=1)
    assert result.summary().regret["it"] == pytest.approx(REFERENCES[2].regret, rel=0.1)
