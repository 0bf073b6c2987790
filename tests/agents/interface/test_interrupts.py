"""Ctrl-C at any moment leaves an agent that saw a whole number of its updates."""

import copy
import math
import sys
from contextlib import suppress
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from agents import EXP3, PSRL, ThompsonSampling
from agents.saving.state import get_state
from tests import cases
from ts_gym.problems import LinearBandit

CASES = [(ThompsonSampling, *case) for case in cases.POSTERIORS + cases.FORGETFUL]
CASES += [(EXP3, "BernoulliBandit-v0", "exact"), (PSRL, "DeepChain-v0", "exact")]
EACH = math.ceil(1000 / len(CASES))


def interrupted(call, moment):
    """Raise KeyboardInterrupt before the library's line number `moment`. Counts the lines run."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if not frame.f_globals.get("__name__", "").startswith(("agents.", "ts_gym.")):
            return None
        lines += event == "line"
        if event == "line" and lines == moment:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    with suppress(KeyboardInterrupt):
        sys.settrace(trace)
        try:
            call()
        finally:
            sys.settrace(before)
    return lines


def state_of(agent):
    agent = copy.deepcopy(agent)
    return get_state(agent) | {"random": agent.rng.state}


@pytest.mark.parametrize(("rule", "env_id", "posterior"), CASES, ids=str)
@pytest.mark.slow
def test_an_update_is_whole_or_absent(rule, env_id, posterior):
    problem, steps = cases.random_steps(env_id, 9 * EACH)
    agent, reference = (rule(problem=problem, posterior=posterior, seed=0) for _ in range(2))
    generator, interrupts = np.random.default_rng(CASES.index((rule, env_id, posterior))), 0
    copy.deepcopy(agent).update(*steps[0])  # a first call runs the lines that load kernels
    while interrupts < EACH:
        rows = [steps[i] for i in generator.integers(len(steps), size=3)]
        update = rows[0] if generator.random() < 0.5 else cases.as_batch(rows)
        before = state_of(reference)
        lines = interrupted(partial(reference.update, *update), None)
        moment = generator.integers(1, lines + 1)
        interrupts += interrupted(partial(agent.update, *update), moment) == moment
        if copy.deepcopy(agent).n_updates == before["n_updates"]:
            np.testing.assert_equal(state_of(agent), before)
            agent.update(*update)
        np.testing.assert_equal(state_of(agent), state_of(reference))


def test_a_batch_of_linear_arms_never_counts_twice_at_any_line():
    problem, steps = LinearBandit(prior_variance=1), cases.random_steps("LinearBandit-v0", 20)[1]
    reference, batch = ThompsonSampling(problem=problem, seed=0), cases.as_batch(steps)
    copy.deepcopy(reference).update(*batch)
    for moment in range(1, 1 + interrupted(partial(reference.update, *batch), None)):
        agent = ThompsonSampling(problem=problem, seed=0)
        interrupted(partial(agent.update, *batch), moment)
        if not copy.deepcopy(agent).n_updates:
            agent.update(*batch)
        np.testing.assert_equal(state_of(agent), state_of(reference))


class Recorded(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.infos = []

    def step(self, action):
        result = super().step(action)
        self.infos.append(result[4])
        return result


def test_learn_on_the_articles_carries_on_after_an_interrupt():
    env, learned = Recorded(gym.make("ArticleRecommendation-v0")), []
    agent = ThompsonSampling(env, seed=0).learn(5)
    for moment in np.random.default_rng(0).integers(1, 1500, 150):
        interrupted(lambda: agent.learn(50), moment)
        learned += env.infos[: copy.deepcopy(agent).n_updates - len(learned)]
        env.infos.clear()
    reference = ThompsonSampling(problem=agent.problem)
    for info in learned:
        reference.update(None, None, 0, info)
    np.testing.assert_array_equal(agent.posterior.mean(), reference.posterior.mean())
