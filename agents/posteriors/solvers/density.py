"""The log posterior density of one block of a regression, with its gradient and curvature."""

import math
from typing import NamedTuple

import numpy as np

from agents.posteriors.regression import (
    BERNOULLI,
    GAMMA,
    GAUSSIAN,
    LOGIT_BETA,
    Regression,
)
from agents.posteriors.solvers.history import END, Terms
from ts_gym.numerics.compiled import Array, kernel


class Density(NamedTuple):
    prior: int
    a: Array  # the prior's parameters: (runs, blocks, d), or (1, blocks, d) if runs share them
    b: Array
    likelihood: int
    offset: float
    power: int
    terms: Terms


def density_of(regression: Regression, terms: Terms) -> Density:
    a, b = regression.a[None], regression.b[None]
    return Density(
        regression.prior, a, b, regression.likelihood, regression.offset, regression.power, terms
    )


@kernel
def log_likelihood(kind: int, eta: float, times: float, total: float) -> tuple[float, float, float]:
    """Of `times` values that sum to `total`: its value, slope and curvature in η."""
    if kind != BERNOULLI:
        return total * eta - times * eta * eta / 2, total - times * eta, times
    # In terms of the less likely value, which neither overflows nor cancels.
    odds = math.exp(-abs(eta))
    chance = odds / (1 + odds)
    surprises = times - total if eta > 0 else total
    value = -surprises * abs(eta) - times * math.log1p(odds)
    slope = times * chance - surprises
    return value, slope if eta > 0 else -slope, times * chance * (1 - chance)


@kernel
def _log_prior(kind: int, power: int, phi: float, a: float, b: float) -> tuple[float, float, float]:
    if kind == GAUSSIAN:
        return -b * (phi - a) ** 2 / 2, b * (a - phi), b
    if kind == LOGIT_BETA:
        return log_likelihood(BERNOULLI, phi, a + b, a)
    if phi <= 0:
        return -np.inf, 0.0, 1.0
    # At the mode this curvature is exact, with the likelihood's own bend through the power. Using
    # it everywhere keeps it positive where the density is not log-concave.
    shape, theta = power * a - 1, phi**power
    return (
        shape * math.log(phi) - b * theta,
        (shape - power * b * theta) / phi,
        power * shape / phi**2,
    )


@kernel
def log_density(
    density: Density, run: int, block: int, phi: Array, gradient: Array, hessian: Array, work: Array
) -> float:
    """ln p(φ) up to a constant. Fills `gradient`, and the lower triangle of the negative `hessian`.

    Pass a `hessian` with no rows to skip it. `work` is scratch space of the size of φ.
    """
    terms, power = density.terms, density.power
    for i in range(len(phi)):
        work[i] = phi[i] ** power if power > 1 else phi[i]
        gradient[i] = 0.0
    for i in range(len(hessian)):
        for j in range(i + 1):
            hessian[i, j] = 0.0

    total, term = 0.0, terms.first[run, block]
    while term != END:
        if terms.times[run, term] > 0:
            length = terms.length[run, term]
            index, feature = terms.column[run, term], terms.feature[run, term]
            eta = density.offset
            for k in range(length):
                eta += feature[k] * work[index[k]]
            value, slope, curvature = log_likelihood(
                density.likelihood, eta, terms.times[run, term], terms.total[run, term]
            )
            total += value
            for k in range(length):
                gradient[index[k]] += slope * feature[k]
            for k in range(length if len(hessian) else 0):
                row, weight = hessian[index[k]], curvature * feature[k]
                for j in range(k + 1):
                    row[index[j]] += weight * feature[j]
        term = terms.following[run, term]

    if power > 1:  # the chain rule
        for i in range(len(phi)):
            work[i] *= power / phi[i]
            gradient[i] *= work[i]
            for j in range(i + 1 if len(hessian) else 0):
                hessian[i, j] *= work[i] * work[j]

    a = density.a[min(run, len(density.a) - 1), block]
    b = density.b[min(run, len(density.b) - 1), block]
    for i in range(len(phi)):
        value, slope, curvature = _log_prior(density.prior, density.power, phi[i], a[i], b[i])
        total += value
        gradient[i] += slope
        if len(hessian):
            hessian[i, i] += curvature
    return total


@kernel
def bend(density: Density, run: int, block: int, phi: Array, step: Array) -> float:
    """Roughly the relative change in curvature along `step`: 0 for a Gaussian density."""
    largest = 0.0
    for i in range(len(phi)):
        rate = density.terms.reach[run, block, i] if density.likelihood == BERNOULLI else 0.0
        if density.prior == GAMMA:
            rate = density.power * max(rate * phi[i] ** density.power, 1.0) / phi[i]
        elif density.prior == LOGIT_BETA:
            rate = 1.0
        largest = max(largest, rate * abs(step[i]))
    return largest
