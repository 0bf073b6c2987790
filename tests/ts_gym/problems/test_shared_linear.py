import gymnasium as gym
import numpy as np
import pytest

from agents import ThompsonSampling

ENV, VECTORS, WEIGHTS = "SharedLinearBandit-v0", [[1, 0], [0, 2], [1, 1]], [0.5, -1]


def test_given_vectors_and_weights_set_the_rewards():
    env = gym.make(ENV, arms=VECTORS, weights=WEIGHTS, noise_variance=4, max_episode_steps=-1)
    env.reset(seed=0)
    assert [env.step(arm)[4]["regret"] for arm in range(3)] == [0, 2.5, 1]
    rewards = [env.step(1)[1] for _ in range(4000)]
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((-2, 2), abs=0.1)


def test_changing_vectors_are_the_observation():
    env = gym.make(ENV, n_arms=4, weights=WEIGHTS, changing=True)
    seen = [env.reset(seed=0)[0]]
    for arm in range(4):
        scores = seen[-1].reshape(4, 2) @ WEIGHTS
        following, *_, info = env.step(arm)
        assert info["regret"] == pytest.approx(scores.max() - scores[arm], abs=1e-6)
        seen.append(following)
    assert len(np.unique(seen, axis=0)) == len(seen)
    agent = ThompsonSampling(env, seed=0).learn(1500)
    np.testing.assert_allclose(agent.posterior.mean(), WEIGHTS, atol=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arms": VECTORS, "changing": True}, "either arms"),
        ({"arms": VECTORS, "weights": [1, 2, 3]}, "n_features"),
        ({"arms": VECTORS, "n_arms": 5}, "n_arms"),
        ({"arms": [[1, np.nan]]}, "arms"),
    ],
)
def test_arguments_that_disagree_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ENV, **arguments)


def test_separate_arms_take_given_weights():
    env = gym.make("LinearBandit-v0", weights=[[1, 2], [0, -3]], noise_std=0)
    (feature,), _ = env.reset(seed=0)
    assert env.step(0)[1] == pytest.approx(1 + 2 * feature)
    env = gym.make("LinearBandit-v0", weights=[3, 5])
    env.reset(seed=0)
    assert env.step(0)[4]["regret"] == 2
