"""Small problems whose posteriors are worked out here, without the library's own maths."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy import stats
from scipy.special import log_expit

import ts_gym  # noqa: F401
from agents import ThompsonSampling


class Known(NamedTuple):
    """Data, and the posterior's moments on the scale that `view` maps θ to."""

    env: gym.Env
    steps: list
    mean: np.ndarray
    variance: np.ndarray
    view: object = np.asarray

    def agent(self, posterior, seed=0):
        agent = ThompsonSampling(self.env, posterior=posterior, seed=seed)
        for step in self.steps:
            agent.update(*step)
        return agent

    def errors(self, draws):
        """The worst error of a mean (in deviations), of a variance, and autocorrelation."""
        draws = self.view(draws).reshape(len(draws), -1)
        centred = draws - draws.mean(axis=0)
        variance = centred.var(axis=0)
        return (
            abs((draws.mean(axis=0) - self.mean.ravel()) / np.sqrt(self.variance.ravel())).max(),
            abs(variance / self.variance.ravel() - 1).max(),
            abs((centred[1:] * centred[:-1]).mean(axis=0) / variance).max(),
        )


def random_steps(env, n, seed=0):
    env.action_space.seed(seed)
    observation, _ = env.reset(seed=seed)
    steps = []
    for _ in range(n):
        action = env.action_space.sample()
        following, reward, _, _, info = env.step(action)
        steps.append((observation, action, reward, info))
        observation = following
    return steps


def weighted_moments(points, log_weights):
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    mean = weights @ points
    return mean, weights @ (points - mean) ** 2


def arms(n):
    """A closed form."""
    env = gym.make("BernoulliBandit-v0", probs=[0.5, 0.9, 0.02])
    steps = random_steps(env, n)
    counts = np.ones((2, 3))
    for _, action, reward, _ in steps:
        counts[1 - int(reward), action] += 1
    return Known(env, steps, *stats.beta(*counts).stats())


def article_grid(steps, article=0):
    """The log posterior of one article's two weights, on a grid."""
    axis = np.linspace(-6, 6, 601)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    rows = [[*(obs * (2 * reward - 1))] for obs, action, reward, _ in steps if action == article]
    signed, counts = np.unique(np.reshape(rows, (-1, 2)), axis=0, return_counts=True)
    return grid, -(grid**2).sum(axis=1) / 2 + log_expit(grid @ signed.T) @ counts


def articles(n):
    """By quadrature."""
    env = gym.make("ArticleRecommendation-v0", n_articles=2, n_features=2, feature_probability=0.5)
    steps = random_steps(env, n)
    moments = [weighted_moments(*article_grid(steps, article)) for article in range(2)]
    return Known(env, steps, *np.stack(moments, axis=1))


def gaussian_log_times(problem, steps, correlated):
    """The mean and covariance of ln θ, from the tutorial's dense formulas."""
    size = len(problem.edges)
    half = np.array([(v[1] + u[1]) > (v[0] + u[0]) for u, v in problem.edges])
    precision, shift = np.eye(size), np.full(size, -0.5)
    for *_, info in steps:
        path = np.flatnonzero(info["observed"])
        noise = np.eye(len(path))
        if correlated:
            noise = (noise + 1 + (half[path, None] == half[path])) / 3
        precision[np.ix_(path, path)] += np.linalg.inv(noise)
        shift[path] += np.linalg.solve(noise, np.log(info["outcome"][path]) + 0.5)
    covariance = np.linalg.inv(precision)
    return covariance @ shift, covariance


def bridge(n, env_id="BinomialBridge-v0", n_stages=4):
    """A closed form, for ln θ."""
    env = gym.make(env_id, n_stages=n_stages)
    steps = random_steps(env, n)
    mean, covariance = gaussian_log_times(env.unwrapped.problem, steps, "Correlated" in env_id)
    return Known(env, steps, mean, covariance.diagonal(), np.log)


def correlated_bridge(n, n_stages=4):
    return bridge(n, "CorrelatedBridge-v0", n_stages)


def binary_bridge(n):
    """By importance sampling from the prior."""
    env = gym.make("BinaryBridge-v0", n_stages=2)
    steps = random_steps(env, n)
    theta = np.random.default_rng(0).gamma(2, 0.5, (1_000_000, 4))
    rows = [[*(info["action"] < 0), 2 * reward - 1] for _, _, reward, info in steps]
    seen, counts = np.unique(np.reshape(rows, (-1, 5)), axis=0, return_counts=True)
    log_weights = log_expit((2 - theta @ seen[:, :4].T) * seen[:, 4]) @ counts
    return Known(env, steps, *weighted_moments(theta, log_weights))


CASES = {
    "arms": arms,
    "bridge": bridge,
    "correlated bridge": correlated_bridge,
    "binary bridge": binary_bridge,
    "articles": articles,
}
