"""Statistical models: a prior over θ, and the likelihood of evidence given θ.

Many problems share few models, and a posterior sees nothing of a problem but its model.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ts_gym import checks
from ts_gym.immutable import Immutable
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams

MAX_PARAMETERS = 10**7


class Evidence(NamedTuple):
    """What one step of each row showed: `values[row, j]` was measured on `units[row, j]`.

    A unit is an arm, an edge or an item. A value of NaN means that nothing was measured there.
    """

    units: Array  # (rows, width)
    values: Array  # (rows, width)
    features: Array  # (rows, n_features), float32

    def select(self, rows: Array | slice) -> "Evidence":
        return Evidence(*(np.ascontiguousarray(part[rows]) for part in self))


class Support(NamedTuple):
    """The outcomes that a model can produce. `holds` takes a number or an array."""

    text: str
    holds: Callable[[Any], Any]


BINARY = Support("0 or 1", lambda x: (x == 0) | (x == 1))
POSITIVE = Support("a finite number above 0", lambda x: (x > 0) & (x < np.inf))
REAL = Support("a finite number, within ±1e100", lambda x: abs(x) <= 1e100)


class Model(Immutable):
    shape: tuple[int, ...]  # of one θ
    support: Support
    drift = 0.0  # the share of its weight that old evidence loses at each step

    @property
    def n_units(self) -> int:
        """How many units `Evidence.units` can name."""
        return self.shape[0]

    @property
    def n_features(self) -> int:
        """The width of `Evidence.features`."""
        return math.prod(self.shape[1:])

    def sample(self, rng: Streams) -> Array:
        """A θ from the prior for each row: (rows, *shape)."""
        raise NotImplementedError

    def shrink(self, theta: Array, centre: Array, share: float) -> Array:
        """θ moved to `share` of its distance from `centre`."""
        return centre + share * (theta - centre)


class BernoulliModel(Model):
    """θₖ ~ Beta(αₖ, βₖ), and a value measured on unit k is Bernoulli(θₖ).

    With a `drift`, old evidence loses that share of its weight at each step (§6.3).
    """

    support = BINARY

    def __init__(self, n_units: int, prior: Any = (1, 1), drift: float = 0.0) -> None:
        alpha, beta = checks.pair("prior", prior, "(alpha, beta)")
        self.shape = (n_units,)
        self.alpha = checks.numbers("prior alpha", alpha, self.shape, 1e-6, 1e12)
        self.beta = checks.numbers("prior beta", beta, self.shape, 1e-6, 1e12)
        self.drift = checks.number("drift", drift, 0, 1)

    def sample(self, rng: Streams) -> Array:
        return rng.beta(self.alpha[None], self.beta[None])


class GaussianPriorModel(Model):
    """A model whose parameters are independent Gaussians in the prior."""

    _max_mean, _max_variance = 1e12, 1e24

    def __init__(self, shape: tuple[int, ...], prior_mean: Any, prior_variance: Any) -> None:
        checks.whole("the number of parameters", int(np.prod(shape)), 1, MAX_PARAMETERS)
        self.shape = shape
        self.mean = checks.numbers("prior_mean", prior_mean, shape, -self._max_mean, self._max_mean)
        self.variance = checks.numbers(
            "prior_variance", prior_variance, shape, 1e-12, self._max_variance
        )

    def sample(self, rng: Streams) -> Array:
        flat = rng.normal(self.mean.reshape(1, -1), np.sqrt(self.variance).reshape(1, -1))
        return flat.reshape(-1, *self.shape)


class LogNormalModel(GaussianPriorModel):
    """ln θₖ ~ N(μₖ, σₖ²), and a value measured on unit k is N(ln θₖ, noise variance).

    A unit that is `known_zero` has θₖ = 0, and is never measured.
    """

    support = POSITIVE
    _max_mean, _max_variance = 100, 100  # exp() of a draw stays finite

    def __init__(
        self,
        n_units: int,
        prior_mean: Any,
        prior_variance: Any,
        noise_variance: float,
        known_zero: Any = False,
    ) -> None:
        super().__init__((n_units,), prior_mean, prior_variance)
        self.noise_variance = checks.number("noise_variance", noise_variance, 1e-12, 100)
        self.log_scale = np.where(np.broadcast_to(known_zero, n_units), -np.inf, 0.0)

    def sample(self, rng: Streams) -> Array:
        return np.exp(super().sample(rng) + self.log_scale)

    def shrink(self, theta: Array, centre: Array, share: float) -> Array:
        return centre * (theta / (centre + 1e-300)) ** share


class CorrelatedLogNormalModel(LogNormalModel):
    """As `LogNormalModel`, but the noise of one step is shared between its units.

    It has three independent parts of equal variance: the unit's own, the whole step's, and that of
    the unit's half (0 or 1). A step measures `width` units.
    """

    def __init__(
        self, halves: Array, width: int, prior_mean: Any, prior_variance: Any, noise_variance: float
    ) -> None:
        super().__init__(len(halves), prior_mean, prior_variance, noise_variance)
        self.halves, self.width = halves, width


class LinearModel(GaussianPriorModel):
    """Unit k has weights θₖ, and a value measured on it is N(features · θₖ, noise variance)."""

    support = REAL

    def __init__(
        self, shape: tuple[int, int], prior_mean: Any, prior_variance: Any, noise_variance: float
    ) -> None:
        super().__init__(shape, prior_mean, prior_variance)
        self.noise_variance = checks.number("noise_variance", noise_variance, 1e-12, 100)


class UnknownNoiseModel(Model):
    """As `LinearModel`, with an intercept first, and each unit's noise variance σₖ² unknown.

    Weights are N(0, `prior_variance` · σₖ²). The intercept's prior mean and the prior scale of σₖ²
    come from the mean and spread of all the values so far, so the values' units do not matter.
    `scale` is only the size of the weights that `sample` gives an env.
    """

    support = REAL

    def __init__(self, shape: tuple[int, int], prior_variance: float, scale: float = 1.0) -> None:
        checks.whole("the number of parameters", shape[0] * shape[1], 1, MAX_PARAMETERS)
        self.shape, self.scale = shape, scale
        self.prior_variance = checks.number("prior_variance", prior_variance, 1e-12, 1e12)

    def sample(self, rng: Streams) -> Array:
        return self.scale * rng.standard_normal(*self.shape)


class LogisticModel(GaussianPriorModel):
    """Unit k has weights θₖ, and a value measured on it is Bernoulli(logistic(features · θₖ))."""

    support = BINARY


class GammaLogisticModel(Model):
    """θᵢ ~ Gamma(shape, scale), and a value is Bernoulli(logistic(offset + features · θ)).

    No more than `width` features are nonzero at a time.
    """

    support = BINARY

    def __init__(
        self, size: int, prior_shape: Any, prior_scale: Any, offset: float, width: int
    ) -> None:
        self.shape = (size,)
        self.prior_shape = checks.numbers("prior_shape", prior_shape, self.shape, 0.05, 1e6)
        self.prior_scale = checks.numbers("prior_scale", prior_scale, self.shape, 1e-6, 1e3)
        self.offset = checks.number("threshold", offset, -1e6, 1e6)
        self.width = width

    def sample(self, rng: Streams) -> Array:
        return rng.gamma(self.prior_shape[None]) * self.prior_scale


class NetworkModel(Model):
    """θₖ = w₂ · max(0, W₁ · inputsₖ), with Gaussian weights. A value is N(θₖ, noise variance)."""

    support = Support("a finite number, within ±1e15", lambda x: abs(x) <= 1e15)

    def __init__(
        self, inputs: Array, n_hidden: int, prior_variance: float, noise_variance: float
    ) -> None:
        self.inputs, self.shape = inputs, (len(inputs),)
        self.n_hidden = checks.whole("n_hidden", n_hidden, 1, 2000)
        self.prior_variance = checks.number("prior_variance", prior_variance, 1e-6, 1e4)
        self.noise_variance = checks.number("noise_variance", noise_variance, 1e-6, 1e12)

    def sample_networks(self, rng: Streams) -> tuple[Array, Array]:
        """W₁ · inputsₖ as (rows, units, hidden), and w₂ as (rows, hidden)."""
        checks.fits_in_memory("the networks", len(rng), sum(self.inputs.shape), self.n_hidden)
        weights = self.prior_variance**0.5 * rng.standard_normal(
            self.inputs.shape[1] + 1, self.n_hidden
        )
        return self.inputs @ weights[:, 1:], weights[:, 0]

    def sample(self, rng: Streams) -> Array:
        hidden, output = self.sample_networks(rng)
        return (np.maximum(hidden, 0) @ output[..., None])[..., 0]


class FiniteModel(Model):
    """θ is one of the rows of `hypotheses`, all equally likely. A value on unit k is exactly θₖ."""

    support = REAL

    def __init__(self, hypotheses: Array) -> None:
        self.hypotheses, self.shape = hypotheses, hypotheses.shape[1:]

    def sample(self, rng: Streams) -> Array:
        return self.hypotheses[rng.integers(len(self.hypotheses))]


class TabularModel(Model):
    """θ[state, action] is the chance of each next state, that of terminating, and the mean reward.

    A unit is a state and action. Its value is the reward, and its one feature is where it led.
    """

    support = REAL

    def __init__(self, n_states: int, n_actions: int, concentration: float) -> None:
        self.shape = (n_states, n_actions, n_states + 2)
        checks.whole("states × actions × states", math.prod(self.shape), 1, 5 * MAX_PARAMETERS)
        self.prior_count = checks.number("concentration", concentration, 0.1, 1e6) / (n_states + 1)
        self.rewards = UnknownNoiseModel((n_states * n_actions, 1), 1.0)

    @property
    def n_units(self) -> int:
        return self.rewards.n_units

    @property
    def n_features(self) -> int:
        return 1

    def joined(self, weights: Array, rewards: Array) -> Array:
        """θ from unnormalised transition weights and mean rewards."""
        weights = weights.reshape(-1, *self.shape[:2], self.shape[2] - 1) + 1e-300
        chances = weights / weights.sum(axis=-1, keepdims=True)
        return np.concatenate([chances, rewards.reshape(*chances.shape[:-1], 1)], axis=-1)

    def sample(self, rng: Streams) -> Array:
        counts = np.full((1, self.rewards.shape[0] * (self.shape[2] - 1)), self.prior_count)
        return self.joined(rng.gamma(counts), self.rewards.sample(rng))


def logistics(x: Array) -> Array:
    """1 / (1 + exp(−x)), for every entry."""
    return _expit()(x)


@cache
def _expit() -> Any:
    from scipy.special import expit  # here, so that importing ts_gym stays quick

    return expit
