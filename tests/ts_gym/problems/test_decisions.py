"""Describing a problem of your own."""

import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from agents import Agent, ThompsonSampling
from agents.logs import Log
from ts_gym.problems import Decisions

USERS = pd.DataFrame({"device": ["phone", "laptop", "phone"], "age": [21, 987_654, 47]})


@pytest.mark.parametrize(
    "arms", [range(2), (0, 1), np.arange(2), pd.Series([0, 1]), {0: "a", 1: "b"}.keys()], ids=type
)
def test_arms_are_any_list_of_labels(arms, tmp_path):
    ThompsonSampling(problem=Decisions(arms)).save(tmp_path / "agent")
    assert Agent.load(tmp_path / "agent").problem.arms == (0, 1)


def test_a_fixed_prior_is_a_beta_for_every_arm():
    frame = pd.DataFrame({"action": ["a", "a", "b"], "reward": [1, 0, 0]})
    for problem in Decisions(["a", "b"], prior=(1, 99)), Log(frame, prior=(1, 99)).problem:
        agent = ThompsonSampling(problem=problem).fit(frame)
        agent.add_arm("c")
        assert agent.posterior.mean() == pytest.approx([2 / 102, 1 / 101, 1 / 100])


def test_example_rows_set_the_columns_and_are_not_kept(tmp_path):
    agent = ThompsonSampling(problem=Decisions(["red", "blue"], context=USERS), seed=0)
    rows = pd.concat([USERS[:2]] * 100)
    for arm, liked_on in ("red", "phone"), ("blue", "laptop"):
        agent.update(rows, [arm] * 200, (rows.device == liked_on).to_numpy(int))
    agent.save(tmp_path / "agent")
    assert b"987654" not in zipfile.ZipFile(tmp_path / "agent.zip").read("agent.json")
    for twin in Agent.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent)):
        assert twin.predict(USERS[:2], deterministic=True)[0].tolist() == ["red", "blue"]


@pytest.mark.parametrize("rewards", ["binary", "real"])
def test_arms_differ_even_where_every_feature_is_zero(rewards):
    agent = ThompsonSampling(problem=Decisions(["a", "b"], context=2, rewards=rewards), seed=0)
    agent.update(np.zeros((200, 2)), ["a", "b"] * 100, [0, 1] * 100)
    assert agent.action_probabilities([0, 0])[1] > 0.99


class Kiosk(gym.Env):
    action_space = gym.spaces.Discrete(2, start=5)
    observation_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.warmth = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.warmth, {}

    def step(self, action):
        mean = 50 + (action == 6) * (10 + 40 * self.warmth[0])
        return self.warmth, self.np_random.normal(mean), True, False, {}


@pytest.mark.parametrize(("context", "when_cold"), [(None, 6), (1, 5)])
def test_it_describes_another_library_s_env(context, when_cold):
    problem = Decisions(["soup", "ice"], context=context, rewards="real")
    agent = ThompsonSampling(Kiosk(), problem=problem, seed=0).learn(300)
    weather = np.array([[-0.9], [0.9]], np.float32)
    assert agent.predict(weather, deterministic=True)[0].tolist() == [when_cold, 6]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arms": 3}, "list of labels"),
        ({"arms": "red"}, "list of labels"),
        ({"arms": {"red", "blue"}}, "list of labels"),
        ({"arms": [["red"], ["blue"]]}, "list of labels"),
        ({"arms": []}, "number of arms"),
        ({"arms": ["red", "red"]}, "distinct"),
        ({"context": ["age"]}, "DataFrame of example rows"),
        ({"context": -1}, "context must be a whole number"),
        ({"context": USERS[:0]}, "no rows"),
        ({"rewards": "clicks"}, "rewards must be"),
        ({"prior": 0.01}, "a pair"),
        ({"prior": (0, 1)}, "prior alpha"),
        ({"prior": ([1, 2], 1)}, "two numbers"),
        ({"prior": (1, 99), "rewards": "real"}, "variance of a weight"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Decisions(**{"arms": ["red", "blue"]} | arguments)
