"""Each model rewritten as a regression, which is all that the general methods know of it.

The parameters φ fall into independent blocks (one for each arm, say) of d numbers. An observation
is a row of features for one block, with a value that is either Bernoulli(logistic(η)) or N(η, 1),
where η = offset + row · φ.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from agents.posteriors.base import Marginals
from agents.posteriors.exact.lognormal import lognormal_moments
from ts_gym import models
from ts_gym.models import Evidence
from ts_gym.numerics.compiled import Array, allocating_kernel
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import marginals, rotate_in

# The prior of one coordinate, and the meaning of its parameters (a, b).
GAUSSIAN = 0  # mean and precision
LOGIT_BETA = 1  # logistic(φ) ~ Beta(a, b)
GAMMA = 2  # φ ** power ~ Gamma(shape a, rate b), and it takes the place of φ in η
# The likelihood.
NORMAL = 0
BERNOULLI = 1


class Design(NamedTuple):
    """Evidence as observations of the regression. A value of NaN is no observation."""

    blocks: Array  # (rows, width)
    features: Array  # (rows, width, d), or (rows, 1, d) if a step's observations share them
    values: Array  # (rows, width)


class Regression:
    """The plain case, φ = θ with a Gaussian prior. Subclasses say how their model differs."""

    prior, likelihood, offset, power = GAUSSIAN, BERNOULLI, 0.0, 1

    def __init__(self, model: Any) -> None:
        self.model = model
        self.shape = self.blocks_and_size()
        self.a, self.b = (self.blocked(part).copy() for part in self.prior_parameters())
        self.width = self.shape[1]  # the most nonzero features in one observation

    def blocks_and_size(self) -> tuple[int, int]:
        return self.model.shape[0], math.prod(self.model.shape[1:])

    def blocked(self, array: Array) -> Array:
        return array.reshape(self.shape)

    def prior_parameters(self) -> tuple[Array, Array]:
        return self.model.mean, 1 / self.model.variance

    def prior_mode(self) -> Array:
        return self.a

    def with_interior_mode(self, for_chain: bool) -> "Regression":
        """In coordinates that keep the mode off any boundary, for a method that works around it."""
        return self

    def prior_moments(self) -> tuple[Array, Array]:
        """The mean and variance of φ."""
        return self.a, 1 / self.b

    def prior_draws(self, rng: Streams) -> Array:
        flat = rng.normal(self.a.reshape(1, -1), self.b.reshape(1, -1) ** -0.5)
        return flat.reshape(-1, *self.shape)

    def design(self, evidence: Evidence) -> Design:
        return Design(evidence.units, evidence.features[:, None], evidence.values)

    def theta(self, phi: Array) -> Array:
        """From (rows, blocks, d) to (rows, *model.shape)."""
        return phi.reshape(-1, *self.model.shape)

    def marginals(
        self, mean: Array, factor: Array, runs: Array, features: Array | None
    ) -> Marginals:
        """Of a Gaussian belief about φ, whose `mean` has a row for each of `runs`."""
        centre, spread = marginals(mean, factor, runs, features)
        return Marginals(
            centre, spread, self.noise_variance(centre), self.theta if features is None else None
        )

    def noise_variance(self, eta: Array) -> Any:
        """Of one observation, on the scale of φ. For a Bernoulli that is 1 / p(1 − p)."""
        return 2 + 2 * np.cosh(eta.clip(-30, 30))

    def theta_moments(self, mean: Array, std: Array) -> tuple[Array, Array] | None:
        """The mean and standard deviation of θ when φ is Gaussian, if they have a closed form."""
        return (self.theta(mean), self.theta(std)) if self.prior == GAUSSIAN else None


class _Arms(Regression):
    """φ = logit θ. With its Jacobian, even a flat prior on θ has a proper mode there."""

    prior = LOGIT_BETA

    def prior_parameters(self) -> tuple[Array, Array]:
        return self.model.alpha, self.model.beta

    def prior_mode(self) -> Array:
        return np.log(self.a / self.b)

    def prior_moments(self) -> tuple[Array, Array]:
        from scipy.special import digamma, polygamma

        return digamma(self.a) - digamma(self.b), polygamma(1, self.a) + polygamma(1, self.b)

    def prior_draws(self, rng: Streams) -> Array:
        theta = self.model.sample(rng).clip(1e-300, 1 - 1e-16)
        return np.log(theta / (1 - theta))[..., None]

    def theta(self, phi: Array) -> Array:
        return models.logistics(super().theta(phi))


class _Linear(Regression):
    likelihood = NORMAL

    def noise_variance(self, eta: Array) -> Any:
        return self.model.noise_variance

    def design(self, evidence: Evidence) -> Design:
        scale = self.model.noise_variance**-0.5
        features = np.multiply(evidence.features[:, None], scale, dtype=float)
        return Design(evidence.units, features, evidence.values * scale)


class _LogTimes(_Linear):
    """φ = ln θ."""

    def theta(self, phi: Array) -> Array:
        return np.exp(super().theta(phi) + self.model.log_scale)

    def theta_moments(self, mean: Array, std: Array) -> tuple[Array, Array]:
        shape = (-1, *self.model.shape)
        return lognormal_moments(mean.reshape(shape) + self.model.log_scale, std.reshape(shape))


class _CorrelatedLogTimes(_LogTimes):
    """One block, whose observations are combinations of a path's edges with independent noise."""

    def __init__(self, model: models.CorrelatedLogNormalModel) -> None:
        super().__init__(model)
        self.width = model.width

    def blocks_and_size(self) -> tuple[int, int]:
        return 1, self.model.shape[0]

    def design(self, evidence: Evidence) -> Design:
        edges = evidence.units
        features, values = np.empty((*edges.shape, self.shape[1])), np.empty(edges.shape)
        scale = (self.model.noise_variance / 3) ** -0.5
        _decorrelate(self.model.halves, scale, edges, evidence.values, features, values)
        return Design(np.zeros(edges.shape, int), features, values)


@allocating_kernel
def _decorrelate(
    halves: Array, scale: float, edges: Array, measured: Array, features: Array, values: Array
) -> None:
    """Treat the three shared noises as unknowns, and eliminate them.

    Going from the last edge to the first leaves each row zero before its own edge, which spares
    two thirds of the work of absorbing it.
    """
    width = edges.shape[1]
    for row in range(len(edges)):
        shared = np.eye(3, 3 + width + 1)  # their prior
        system = np.zeros((width, 3 + width + 1))
        for j in range(width):
            edge = width - 1 - j
            if not math.isnan(measured[row, edge]):
                system[j, 0] = system[j, 1 + halves[edges[row, edge]]] = 1
                system[j, 3 + edge], system[j, -1] = scale, scale * measured[row, edge]
        rotate_in(shared, system)
        features[row] = 0
        for j in range(width):
            values[row, j] = system[j, -1]
            for edge in range(width):
                features[row, j, edges[row, edge]] = system[j, 3 + edge]


class _Times(Regression):
    """θ = φ ** power. At a power of 1 the posterior is log-concave.

    A method that keeps the gamma prior has its rare negative draws clipped. One that swaps it for a
    Gaussian may rightly explain a path's total with a negative term, so clipping would bias it.
    """

    prior, floor = GAMMA, -np.inf

    def __init__(self, model: models.GammaLogisticModel) -> None:
        super().__init__(model)
        self.offset, self.width = model.offset, model.width

    def blocks_and_size(self) -> tuple[int, int]:
        return 1, self.model.shape[0]

    def prior_parameters(self) -> tuple[Array, Array]:
        return self.model.prior_shape, 1 / self.model.prior_scale

    def prior_mode(self) -> Array:
        return ((self.a - 1 / self.power) / self.b) ** (1 / self.power)

    def prior_moments(self) -> tuple[Array, Array]:
        return self.a / self.b, self.a / self.b**2

    def prior_draws(self, rng: Streams) -> Array:
        return self.model.sample(rng)[:, None]

    def theta(self, phi: Array) -> Array:
        return np.maximum(super().theta(phi), self.floor) ** self.power

    def with_interior_mode(self, for_chain: bool) -> Regression:
        # In many dimensions some θ is always near 0, and stalls a chain; the cube root of a gamma
        # is nearly Gaussian, and cures that. In few it only bends the likelihood's straight ridges.
        least = 3 if for_chain and self.shape[1] > 12 else 1
        shape, self.floor = self.a.min(), 0.0
        self.power = least if least * shape >= 1.5 else max(least, math.ceil(2 / shape))
        return self


_REGRESSIONS: dict[type, type[Regression]] = {
    models.BernoulliModel: _Arms,
    models.LogNormalModel: _LogTimes,
    models.CorrelatedLogNormalModel: _CorrelatedLogTimes,
    models.LinearModel: _Linear,
    models.LogisticModel: Regression,
    models.GammaLogisticModel: _Times,
}


def is_regression(model: models.Model) -> bool:
    return type(model) in _REGRESSIONS and not model.drift


def as_regression(model: models.Model) -> Regression:
    return _REGRESSIONS[type(model)](model)
