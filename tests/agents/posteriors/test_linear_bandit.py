"""Linear arms with unknown noise, against the textbook normal-inverse-gamma posterior."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from agents import Greedy, ThompsonSampling
from agents.posteriors import Exact
from agents.posteriors.exact.unknown_noise import PRIOR_SHAPE
from ts_gym.problems import LinearBandit


def history(rows=40):
    generator = np.random.default_rng(0)
    features = generator.uniform(-1, 1, (rows, 2)).astype(np.float32)
    arms = generator.integers(2, size=rows)  # arm 2 is never played
    rewards = 7 + arms + 2 * features[:, 0] + (1 + arms) * generator.normal(size=rows)
    return features, arms, rewards


def textbook_marginals(features, arms, rewards, arm, prior_variance):
    """Student's t, for each of the arm's weights."""
    x = np.column_stack([np.ones(len(arms)), features])[arms == arm]
    y, prior_mean = rewards[arms == arm], np.array([rewards.mean(), 0, 0])
    precision = np.eye(3) / prior_variance + x.T @ x
    mean = np.linalg.solve(precision, prior_mean / prior_variance + x.T @ y)
    squares = y @ y + prior_mean @ prior_mean / prior_variance - mean @ precision @ mean
    distances = rewards - (y.mean() if len(y) else rewards.mean())
    shape, scale = PRIOR_SHAPE + len(y) / 2, PRIOR_SHAPE * np.mean(distances**2) + squares / 2
    return stats.t(2 * shape, mean, np.sqrt(scale / shape * np.diag(np.linalg.inv(precision))))


@pytest.mark.parametrize("prior_variance", [1.0, 25.0])
@pytest.mark.parametrize("arm", range(3))
def test_posterior_is_the_textbook_one(arm, prior_variance):
    agent = ThompsonSampling(problem=LinearBandit(3, 2, prior_variance), seed=0)
    agent.update(*history())
    expected = textbook_marginals(*history(), arm, prior_variance)
    assert agent.posterior.mean()[arm] == pytest.approx(expected.mean())
    assert agent.posterior.std()[arm] == pytest.approx(expected.std())
    levels = expected.cdf(agent.posterior.sample(20_000, seed=0)[:, arm])
    assert stats.kstest(levels, "uniform").pvalue.min() > 1e-3


def actions_taken(scale, offset):
    env = gym.make("LinearBandit-v0")
    agent = ThompsonSampling(problem=env.unwrapped.problem, seed=0)
    observation, _ = env.reset(seed=0)
    actions = []
    for _ in range(300):
        action, _ = agent.predict(observation)
        following, reward, *_ = env.step(action)
        agent.update(observation, action, scale * reward + offset)
        observation = following
        actions.append(action)
    return actions


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e6), (100, -5000)])
def test_choices_ignore_the_units_and_the_zero_of_rewards(scale, offset):
    assert actions_taken(scale, offset) == actions_taken(1, 0)


@pytest.mark.parametrize("value", [0.0, 3.0, -1e6])
def test_arms_whose_rewards_are_all_equal_are_all_played(value):
    agent = ThompsonSampling(problem=LinearBandit(3, 0), seed=0)
    agent.update(None, [0] * 5 + [1] * 5, [value] * 10)
    assert agent.action_probabilities().min() > 0.2


@pytest.mark.parametrize("rival_plays", [3, 100_000])
def test_an_arm_that_paid_only_zeros_keeps_a_chance_against_a_steady_one(rival_plays):
    agent = ThompsonSampling(problem=LinearBandit(2, 0), seed=0)
    arms = [0, 0] + [1] * rival_plays
    agent.update(None, arms, arms)
    assert agent.action_probabilities()[0] > 0.05


def test_the_best_arm_recovers_from_three_zeros():
    found = 0
    for seed in range(20):
        agent, generator = (
            ThompsonSampling(problem=LinearBandit(2, 0), seed=seed),
            np.random.default_rng(seed),
        )
        agent.update(None, [0, 0, 0], [0, 0, 0])
        for _ in range(1000):
            arm, _ = agent.predict(None)
            agent.update(None, arm, 0.3 if arm else float(generator.random() < 0.5))
        found += agent.posterior.mean()[:, 0].argmax() == 0
    assert found >= 18


@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_window_gives_the_posterior_of_its_rows(offset):
    features, arms, rewards = history(130)
    agent = ThompsonSampling(problem=LinearBandit(3, 2), posterior=Exact(window=50), seed=0)
    agent.update(features, arms, rewards + offset)
    expected = textbook_marginals(features[-50:], arms[-50:], rewards[-50:], 1, 1.0)
    assert agent.posterior.mean()[1] - [offset, 0, 0] == pytest.approx(expected.mean(), abs=1e-4)
    assert agent.posterior.std()[1] == pytest.approx(expected.std(), rel=1e-3)


@pytest.mark.parametrize("forgetting", [Exact(decay=0.05), Exact(window=7)], ids=str)
def test_forgetting_survives_rewards_that_fit_exactly(forgetting):
    features, arms, rewards = history(300)
    agent = ThompsonSampling(problem=LinearBandit(3, 2), posterior=forgetting, seed=0)
    agent.update(features, arms, np.where(np.arange(300) < 50, rewards, 0))
    assert agent.posterior.mean() == pytest.approx(0, abs=1e-3)


def test_env_pays_a_linear_mean_with_each_arm_s_noise():
    env = gym.make("LinearBandit-v0", n_arms=2, noise_std=[0.5, 2], reward_scale=10)
    weights = env.unwrapped.theta
    observation, _ = env.reset(seed=0)
    errors = []
    for step in range(1000):
        mean = weights[step % 2] @ [1, *observation]
        observation, reward, *_, info = env.step(step % 2)
        assert info["expected_reward"] == pytest.approx(mean)
        errors.append(reward - mean)
    assert np.reshape(errors, (-1, 2)).std(axis=0) == pytest.approx([5, 20], rel=0.1)


def test_collinear_unscaled_features_give_the_least_squares_predictions():
    generator = np.random.default_rng(0)
    size = generator.uniform(0, 1e6, 50_000).astype(np.float32)
    features = np.column_stack([size, size, 2 * size])
    agent = Greedy(problem=LinearBandit(1, 3), seed=0)
    agent.update(
        features, np.zeros(len(size), int), 3 + 1e-3 * size + generator.normal(size=50_000)
    )
    predictions = agent.posterior.sample(100, seed=0)[:, 0] @ [1, 5e5, 5e5, 1e6]
    assert predictions == pytest.approx(503, abs=0.1)
