"""Gibbs sampling (§5.1): draw each variable in turn, given all the others."""

import math
import warnings

import numpy as np

from agents.posteriors.approximate.laplace import LaplacePosterior, NewtonMethod
from agents.posteriors.base import ConvergenceWarning, Posterior
from agents.posteriors.exact.beta import BetaPosterior
from agents.posteriors.regression import Regression, as_regression
from agents.posteriors.solvers.polya_gamma import PolyaGammaSampler
from ts_gym import checks
from ts_gym.models import BernoulliModel, CorrelatedLogNormalModel, Evidence, LogisticModel, Model
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import for_each_run
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import draw_around


class Gibbs(NewtonMethod):
    """Sweeps until about `correlation` of the starting point is left in a draw.

    It works out how many sweeps that takes, and warns if they are more than `max_sweeps`.
    """

    name = "gibbs"

    def __init__(
        self,
        correlation: float = 0.06,
        max_sweeps: int = 1000,
        tolerance: float = 0.05,
        max_iterations: int = 500,
    ) -> None:
        super().__init__(tolerance, max_iterations)
        self.correlation = checks.number("correlation", correlation, 1e-9, 0.9)
        self.max_sweeps = checks.whole("max_sweeps", max_sweeps, 1, 10**6)

    def supports(self, model: Model) -> bool:
        kinds = BernoulliModel | CorrelatedLogNormalModel | LogisticModel
        return isinstance(model, kinds) and not model.drift

    def start(self, model: Model, rng: Streams) -> Posterior:
        if isinstance(model, BernoulliModel):
            return BetaPosterior(model, rng)  # each arm's conditional is its own Beta: one sweep
        kind = LogisticGibbs if isinstance(model, LogisticModel) else GaussianGibbs
        return kind(as_regression(model), rng, self)

    def sweeps(self, contraction: Array) -> Array:
        """How many are needed when each leaves this share of an error."""
        needed = np.ceil(math.log(self.correlation) / np.log(contraction.clip(1e-12, 1 - 1e-9)))
        if (needed > self.max_sweeps).any():
            message = f"the Gibbs chain did not mix in max_sweeps={self.max_sweeps}"
            warnings.warn(message, ConvergenceWarning, stacklevel=1)
        return np.minimum(needed, self.max_sweeps).astype(int)


class LogisticGibbs(LaplacePosterior):
    """Each draw begins at a fresh Laplace draw, so successive draws are independent."""

    def __init__(self, regression: Regression, rng: Streams, method: Gibbs) -> None:
        super().__init__(regression, rng, method)
        self._method = method

    def sample(self, rng: Streams) -> Array:
        sampler, waves = PolyaGammaSampler(self, self._density), rng.waves()
        sweeps = self._method.sweeps(sampler.contraction(rng.select(waves[0]).runs))
        theta = draw_around(self.fit.mode, self.fit.factor, rng.state, rng.runs)
        for wave in waves:
            for sweep in range(sweeps.max()):
                going = sweep < sweeps
                theta[wave][going] = sampler.sweep(
                    theta[wave][going], rng.select(wave).select(going)
                )
        return theta

    def marginals(self, runs: Array, features: Array | None = None) -> None:
        return None  # the Gaussian fit only guides the chain


class GaussianGibbs(Posterior):
    """A persistent chain, whose conditionals are read off the precision matrix."""

    def __init__(self, regression: Regression, rng: Streams, method: Gibbs) -> None:
        self.model, self.regression, self._method = regression.model, regression, method
        self.precision = for_each_run(np.diag(regression.b[0]), rng)
        self.shift = for_each_run(regression.a[0] * regression.b[0], rng)
        self.position = for_each_run(regression.a[0], rng)
        self.contraction = np.zeros(len(rng))
        self.steps = self.steps_when_tuned = 0

    def update(self, evidence: Evidence, rng: Streams) -> None:
        _, features, values = self.regression.design(evidence)
        _accumulate(self.precision, self.shift, rng.runs, features, values)
        self.steps += len(rng) // len(self.shift)

    def sample(self, rng: Streams) -> Array:
        if self.steps > 1.2 * self.steps_when_tuned:
            self._tune()
        phi = np.empty((len(rng), *self.regression.shape))
        sweeps = self._method.sweeps(self.contraction)
        _sweep(self.precision, self.shift, self.position, sweeps, rng.state, rng.runs, phi)
        return self.regression.theta(phi)

    def estimate(self, runs: Array) -> Array:
        mean = np.linalg.solve(self.precision[runs], self.shift[runs, :, None])
        return self.regression.theta(mean.mT)

    def _tune(self) -> None:
        """Measure how fast sweeps without noise shrink an error, and burn in after a leap."""
        runs, no_noise = np.arange(len(self.shift)), draws.NO_STREAMS
        out, origin = np.empty((len(runs), *self.regression.shape)), np.zeros(self.shift.shape)
        error, sizes = np.ones(self.shift.shape), []
        for sweeps in 20, 10:  # after the first 20, the slowest direction is all that is left
            _sweep(self.precision, origin, error, np.full(len(runs), sweeps), no_noise, runs, out)
            sizes.append(np.linalg.norm(error, axis=1) + 1e-300)
        self.contraction = (sizes[1] / sizes[0]) ** (1 / 10)
        if self.steps > 2 * self.steps_when_tuned:
            burn_in = 4 * self._method.sweeps(self.contraction)
            _sweep(self.precision, self.shift, self.position, burn_in, no_noise, runs, out)
        self.steps_when_tuned = self.steps


@kernel
def _accumulate(
    precision: Array, shift: Array, runs: Array, features: Array, values: Array
) -> None:
    for row, run in enumerate(runs):
        for j, x in enumerate(features[row]):
            for k in range(len(x)):
                if x[k] != 0:
                    shift[run, k] += x[k] * values[row, j]
                    weight, target = x[k], precision[run, k]
                    for i in range(len(x)):
                        target[i] += weight * x[i]


@kernel
def _sweep(
    precision: Array,
    shift: Array,
    position: Array,
    sweeps: Array,
    state: Array,
    runs: Array,
    out: Array,
) -> None:
    """Coordinate i, given the rest, is N(φᵢ + (shift − precision · φ)ᵢ / precisionᵢᵢ, 1 / that)."""
    for row, run in enumerate(runs):
        phi = position[run]
        for _ in range(sweeps[run]):
            for i in range(len(phi)):
                pull, weights = shift[run, i], precision[run, i]
                for j in range(len(phi)):
                    pull -= weights[j] * phi[j]
                variance = 1 / weights[i]
                noise = draws.normal(state, run) if len(state) else 0.0
                phi[i] += pull * variance + noise * math.sqrt(variance)
        for i in range(len(phi)):
            out[row, 0, i] = phi[i]
