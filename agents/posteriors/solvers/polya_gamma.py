"""Pólya-Gamma variables (Polson, Scott and Windle, 2013), for Gibbs sampling."""

import math

from agents.posteriors.solvers.density import END, Terms
from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, kernel


@kernel
def fill_omega(terms: Terms, theta: Array, state: Array | None, runs: Array, omega: Array) -> None:
    """Draw ω ~ PG(times, η) for each term. With no random `state`, take its mean."""
    for row, run in enumerate(runs):
        for block in range(theta.shape[1]):
            term = terms.first[run, block]
            while term != END:
                eta, times = 0.0, terms.times[run, term]
                for k in range(terms.length[run, term]):
                    eta += (
                        terms.feature[run, term, k] * theta[row, block, terms.column[run, term, k]]
                    )
                if state is not None:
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
