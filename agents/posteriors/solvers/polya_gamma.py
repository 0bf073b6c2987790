"""Gibbs sampling for logistic models, by Pólya-Gamma augmentation (Polson, Scott and Windle, 2013).

Given a latent ω ~ PG(n, η) for each row of features, the likelihood of θ is Gaussian. The sampler
alternates between ω given θ, and θ given ω.
"""

import math

import numpy as np

from agents.posteriors.approximate.laplace import LaplacePosterior
from agents.posteriors.regression import NORMAL
from agents.posteriors.solvers import newton
from agents.posteriors.solvers.density import Density
from agents.posteriors.solvers.history import END, Terms
from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import draw_around


class PolyaGammaSampler:
    """Sweeps for the runs of a Laplace posterior, whose history and fit it reads."""

    def __init__(self, laplace: LaplacePosterior, density: Density) -> None:
        self.laplace = laplace
        terms = density.terms
        self.omega = np.zeros(terms.times.shape)
        gaussian = terms._replace(times=self.omega, total=terms.total - terms.times / 2)
        self.terms, self.augmented = terms, density._replace(likelihood=NORMAL, terms=gaussian)
        self.fit = newton.empty_fit(*laplace.fit.mode.shape)

    def contraction(self, runs: Array) -> Array:
        """For each run, the share of an error that survives a sweep, in the slowest direction.

        That is the share of the precision given ω that the true posterior lacks.
        """
        self._condition(self.laplace.fit.mode[runs], draws.NO_STREAMS, runs)
        ratio = self.laplace.fit.factor[runs] @ np.linalg.inv(self.fit.factor[runs])
        return 1 - np.linalg.svdvals(ratio).min(axis=(1, 2)) ** 2

    def sweep(self, theta: Array, rng: Streams) -> Array:
        self._condition(theta, rng.state, rng.runs)
        return draw_around(self.fit.mode, self.fit.factor, rng.state, rng.runs)

    def _condition(self, theta: Array, state: Array, runs: Array) -> None:
        _fill_omega(self.terms, theta, state, runs, self.omega)
        newton.fit_from(theta, self.augmented, self.fit, runs, 0.0, 1)


@kernel
def _fill_omega(terms: Terms, theta: Array, state: Array, runs: Array, omega: Array) -> None:
    """Draw each ω, or take its mean if there are no streams."""
    for row, run in enumerate(runs):
        for block in range(theta.shape[1]):
            term = terms.first[run, block]
            while term != END:
                eta, times = 0.0, terms.times[run, term]
                for k in range(terms.length[run, term]):
                    eta += (
                        terms.feature[run, term, k] * theta[row, block, terms.column[run, term, k]]
                    )
                if len(state):
                    omega[run, term] = polya_gamma(state, run, times, eta)
                else:
                    omega[run, term] = times * _unit_moments(eta)[0]
                term = terms.following[run, term]


@kernel
def _unit_moments(tilt: float) -> tuple[float, float]:
    """The mean and variance of PG(1, tilt)."""
    c = abs(tilt)
    if c < 0.01:
        return 1 / 4 - c * c / 48, 1 / 24 - c * c / 120
    t = math.tanh(c / 2)
    return t / (2 * c), (2 * t - c * (1 - t * t)) / (4 * c**3)


@kernel
def polya_gamma(state: Array, run: int, n: float, tilt: float) -> float:
    """A draw from PG(n, tilt), which is Σₖ Gamma(n) / (2π²(k − ½)² + tilt²/2).

    The first terms are drawn, and one more gamma with their mean and variance stands for all the
    small ones. The cost does not grow with n.
    """
    mean, variance = _unit_moments(tilt)
    total = 0.0
    for k in range(4 + int(min(abs(tilt) / 2, 20))):
        weight = 1 / (2 * math.pi**2 * (k + 0.5) ** 2 + tilt * tilt / 2)
        total += weight * draws.gamma(state, run, n)
        mean, variance = mean - weight, variance - weight * weight
    return total + variance / mean * draws.gamma(state, run, n * mean * mean / variance)
