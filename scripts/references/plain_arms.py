"""Bernoulli arms and cascades in plain NumPy. Each function returns every run's total regret."""

import numpy as np


def arms(rng, runs, steps, rule, n=3, probs=None, prior=(1, 1), assumed=None, drift=0, decay=0):
    """§3 and §6.3. The env has `prior` and `drift`; the agent believes in `assumed` and `decay`."""
    env_prior, own_prior = (
        np.array([np.full((runs, n), part, float) for part in pair])
        for pair in (prior, assumed or prior)
    )
    env, own = env_prior.copy(), own_prior.copy()  # (α or β, run, arm)
    theta = rng.beta(*env) if probs is None else np.tile(probs, (runs, 1))
    run, regret = np.arange(runs), np.zeros(runs)
    for _ in range(steps):
        if rule == "ts":
            arm = rng.beta(*own).argmax(axis=1)
        else:
            arm = with_ties_broken(rng, own[0] / own.sum(axis=0)).argmax(axis=1)
        regret += theta.max(axis=1) - theta[run, arm]
        failed = (rng.random(runs) >= theta[run, arm]).astype(int)
        own += decay * (own_prior - own)
        own[failed, run, arm] += 1
        if drift:
            env += drift * (env_prior - env)
            env[failed, run, arm] += 1
            theta = rng.beta(*env)
    return regret


def cascade(rng, runs, steps, optimism=None, items=50, slots=10):
    """§7.3: Thompson sampling, or with an `optimism`, upper confidence bounds."""
    alpha, beta = np.full((runs, items), 1.0), np.full((runs, items), 40.0)
    theta = rng.beta(alpha, beta)
    least_chance_of_none = np.sort(1 - theta)[:, :slots].prod(axis=1)
    run, regret = np.arange(runs)[:, None], np.zeros(runs)
    for t in range(1, steps + 1):
        if optimism is None:
            scores = rng.beta(alpha, beta)
        else:
            bonus = optimism * np.sqrt(1.5 * np.log(t) / (alpha + beta))
            scores = with_ties_broken(rng, alpha / (alpha + beta) + bonus)
        shown = np.argsort(-scores)[:, :slots]
        regret += (1 - theta[run, shown]).prod(axis=1) - least_chance_of_none
        attracts = rng.random(shown.shape) < theta[run, shown]
        read = attracts.cumsum(axis=1) - attracts == 0  # nothing above it was clicked
        alpha[run, shown] += read & attracts
        beta[run, shown] += read & ~attracts
    return regret


def with_ties_broken(rng, scores):
    return scores + 1e-11 * rng.random(scores.shape)
