"""Beta arms that learn their prior from each other (§6.1)."""

import math
from typing import Any

import numpy as np

from agents.posteriors.base import Conjugate, require_sound
from agents.posteriors.exact.pooling import fit_beta, is_due
from agents.posteriors.exact.registry import conjugate_to
from agents.posteriors.marginals.beta import BetaMarginals
from ts_gym.models import Evidence, PooledBernoulliModel
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import for_each_run, zeros
from ts_gym.numerics.compiled import Array, allocating_kernel, checked_kernel, kernel
from ts_gym.numerics.streams import Streams


@conjugate_to(PooledBernoulliModel)
class PooledBetaPosterior(Conjugate):
    """θₖ ~ Beta(α + `successes`, β + `failures`), where (α, β) is the run's fitted `prior`."""

    state_names = ("successes", "failures", "prior", "news")

    def __init__(self, model: PooledBernoulliModel, rng: Streams) -> None:
        self.model = model
        self.successes, self.failures = (zeros(len(rng), *model.shape) for _ in range(2))
        self.prior = for_each_run(np.ones(2), rng)
        self.news = zeros(len(rng))

    def update(self, evidence: Evidence, rng: Streams) -> None:
        successes, failures, news = self.successes, self.failures, self.news
        if _count(successes, failures, news, rng.runs, evidence.units, evidence.values):
            _refit(successes, failures, news, self.prior)

    def sample(self, rng: Streams) -> Array:
        theta = np.empty((len(rng.runs), self.successes.shape[1]))
        _draw(self.successes, self.failures, self.prior, rng.state, rng.runs, theta)
        return theta

    def estimate(self, runs: Array) -> Array:
        return self.marginals(runs).mean

    def moments(self, runs: Array) -> tuple[Array, Array]:
        beliefs = self.marginals(runs)
        return beliefs.mean, beliefs.std

    def marginals(self, runs: Array, features: Array | None = None) -> Any:
        if features is not None:
            return None
        prior = self.prior.take(runs, axis=0)
        alpha, beta = prior[:, :1], prior[:, 1:]
        successes, failures = self.successes.take(runs, axis=0), self.failures.take(runs, axis=0)
        return BetaMarginals(alpha + successes, beta + failures, (alpha, beta))

    def restored(self) -> None:
        counts = np.append(self.successes, self.failures)
        require_sound("counts", counts, self.news, positive=self.prior, holds=counts >= 0)

    def renumber(self, numbers: Array) -> None:
        self.news[:] = np.inf  # an arm that has gone has no more say in the prior
        _refit(self.successes, self.failures, self.news, self.prior)

    def natural(self) -> list[Array]:
        return [self.successes.copy(), self.failures.copy()]

    def set_natural(self, parameters: list[Array]) -> None:
        self.successes, self.failures = (np.maximum(counts, 0) for counts in parameters)


@checked_kernel
def _count(
    successes: Array, failures: Array, news: Array, runs: Array, units: Array, values: Array
) -> bool:
    """Returns whether any run's prior is now due to be fitted."""
    due = False
    for row, run in enumerate(runs):
        for j, value in enumerate(values[row]):
            if not math.isnan(value):
                unit = units[row, j]
                news[run] += value / (successes[run, unit] + 1)
                news[run] += (1 - value) / (failures[run, unit] + 1)
                successes[run, unit] += value
                failures[run, unit] += 1 - value
        due |= is_due(news[run], successes.shape[1])
    return due


@allocating_kernel
def _refit(successes: Array, failures: Array, news: Array, prior: Array) -> None:
    for run in range(len(news)):
        if is_due(news[run], successes.shape[1]):
            prior[run, 0], prior[run, 1] = fit_beta(successes[run], failures[run])
            news[run] = 0


@kernel
def _draw(
    successes: Array, failures: Array, prior: Array, state: Array, runs: Array, out: Array
) -> None:
    for row, run in enumerate(runs):
        alpha, beta = prior[run, 0], prior[run, 1]
        for k in range(out.shape[1]):
            out[row, k] = draws.beta(state, run, alpha + successes[run, k], beta + failures[run, k])
