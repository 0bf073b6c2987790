"""Methods that keep no history, and so cost the same at every step (§5.6)."""

import math

import numpy as np

from agents.posteriors.base import Method, Posterior
from agents.posteriors.gaussian import GaussianPosterior
from agents.posteriors.regression import BERNOULLI, Regression, as_regression, is_regression
from agents.posteriors.solvers.density import log_likelihood
from ts_gym.models import Evidence, Model
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import for_each_run
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import (
    diagonal_factors,
    draw_around,
    rotate_in,
    solve,
    solve_transposed,
)

_LONGEST_STEP = 3.0  # in logits


class OnlineNewton(Method):
    """A Gaussian that takes one Newton step on each observation, and then discards it."""

    name = "online-newton"

    def supports(self, model: Model) -> bool:
        return is_regression(model)

    def start(self, model: Model, rng: Streams) -> Posterior:
        regression = as_regression(model)
        return OnlinePosterior(regression, for_each_run(regression.prior_moments()[0][None], rng))


class _Incremental(Posterior):
    """Members (runs, size, blocks, d), each with the factor of its own curvature."""

    def __init__(self, regression: Regression, members: Array, perturbed: bool = False) -> None:
        self._perturbed = perturbed
        self.model, self.regression, self.members = regression.model, regression, members
        self.factor = diagonal_factors(1 / regression.prior_moments()[1], *members.shape[:2])

    def update(self, evidence: Evidence, rng: Streams) -> None:
        regression, work = self.regression, np.empty((1, self.members.shape[3]))
        family = regression.likelihood, regression.offset, self._perturbed
        design = regression.design(evidence)
        _update(self.members, self.factor, *family, rng.state, rng.runs, *design, work)

    def estimate(self, runs: Array) -> Array:
        return self.regression.theta(self.members.mean(axis=1).take(runs, axis=0))


class OnlinePosterior(_Incremental, GaussianPosterior):
    def sample(self, rng: Streams) -> Array:
        phi = draw_around(self.members[:, 0], self.factor[:, 0], rng.state, rng.runs)
        return self.regression.theta(phi)

    def gaussian(self, runs: Array) -> tuple[Array, Array]:
        return self.members[runs, 0], self.factor[:, 0]


class EnsemblePosterior(_Incremental):
    def sample(self, rng: Streams) -> Array:
        return self.regression.theta(self.members[rng.runs, rng.integers(self.members.shape[1])])


@kernel
def _poisson_one(state: Array, run: int) -> float:
    count, product = 0.0, draws.uniform(state, run)
    while product > 1 / math.e:
        count, product = count + 1, product * draws.uniform(state, run)
    return count


@kernel
def _update(
    members: Array,
    factor: Array,
    likelihood: int,
    offset: float,
    perturbed: bool,
    state: Array,
    runs: Array,
    blocks: Array,
    features: Array,
    values: Array,
    work: Array,
) -> None:
    for row, run in enumerate(runs):
        for member in range(members.shape[1]):
            for j, block in enumerate(blocks[row]):
                weight, value = 1.0, values[row, j]
                if math.isnan(value):
                    continue
                if perturbed and likelihood == BERNOULLI:
                    weight = _poisson_one(state, run)
                elif perturbed:
                    value += draws.normal(state, run)
                if weight > 0:
                    x = features[row, min(j, features.shape[1] - 1)]
                    own = members[run, member, block], factor[run, member, block]
                    _newton_step(own[0], own[1], likelihood, offset, x, weight, value, work)


@kernel
def _newton_step(
    phi: Array,
    factor: Array,
    likelihood: int,
    offset: float,
    x: Array,
    weight: float,
    value: float,
    work: Array,
) -> None:
    """H += the observation's curvature at φ, and then φ += H⁻¹ · its gradient."""
    eta, variance, direction = offset, 0.0, work[0]
    for i in range(len(x)):
        eta += x[i] * phi[i]
        direction[i] = x[i]
    solve_transposed(factor, direction)
    for i in range(len(x)):
        variance += direction[i] ** 2  # of η, before this observation
    solve(factor, direction)
    _, slope, curvature = log_likelihood(likelihood, eta, weight, weight * value)
    length = slope / (1 + variance * curvature)
    if likelihood == BERNOULLI and abs(length * variance) > _LONGEST_STEP:
        length, curvature = _step_to_the_mode(eta, variance, weight, value)
    for i in range(len(x)):
        phi[i] += length * direction[i]
        direction[i] = math.sqrt(curvature) * x[i]
    rotate_in(factor, work)


@kernel
def _step_to_the_mode(
    eta: float, variance: float, weight: float, value: float
) -> tuple[float, float]:
    """The step's length and the curvature at its end, by bisection.

    Where a click was thought impossible its curvature is nearly 0, and one Newton step would fly so
    far past the mode that the model never recovered.
    """
    sign = 2 * value - 1
    low, high = eta, sign * max(sign * eta, math.log(variance * weight) + 1) + sign
    while abs(high - low) > 1e-3 + 1e-12 * abs(low):
        middle = (low + high) / 2
        slope = log_likelihood(BERNOULLI, middle, weight, weight * value)[1]
        low, high = (middle, high) if abs(middle - eta) < abs(variance * slope) else (low, middle)
    return (high - eta) / variance, log_likelihood(BERNOULLI, high, weight, weight * value)[2]
