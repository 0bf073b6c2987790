"""The bootstrap with a randomised prior (§5.4)."""

import numpy as np

from agents.posteriors.approximate.laplace import HistoryPosterior, NewtonMethod
from agents.posteriors.base import Posterior
from agents.posteriors.regression import GAUSSIAN, Regression, as_regression
from agents.posteriors.solvers import newton
from agents.posteriors.solvers.density import Density
from agents.posteriors.solvers.history import END
from ts_gym.models import Evidence, Model
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import grown
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams


class Bootstrap(NewtonMethod):
    """A draw is the best fit to a resampled history, pulled toward a draw θ⁰ from the prior.

    It maximises the resampled log likelihood − ½(θ − θ⁰)ᵀΣ⁻¹(θ − θ⁰), Σ the prior covariance.
    """

    name = "bootstrap"

    def __init__(self, tolerance: float = 0.2, max_iterations: int = 500) -> None:
        super().__init__(tolerance, max_iterations)

    def start(self, model: Model, rng: Streams) -> Posterior:
        return BootstrapPosterior(as_regression(model), rng, self)


class BootstrapPosterior(HistoryPosterior):
    """`step_terms` and `step_values` list each step's observations, to resample together."""

    def __init__(self, regression: Regression, rng: Streams, method: Bootstrap) -> None:
        super().__init__(regression, rng, method)
        self.steps = 0
        self.step_terms = np.zeros((len(rng), 0, 0), int)
        self.step_values = np.zeros((len(rng), 0, 0))
        self._fit = newton.empty_fit(len(rng), *regression.shape)
        mean, variance = regression.prior_moments()
        self._prior_mean, self._prior_precision = mean, 1 / variance[None]

    def update(self, evidence: Evidence, rng: Streams) -> None:
        design = self.regression.design(evidence)
        found = self.record(design, rng.runs)
        n_runs, width = len(self.step_terms), found.shape[1]
        start, self.steps = self.steps, self.steps + len(found) // n_runs
        if self.steps > self.step_terms.shape[1]:
            self.step_terms = grown(self.step_terms.reshape(n_runs, -1, width), 2 * self.steps)
            self.step_values = grown(self.step_values.reshape(n_runs, -1, width), 2 * self.steps)
        self.step_terms[:, start : self.steps] = found.reshape(n_runs, -1, width)
        self.step_values[:, start : self.steps] = design.values.reshape(n_runs, -1, width)

    def sample(self, rng: Streams) -> Array:
        phi = np.empty((len(rng), *self.regression.shape))
        terms, log = self.history.terms, (self.step_terms, self.step_values, self.steps)
        for wave in rng.waves():
            own = rng.select(wave)
            times, total = np.zeros(terms.times.shape), np.zeros(terms.total.shape)
            _resample(*log, own.state, own.runs, times, total)
            resampled = self._density._replace(terms=terms._replace(times=times, total=total))
            phi[wave] = self._maximise(resampled, self.regression.prior_draws(own), own.runs)
        return self.regression.theta(phi)

    def estimate(self, runs: Array) -> Array:
        return self.regression.theta(self._maximise(self._density, self._prior_mean, runs))

    def bytes_per_step(self) -> int:
        return super().bytes_per_step() + 64

    def restored(self) -> None:
        super().restored()
        known = (self.step_terms >= END) & (self.step_terms < self.history.terms.total.shape[1])
        fits = self.step_terms.shape == self.step_values.shape
        if not (fits and known.all() and 0 <= self.steps <= self.step_terms.shape[1]):
            raise ValueError("its list of steps is inconsistent")

    def _maximise(self, density: Density, centre: Array, runs: Array) -> Array:
        centres = np.empty(self._fit.mode.shape)
        centres[runs] = centre
        pulled = density._replace(prior=GAUSSIAN, a=centres, b=self._prior_precision)
        newton.fit_from(centre, pulled, self._fit, runs, *self._stopping)
        return self._fit.mode[runs]


@kernel
def _resample(
    terms: Array, values: Array, steps: int, state: Array, runs: Array, times: Array, total: Array
) -> None:
    for run in runs:
        for _ in range(steps):
            step = draws.integer(state, run, steps)
            for j, term in enumerate(terms[run, step]):
                if term != END:
                    times[run, term] += 1
                    total[run, term] += values[run, step, j]
