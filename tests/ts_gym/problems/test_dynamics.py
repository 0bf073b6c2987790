"""What the envs produce, against the stated models."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from tests.cases import ENV_IDS, make, make_vec

N = 20_000


def one_step(env_id, **arguments):
    """Many outcomes of one action on one instance."""
    env = make_vec(env_id, N, **arguments)
    env.reset(seed=0)
    env.single_action_space.seed(1)
    _, rewards, _, _, info = env.step(np.stack([env.single_action_space.sample()] * N))
    return env, rewards, info


@pytest.mark.parametrize("env_id", sorted(set(ENV_IDS) - {"DeepChain-v0"}))
def test_the_expected_reward_is_the_mean_reward(env_id):
    _, rewards, info = one_step(env_id)
    surprise = rewards - info["expected_reward"]
    assert abs(surprise.mean()) <= 4 * surprise.std() / N**0.5


def test_independent_times_are_log_normal_around_theta():
    env, rewards, info = one_step("BinomialBridge-v0", noise_variance=0.5)
    path = info["observed"][0]
    z = np.log(info["outcome"][:, path] / env.theta[0, path]) + 0.25
    assert stats.kstest(z.ravel(), stats.norm(0, 0.5**0.5).cdf).pvalue > 1e-3
    assert rewards == pytest.approx(-info["outcome"].sum(axis=1))


def test_correlated_times_have_the_stated_covariance():
    env = gym.make_vec("CorrelatedBridge-v0", N, n_stages=4)
    route = [(0, 0), (0, 1), (1, 1), (2, 1), (2, 2)]  # above the diagonal, and then below it
    env.reset(seed=0)
    info = env.step(np.stack([env.problem.encode(route)] * N))[4]
    path = info["observed"][0]
    z = np.log(info["outcome"][:, path] / env.theta[0, path]) + 0.5
    thirds = [[3, 2, 1, 1], [2, 3, 1, 1], [1, 1, 3, 2], [1, 1, 2, 3]]
    np.testing.assert_allclose(np.cov(z.T), np.array(thirds) / 3, atol=0.04)
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=0.03)
    assert gym.make("CorrelatedBridge-v0").unwrapped.problem.model.halves.sum() == 110


def test_the_binary_bridge_is_logistic_in_the_total_time():
    env, _, info = one_step("BinaryBridge-v0")
    assert info["expected_reward"][0] == pytest.approx(
        expit(4 - env.theta[0] @ (info["action"][0] < 0))
    )


def test_articles_and_their_users():
    env, _, info = one_step("ArticleRecommendation-v0")
    chances = expit(info["context"] @ env.theta[0].T)
    np.testing.assert_allclose(info["optimal_reward"], chances.max(axis=1))
    np.testing.assert_allclose(info["expected_reward"], chances[:, info["action"][0]])
    np.testing.assert_allclose(info["context"].mean(axis=0), [1] + [1 / 6] * 6, atol=0.012)


def test_a_cascade_is_read_down_to_the_first_click():
    env, rewards, info = one_step("CascadingBandit-v0", prior=(2, 3))
    first, second = env.problem.decode(info["action"][0])
    assert info["observed"][:, first].all()
    assert np.array_equal(info["observed"][:, second], info["outcome"][:, first] == 0)
    assert np.array_equal(rewards, info["outcome"].sum(axis=1))


@pytest.mark.parametrize(
    ("env_id", "part", "prior"),
    [
        ("CascadingBandit-v0", np.s_[:, 0], stats.beta(1, 40)),
        ("BinomialBridge-v0", np.s_[:, 3], stats.lognorm(1, scale=np.exp(-0.5))),
        ("BinaryBridge-v0", np.s_[:, 3], stats.gamma(2, scale=0.5)),
        ("ArticleRecommendation-v0", np.s_[:, 1, 2], stats.norm()),
        ("ProductAssortment-v0", np.s_[:, 1, 1], stats.norm()),
        ("ProductAssortment-v0", np.s_[:, 1, 2], stats.norm(0, 0.2**0.5)),
    ],
)
def test_instances_come_from_the_prior(env_id, part, prior):
    theta = make_vec(env_id, N, instance_seed=range(N)).theta
    assert stats.kstest(theta[part], prior.cdf).pvalue > 1e-3


def test_neural_rewards_have_the_variance_of_the_stated_network():
    env = make_vec("NeuralBandit-v0", N, instance_seed=range(N))
    inputs = env.problem.model.inputs
    assert (inputs[:, -1] == 1).all()
    np.testing.assert_allclose(env.theta.var(axis=0), 4 * (inputs**2).sum(axis=1) / 2, rtol=0.08)


def test_an_oracle_has_no_regret_while_the_best_arm_changes():
    env, best_arms = make("DriftingBandit-v0", drift=0.2), set()
    env.reset(seed=0)
    for _ in range(300):
        best_arms.add(best := env.unwrapped.theta.argmax())
        assert env.step(best)[4]["regret"] == 0
    assert len(best_arms) == 3


def test_drift_restarts_only_on_a_seeded_reset():
    env = make("DriftingBandit-v0")
    env.reset(seed=0)
    first = env.unwrapped.theta
    env.step(0)
    drifted = env.unwrapped.theta
    env.reset()
    assert np.array_equal(env.unwrapped.theta, drifted)
    env.reset(seed=5)
    assert np.array_equal(env.unwrapped.theta, first)
    assert not np.array_equal(first, drifted)


def test_the_revealing_action_pays_half_over_theta():
    env = gym.make("RevealingAction-v0", instance_seed=3)
    env.reset(seed=0)
    paying = round(0.5 / env.step(0)[1])
    assert [env.step(action)[1] for action in range(1, 21)] == [i == paying for i in range(1, 21)]


def test_a_drifting_picture_shows_the_theta_of_the_step_that_it_labels(monkeypatch):
    env, drawn = gym.make("DriftingBandit-v0", render_mode="rgb_array"), []
    monkeypatch.setattr(
        type(env.unwrapped.problem), "draw", lambda *given: drawn.append(given[2][0])
    )
    env.reset(seed=0)
    info = env.step(0)[4]
    env.render()
    assert (drawn[0][0], drawn[0].max()) == (info["expected_reward"], info["optimal_reward"])
