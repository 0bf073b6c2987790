"""The bridge with binary feedback, in plain NumPy (example 5.1).

θₑ ~ Gamma(2, ½), and a trip is good with chance logistic(20 − Σθₑ).
"""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from .plain_arms import with_ties_broken
from .plain_bridges import EDGES, STAGES, along, shortest_path


def binary_bridge(rng, runs, steps, rule):
    """`rule` is "greedy", or Thompson sampling by "laplace" or "hamiltonian"."""
    theta = rng.gamma(2, 0.5, (runs, EDGES))
    best = expit(STAGES - along(theta, shortest_path(theta)).sum(axis=1))
    paths, good = np.zeros((steps, runs, STAGES), np.int32), np.zeros((steps, runs))
    laplace, chain, regret = Laplace(runs), np.log(rng.gamma(2, 0.5, theta.shape)), np.zeros(runs)
    for t in range(steps):
        trips = Trips(paths[:t], good[:t])
        if rule == "hamiltonian":
            chain = hamiltonian(rng, chain, trips)
            guess = np.exp(chain)
        else:
            guess = laplace.fit(trips)
            if rule == "laplace":
                guess = guess + np.matvec(laplace.root, rng.standard_normal(guess.shape))
        paths[t] = shortest_path(with_ties_broken(rng, guess.clip(0)))
        chance = expit(STAGES - along(theta, paths[t]).sum(axis=1))
        good[t] = rng.random(runs) < chance
        regret += best - chance
    return regret


class Trips:
    """The history. `used` has a row for each step and run, and a column for each run and edge."""

    def __init__(self, paths, good):
        self.paths, self.good, (self.steps, self.runs) = paths, good, good.shape
        columns = (paths + EDGES * np.arange(self.runs, dtype=np.int32)[:, None]).ravel()
        starts = np.arange(0, columns.size + 1, STAGES, dtype=np.int32)
        shape = good.size, self.runs * EDGES
        self.used = csr_array((np.ones(columns.size), columns, starts), shape)

    def logits(self, theta):
        return STAGES - (self.used @ theta.ravel()).reshape(self.good.shape)

    def log_likelihood(self, theta):
        return log_expit((2 * self.good - 1) * self.logits(theta)).sum(axis=0)

    def gradient(self, theta):
        errors = expit(self.logits(theta)) - self.good
        return (self.used.T @ errors.ravel()).reshape(theta.shape)


def hamiltonian(rng, start, trips):
    """One Metropolis-adjusted trajectory in u = ln θ, whose log prior is 2u − 2eᵘ."""

    def energy(u, momentum):
        rest = (momentum**2 / 2 - 2 * u + 2 * np.exp(u)).sum(axis=1)
        return rest - trips.log_likelihood(np.exp(u))

    def force(u):
        return 2 + np.exp(u) * (trips.gradient(np.exp(u)) - 2)

    leaps = round(6 * np.sqrt(1 + trips.steps / 50))  # data makes the density stiffer
    size = rng.uniform(1.0, 1.5, (len(start), 1)) / leaps  # in all, a quarter of the prior's period
    u, momentum = start, rng.standard_normal(start.shape)
    before, push = energy(u, momentum), force(u)
    for _ in range(leaps):
        momentum = momentum + size / 2 * push
        u = (u + size * momentum).clip(max=30)  # so far out, it is rejected anyway
        push = force(u)
        momentum = momentum + size / 2 * push
    accepted = -rng.exponential(size=len(u)) < before - energy(u, momentum)
    return np.where(accepted[:, None], u, start)


class Laplace:
    """N(mode, root rootᵀ). The log prior is ln θ − 2θ.

    The mode is found at every step. The Hessian is rebuilt for every 20 trips, or if the search
    is slow; between those, each trip only adds its own curvature.
    """

    def __init__(self, runs):
        self.mode, self.root = np.full((runs, EDGES), 0.5), np.tile(np.eye(EDGES) / 2, (runs, 1, 1))

    def fit(self, trips):
        if trips.steps:
            self.add_curvature(trips.paths[-1])
        for iteration in range(1, 200):
            whitened = np.vecmat(1 / self.mode - 2 + trips.gradient(self.mode), self.root)
            unsettled = np.linalg.norm(whitened, axis=1) > 0.05  # in standard deviations
            self.climb(trips, np.matvec(self.root, whitened))
            if not unsettled.any():
                self.rebuild(trips, range(trips.runs) if trips.steps % 20 == 0 else [])
                return self.mode
            self.rebuild(trips, np.flatnonzero(unsettled) if iteration > 1 else [])
        raise ArithmeticError("Newton's method did not converge")

    def climb(self, trips, step):
        """Halve each run's step until it keeps θ positive, and gains."""

        def height(theta):
            return (np.log(theta.clip(1e-300)) - 2 * theta).sum(axis=1) + trips.log_likelihood(
                theta
            )

        before = height(self.mode)
        while (worse := height(self.mode + step) < before - 1e-9).any():
            step[worse] /= 2
        self.mode = self.mode + step

    def add_curvature(self, path):
        """Potter's rank-one update of a covariance's square root."""
        chance = expit(STAGES - along(self.mode, path).sum(axis=1))
        for root, edges, weight in zip(self.root, path, chance * (1 - chance), strict=True):
            v = root[edges].sum(axis=0)
            root -= np.outer(root @ v * (1 - (1 + weight * v @ v) ** -0.5) / (v @ v), v)

    def rebuild(self, trips, runs):
        for run in runs:
            used = np.zeros((trips.steps, EDGES))
            np.put_along_axis(used, trips.paths[:, run], 1, axis=1)
            chance = expit(STAGES - used @ self.mode[run])
            used *= np.sqrt(chance * (1 - chance))[:, None]
            self.root[run] = dtrtri(cholesky(used.T @ used + np.diag(self.mode[run] ** -2)))[0]
