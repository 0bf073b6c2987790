"""LinUCB, KL-UCB and EXP3, against their formulas written out."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from agents import EXP3, KLUCB, UCB, BayesUCB
from agents.experiments import compare
from ts_gym.problems import BernoulliBandit, BinomialBridge, LinearBandit, SharedLinearBandit

NO_CONTEXT = np.ones((1, 1), np.float32)


@pytest.mark.parametrize(
    ("rule", "deviations"),
    [
        (lambda **common: UCB(optimism=0.5, **common), 0.5 * np.sqrt(2 * np.log(13))),
        (lambda **common: BayesUCB(quantile=0.9, **common), stats.norm.ppf(0.9)),
    ],
)
def test_on_shared_weights_an_index_is_of_the_score(rule, deviations):
    generator = np.random.default_rng(0)
    vectors = generator.uniform(-1, 1, (7, 3)).astype(np.float32)
    arms, rewards = generator.integers(4, size=12), generator.normal(size=12)
    agent = rule(problem=SharedLinearBandit(arms=vectors, prior_variance=2, noise_variance=0.5))
    agent.update(None, arms, rewards)
    played = vectors[arms].astype(float)
    covariance = np.linalg.inv(np.eye(3) / 2 + played.T @ played / 0.5)
    mean = vectors @ covariance @ played.T @ rewards / 0.5
    expected = mean + deviations * np.sqrt(np.diag(vectors @ covariance @ vectors.T))
    np.testing.assert_allclose(agent.optimistic_scores(NO_CONTEXT, agent.rng)[0], expected, 1e-6)
    assert agent.predict(None)[0] == expected.argmax()


def test_kl_ucb_solves_its_equation():
    plays, wins = np.array([10, 200, 5, 3, 0]), np.array([3, 190, 0, 3, 0])
    agent = KLUCB(problem=BernoulliBandit(5))
    rewards = np.concatenate([np.arange(n) < won for n, won in zip(plays, wins, strict=True)])
    agent.update(None, np.arange(5).repeat(plays), rewards.astype(float))

    def bound(n, p):
        def excess(q):
            return n * special.rel_entr([p, 1 - p], [q, 1 - q]).sum() - np.log(plays.sum() + 1)

        return optimize.brentq(excess, p + 1e-12, 1 - 1e-12)

    expected = [*map(bound, plays[:3], wins[:3] / plays[:3]), 1, 1]
    np.testing.assert_allclose(agent.optimistic_scores(NO_CONTEXT, agent.rng)[0], expected, 1e-5)


def test_exp3_weighs_each_loss_by_its_chance():
    env, losses = gym.make("BernoulliBandit-v0", probs=[0.2, 0.5, 0.8]), np.zeros(3)
    agent, (observation, _) = EXP3(env, seed=0), env.reset(seed=0)
    for t in range(1, 60):
        chances = special.softmax(-np.sqrt(np.log(3) / (3 * t)) * losses)
        np.testing.assert_allclose(agent.action_probabilities(), chances)
        arm = agent.predict(observation)[0]
        agent.update(observation, arm, reward := env.step(arm)[1])
        losses[arm] += (1 - reward) / chances[arm]


def test_exp3_is_not_fooled_by_a_log_that_favours_one_arm():
    log = pd.DataFrame({"action": [0] * 900 + [1] * 100, "reward": [1, 1, 1, 0, 0] * 200})
    log.loc[900:, "reward"] = [1, 1, 0, 0, 0] * 20
    agent = EXP3(problem=BernoulliBandit(2), rate=0.01, seed=0)
    agent.predict(None)
    np.testing.assert_allclose(agent.fit(log).action_probabilities(), special.softmax([-4, -6]))


def test_the_baselines_rank_as_their_bounds_do():
    names = ["kl-ucb", "ucb", "exp3"]
    result = compare("BernoulliBandit-v0", dict(zip(names, names, strict=True)), runs=300, jobs=1)
    regret = result.summary().regret
    assert regret["kl-ucb"] < regret["ucb"] < 2 * np.sqrt(1000 * 3 * np.log(3))
    assert regret["exp3"] < 2 * np.sqrt(1000 * 3 * np.log(3))


@pytest.mark.parametrize(
    ("problem", "message"), [(LinearBandit(), "reward_range"), (BinomialBridge(2), "needs arms")]
)
def test_exp3_refuses_what_it_cannot_play(problem, message):
    with pytest.raises(ValueError, match=message):
        EXP3(problem=problem)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "arguments", "runs", "most"),
    [
        ("SharedLinearBandit-v0", {}, 300, (0.9, 1)),
        ("SharedLinearBandit-v0", {"changing": True}, 200, (0.9, 1)),
        ("ProductAssortment-v0", {}, 200, (0.95, 1.3)),
        ("BinaryBridge-v0", {"n_stages": 12}, 24, (0.7, 1)),
        ("NeuralBandit-v0", {"n_actions": 40, "n_inputs": 40, "n_hidden": 20}, 24, (1, 1.2)),
    ],
)
def test_index_rules_keep_up_with_thompson_where_actions_share_weights(
    env_id, arguments, runs, most
):
    agents = {"ts": "ts", "gittins": "gittins:horizon=300", "bayes-ucb": "bayes-ucb"}
    result = compare(env_id, agents, env_kwargs=arguments, runs=runs, horizon=300, jobs=1)
    regret = result.summary().regret
    assert (regret[["gittins", "bayes-ucb"]] / regret["ts"] < list(most)).all()
