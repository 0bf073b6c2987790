"""Copies of an unseeded agent draw afresh, and those of a seeded one carry on its stream."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

from agents import ThompsonSampling
from ts_gym.problems import BernoulliBandit

ROWS = np.ones((30, 1))


def agent_with(seed):
    return ThompsonSampling(problem=BernoulliBandit(50), seed=seed)


def after_a_load(agent, folder):
    agent.save(folder / "agent")
    return ThompsonSampling.load(folder / "agent").predict(ROWS)[0]


def after_a_fork(agent, _):
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    child = context.Process(target=lambda: queue.put(agent.predict(ROWS)[0]))
    child.start()
    child.join()
    return queue.get()


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize(
    "actions",
    [
        after_a_load,
        pytest.param(
            after_a_fork,
            marks=pytest.mark.skipif(
                "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
            ),
        ),
        lambda agent, _: pickle.loads(pickle.dumps(agent)).predict(ROWS)[0],
        lambda agent, _: copy.deepcopy(agent).predict(ROWS)[0],
    ],
)
def test_copies_draw_alike_only_with_a_seed(actions, seed, tmp_path):
    agent = agent_with(seed)
    agent.predict(ROWS)
    first, second, own = actions(agent, tmp_path), actions(agent, tmp_path), agent.predict(ROWS)[0]
    assert np.array_equal(first, second) == np.array_equal(first, own) == (seed is not None)


def test_a_new_seed_keeps_what_was_learned(tmp_path):
    agent, expected = agent_with(None), agent_with(3)
    for one in agent, expected:
        one.update(None, [1, 2], [1, 0])
    agent.save(tmp_path / "agent")
    agent.set_random_seed(3)
    actions = expected.predict(ROWS)[0]
    np.testing.assert_array_equal(agent.predict(ROWS)[0], actions)
    loaded = ThompsonSampling.load(tmp_path / "agent", seed=3)
    np.testing.assert_array_equal(loaded.predict(ROWS)[0], actions)


def test_reset_goes_back_to_the_prior():
    agent = ThompsonSampling("BernoulliBandit-v0", seed=0).learn(50)
    agent.reset()
    assert agent.n_updates == 0
    assert agent.posterior.mean().tolist() == [0.5] * 3
    assert agent.learn(7).n_updates == 7
