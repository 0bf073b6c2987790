"""One agent, shared by threads that call everything at once."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from agents import PSRL, Agent, ThompsonSampling
from agents.posteriors import Exact
from tests import cases
from ts_gym.problems import ArticleRecommendation

THREADS, ROUNDS = 8, 6
# A posterior that forgets, or that learns its prior, depends on the order of its updates.
IN_ANY_ORDER = set(cases.ENV_IDS) - {
    f"{name}-v0" for name in ("DriftingBandit", "ShortestPath", "LinearBandit", "TableBandit")
}


@pytest.fixture(autouse=True)
def _switch_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def together(work, threads=THREADS):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, range(threads)))


@pytest.mark.parametrize(("env_id", "posterior"), cases.POSTERIORS + cases.FORGETFUL, ids=str)
@pytest.mark.slow
def test_no_update_is_lost_and_every_file_loads(env_id, posterior, tmp_path):
    problem, steps = cases.random_steps(env_id, 3 * THREADS * ROUNDS)
    rule = PSRL if env_id == "DeepChain-v0" else ThompsonSampling
    agent, serial = (rule(problem=problem, posterior=posterior, seed=0) for _ in range(2))

    def work(thread):
        own = steps[thread::THREADS]
        for round_ in range(ROUNDS):
            first, *others = own[3 * round_ : 3 * round_ + 3]
            agent.predict(first[0])
            agent.update(*first)
            if round_ % 3 == thread % 3:
                agent.save(tmp_path / "agent")
                Agent.load(tmp_path / "agent").predict(first[0])
            elif round_ == 1 and hasattr(problem, "with_arms"):
                agent.remove_arm(agent.add_arm(f"new {thread}" if problem.columns else None))
            agent.update(*cases.as_batch(others))

    together(work)
    assert agent.n_updates == len(steps)
    if posterior == "exact" and env_id in IN_ANY_ORDER:
        serial.update(*cases.as_batch(steps))
        ours, expected = (one.posterior.mean() for one in (agent, serial))
        np.testing.assert_allclose(ours[: len(expected)], expected, 1e-6, 1e-9)


def test_four_threads_on_the_articles_learn_what_one_would():
    agent, serial = (ThompsonSampling(problem=ArticleRecommendation(3, 5), seed=0) for _ in "ab")

    def work(thread):
        generator, seen = np.random.default_rng(thread), []
        for context in generator.normal(size=(1500, 5)):
            arm = agent.predict(context)[0]
            seen.append((context, arm, int(generator.random() < 0.5 + 0.3 * np.sign(context[arm]))))
            agent.update(*seen[-1])
        return seen

    serial.update(*map(np.array, zip(*sum(together(work, 4), []), strict=True)))  # noqa: RUF017
    np.testing.assert_allclose(agent.posterior.mean(), serial.posterior.mean(), atol=0.01)
    np.testing.assert_allclose(agent.posterior.std(), serial.posterior.std(), rtol=0.05)


def test_every_other_public_call_is_safe_beside_learn(tmp_path):
    agent = ThompsonSampling("BernoulliBandit-v0", posterior=Exact(window=10**4), seed=0)
    agent.learn(1)  # an env's first reset gives it new attributes, which would upset pickle
    calls = [
        agent.action_probabilities,
        lambda: agent.posterior.sample(3),
        lambda: agent.set_random_seed(1),
        lambda: pickle.loads(pickle.dumps(agent)).predict(None),
        lambda: copy.deepcopy(agent).predict(None),
        lambda: agent.save(tmp_path / "agent") or Agent.load(tmp_path / "agent"),
    ]

    def work(thread):
        for _ in range(10):
            calls[thread]() if thread < len(calls) else agent.learn(30, reset_num_timesteps=False)

    together(work)
    assert agent.n_updates == agent.num_timesteps == 601
    counts = agent.posterior.mean() * (1 - agent.posterior.mean()) / agent.posterior.std() ** 2 - 1
    assert counts.sum() == pytest.approx(601 + 6)  # α + β, from a Beta's moments
