"""Files written by version 0.1.0, in format 1. Every later version must open them whole."""

from pathlib import Path

import numpy as np
import pytest

from agents import Agent
from agents.experiments import Result
from agents.state import get_state

FOLDER = Path(__file__).parent / "format_1"
ENVS = {
    "arms": "BernoulliBandit-v0",
    "articles": "ArticleRecommendation-v0",
    "bridge": "BinomialBridge-v0",
    "table": "TableBandit-v0",
}


@pytest.mark.parametrize("name", ENVS)
def test_an_agent_opens_and_carries_on(name):
    agent = Agent.load(FOLDER / name)
    with np.load(FOLDER / f"{name}.zip") as saved:
        for key, value in get_state(agent).items():
            assert np.array_equal(value, saved[key])
    agent.set_env(ENVS[name])
    assert agent.learn(5).n_updates == 35


def test_a_result_opens():
    result = Result.load(FOLDER)
    assert result.totals().shape == (4, 2)
    assert result.summary().index.tolist() == ["TS", "greedy"]
    last = result.curves().query("step == 10").cumulative_regret
    np.testing.assert_allclose(last, result.summary().regret)
