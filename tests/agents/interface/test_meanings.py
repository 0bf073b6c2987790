"""What an input means is never lost: labels are matched, and nothing is accepted and ignored."""

from functools import partial

import gymnasium as gym
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sb3_contrib.common.wrappers import ActionMasker

from agents import Agent, ThompsonSampling
from ts_gym.problems import BernoulliBandit, Decisions, LinearBandit
from ts_gym.wrappers import RecordRegret

COLOURS = ["blue", "green", "red"]


class Refilling(gym.Env):
    """Pays its observation, which it keeps in one array."""

    action_space, observation_space = gym.spaces.Discrete(1), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.zeros(1, np.float32)
        return self.shown, {}

    def step(self, action):
        reward, self.shown[0] = float(self.shown[0]), self.np_random.uniform(-1, 1)
        return self.shown, reward, False, False, {}


@pytest.mark.parametrize(
    "make", [Refilling, partial(gym.vector.SyncVectorEnv, [Refilling] * 2, copy=False)]
)
def test_an_env_may_refill_its_observation(make):
    agent = ThompsonSampling(make(), problem=LinearBandit(1, 1), seed=0).learn(1000)
    assert agent.posterior.mean()[0, 1] == pytest.approx(1, abs=0.01)


class BuyOrHold(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2, start=-1), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action == -1), False, False, {}


@pytest.mark.parametrize(
    ("problem", "label"),
    [(BernoulliBandit(2), None), (Decisions(range(2)), 2), (Decisions(["buy", "hold"]), "sell")],
)
def test_actions_keep_the_envs_numbers_without_the_env(problem, label, tmp_path):
    agent = ThompsonSampling(BuyOrHold(), problem=problem, seed=0).learn(50)
    agent.save(tmp_path / "agent")
    assert agent.add_arm(label) == 1
    agent.remove_arm(1)
    for one in agent, Agent.load(tmp_path / "agent"):
        assert one.predict(0, deterministic=True)[0] == -1
        one.update(0, [-1] * 500 + [0] * 500, [0] * 500 + [1] * 500)
        assert one.predict(0, deterministic=True)[0] == 0


@pytest.mark.parametrize("kind", [pd.Series, dict, lambda mask: pd.DataFrame([mask])])
def test_a_labelled_mask_is_read_by_label(kind):
    agent = ThompsonSampling(problem=Decisions(COLOURS), seed=0)
    mask = {"red": True, "green": False, "blue": False}
    assert agent.predict(None, action_masks=kind(mask))[0] == "red"
    with pytest.raises(ValueError, match="pink"):
        agent.predict(None, action_masks=kind({"red": True, "green": False, "pink": False}))


def test_rows_with_different_indexes_are_refused():
    agent = ThompsonSampling(problem=Decisions(COLOURS), seed=0)
    actions, rewards = pd.Series(COLOURS), pd.Series([0, 0, 1])
    with pytest.raises(ValueError, match="different indexes"):
        agent.update(None, actions, rewards[::-1])
    assert agent.n_updates == 0


def table(columns=("x", "y"), classes=("left", "right")):
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    return points[list(columns)].assign(side=np.where(points.x > 0, *classes))


@pytest.mark.parametrize("other", [table(columns="yx"), table(classes=("up", "down"))])
def test_an_agent_refuses_a_table_in_other_terms(other, tmp_path):
    env = gym.make("TableBandit-v0", data=table(), label="side")
    ThompsonSampling(env, seed=0).learn(100).save(tmp_path / "agent")
    with pytest.raises(ValueError, match=r"does not fit.*like="):
        Agent.load(tmp_path / "agent", gym.make("TableBandit-v0", data=other, label="side"))


@pytest.mark.parametrize("observation", [{"source": 1, "target": 2}, [0.5, 2.0, 7.0, 1.0], "home"])
def test_an_observation_that_would_go_unused_is_refused(observation):
    env = gym.make("ShortestPath-v0", graph=nx.path_graph(4), source=0, target=3)
    if isinstance(observation, list):
        observation = np.array([observation] * 2)
    with pytest.raises(ValueError, match="no context to use"):
        ThompsonSampling(env).predict(observation)


@pytest.mark.parametrize("with_info", [True, False])
def test_a_loop_of_ones_own_starts_afresh_on_each_instance(with_info):
    env = gym.make("BernoulliBandit-v0", resample_on_reset=True, max_episode_steps=30)
    agent = ThompsonSampling(env, seed=0)
    for episode in range(3):
        (observation, _), counts = env.reset(seed=episode), np.ones((3, 2))
        for _ in range(30):
            action = agent.predict(observation)[0]
            _, reward, _, _, info = env.step(action)
            agent.update(observation, action, reward, info if with_info else None)
            counts[action, int(reward)] += 1
        np.testing.assert_allclose(agent.posterior.mean(), counts[:, 1] / counts.sum(axis=1))


def test_regret_is_against_the_best_allowed_arm():
    bandit = gym.make("BernoulliBandit-v0", probs=[0.9, 0.5, 0.1])
    env = RecordRegret(ActionMasker(bandit, lambda _: np.array([False, True, True])))
    ThompsonSampling(env, seed=0).learn(1000)
    assert set(np.round(env.regrets, 9)) == {0, 0.4}
    assert sum(env.regrets) < 10


@pytest.mark.parametrize("env_id", ["SharedLinearBandit-v0", "NeuralBandit-v0"])
def test_an_env_with_other_vectors_is_refused(env_id):
    with pytest.raises(ValueError, match="other vectors"):
        ThompsonSampling(gym.make(env_id)).set_env(gym.make(env_id, action_seed=1))


def test_labelled_weights_follow_the_columns_of_the_vectors():
    arms, weights = pd.DataFrame({"a": [1, 0], "b": [0, 1]}), pd.Series({"b": 1, "a": -1})
    env = gym.make("SharedLinearBandit-v0", arms=arms, weights=weights)
    assert env.unwrapped.theta.tolist() == [-1, 1]


def test_named_columns_are_refused_where_features_have_no_names():
    agent = ThompsonSampling(problem=LinearBandit(2, 2))
    with pytest.raises(ValueError, match="no names to match"):
        agent.predict(pd.DataFrame({"y": [1.0], "x": [0.0]}))


def test_another_librarys_info_is_never_taken_for_ours():
    class Chatty(BuyOrHold):
        def step(self, action):
            return *super().step(action)[:4], {"action": "left", "outcome": 0, "context": "x"}

    agent = ThompsonSampling(Chatty(), problem=BernoulliBandit(2), seed=0).learn(50)
    assert agent.posterior.mean()[0] > 0.9
