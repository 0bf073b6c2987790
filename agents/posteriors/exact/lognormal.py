"""The log-normal posterior of independent edge times (§4, example 4.1)."""

import math

import numpy as np

from agents.posteriors.base import Conjugate, Marginals
from ts_gym.models import Evidence, LogNormalModel
from ts_gym.numerics.arrays import for_each_run
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams


class LogNormalPosterior(Conjugate):
    """ln θₑ ~ N(`mu`, `sigma`²), independently for each edge."""

    model: LogNormalModel

    def __init__(self, model: LogNormalModel, rng: Streams) -> None:
        self.model = model
        self.mu = for_each_run(model.mean + model.log_scale, rng)
        self.sigma = for_each_run(np.sqrt(model.variance), rng)

    def update(self, evidence: Evidence, rng: Streams) -> None:
        noise = self.model.noise_variance
        _condition(self.mu, self.sigma, noise, rng.runs, evidence.units, evidence.values)

    def sample(self, rng: Streams) -> Array:
        log_theta = rng.normal(self.mu, self.sigma)
        return np.exp(log_theta, out=log_theta)

    def estimate(self, runs: Array) -> Array:
        return np.exp(self.mu + self.sigma**2 / 2).take(runs, axis=0)

    def moments(self, runs: Array) -> tuple[Array, Array]:
        return lognormal_moments(self.mu[runs], self.sigma[runs])

    def marginals(self, runs: Array, features: Array | None = None) -> Marginals:
        mu, sigma = self.mu.take(runs, axis=0), self.sigma.take(runs, axis=0)
        return Marginals(mu, sigma, self.model.noise_variance, np.exp)

    def natural(self) -> list[Array]:
        precision = self.sigma**-2
        return [precision, precision * np.nan_to_num(self.mu, neginf=0)]

    def set_natural(self, parameters: list[Array]) -> None:
        precision, shift = parameters
        self.mu, self.sigma = shift / precision + self.model.log_scale, precision**-0.5


def lognormal_moments(mu: Array, sigma: Array) -> tuple[Array, Array]:
    mean = np.exp(mu + sigma**2 / 2)
    return mean, mean * np.sqrt(np.expm1(sigma**2))


@kernel
def _condition(
    mu: Array, sigma: Array, noise_variance: float, runs: Array, edges: Array, values: Array
) -> None:
    """Precisions add, and the new mean is the precision-weighted average."""
    for row, run in enumerate(runs):
        for j, edge in enumerate(edges[row]):
            if not math.isnan(values[row, j]):
                before = 1 / sigma[run, edge] ** 2
                variance = 1 / (before + 1 / noise_variance)
                mu[run, edge] = variance * (
                    before * mu[run, edge] + values[row, j] / noise_variance
                )
                sigma[run, edge] = math.sqrt(variance)
