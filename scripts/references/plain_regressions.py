"""Article recommendation and product assortment, in plain NumPy."""

from itertools import product

import numpy as np
from scipy.special import expit

from .plain_arms import with_ties_broken

SUBSETS = np.array(list(product([0.0, 1.0], repeat=6)))


def articles(rng, runs, steps, rule):
    """§7.1, by Laplace's approximation. There are 64 kinds of user, so counts are the history."""
    users = np.column_stack([np.ones(64), SUBSETS])
    squares = (users[:, :, None] * users[:, None, :]).reshape(64, 49)
    theta = rng.standard_normal((runs, 3, 7))
    mode, covariance = np.zeros(theta.shape), np.tile(np.eye(7), (runs, 3, 1, 1))
    views, clicks = np.zeros((2, runs, 3, 64))
    run, regret = np.arange(runs), np.zeros(runs)
    for _ in range(steps):
        kind = (rng.random((runs, 6)) < 1 / 6) @ 2 ** np.arange(6)[::-1]
        logits = np.matvec(mode, users[kind])
        if rule == "ts":  # a Gaussian draw of the weights gives a Gaussian logit
            variances = np.matvec(covariance.reshape(runs, 3, 49), squares[kind])
            logits = rng.normal(logits, np.sqrt(variances))
        shown = with_ties_broken(rng, logits).argmax(axis=1)
        chances = expit(np.matvec(theta, users[kind]))
        regret += chances.max(axis=1) - chances[run, shown]
        views[run, shown, kind] += 1
        clicks[run, shown, kind] += rng.random(runs) < chances[run, shown]

        unsettled = run
        while len(unsettled):  # Newton's method, for the article shown
            at = unsettled, shown[unsettled]
            p = expit(mode[at] @ users.T)
            hessian = np.eye(7) + ((views[at] * p * (1 - p)) @ squares).reshape(-1, 7, 7)
            covariance[at] = np.linalg.inv(hessian)
            step = np.matvec(covariance[at], (clicks[at] - views[at] * p) @ users - mode[at])
            mode[at] += step
            unsettled = unsettled[np.abs(step).max(axis=1) > 0.01]  # the next would be about 10⁻⁴
    return regret


def assortment(rng, runs, steps):
    """§7.2, by Thompson sampling: a Bayesian regression for each product's log demand."""

    def profits(theta):
        return (np.exp(theta @ SUBSETS.T + noise / 2) * SUBSETS.T).mean(axis=1)

    noise, prior = 0.04, np.where(np.eye(6), 1.0, 0.2)
    theta = rng.normal(0, np.sqrt(prior), (runs, 6, 6))
    gaps = profits(theta).max(axis=1, keepdims=True) - profits(theta)
    mean, covariance = np.zeros(theta.shape), np.tile(prior[:, None] * np.eye(6), (runs, 1, 1, 1))
    regret = np.zeros(runs)
    for _ in range(steps):
        draw = mean + np.matvec(np.linalg.cholesky(covariance), rng.standard_normal(mean.shape))
        chosen = profits(draw).argmax(axis=1)
        regret += gaps[np.arange(runs), chosen]
        x = SUBSETS[chosen]
        surprise = rng.normal(np.matvec(theta - mean, x), np.sqrt(noise))
        spread = np.matvec(covariance, x[:, None])
        gain = spread * (x / (noise + np.matvec(spread, x)))[..., None]  # 0 if it was not offered
        mean += gain * surprise[..., None]
        covariance -= gain[..., :, None] * spread[..., None, :]
    return regret
