"""The Laplace approximation (§5.2): a Gaussian at the mode, with the curvature there."""

from agents.posteriors.base import Method, Posterior
from agents.posteriors.gaussian import GaussianPosterior
from agents.posteriors.regression import Design, Regression, as_regression, is_regression
from agents.posteriors.solvers import newton
from agents.posteriors.solvers.density import density_of
from agents.posteriors.solvers.history import History
from ts_gym import checks
from ts_gym.models import Evidence, Model
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import draw_around


class NewtonMethod(Method):
    """A method that keeps the history, and finds modes by Newton's method.

    It stops once the curvature changes by less than about `tolerance` over the last step. The error
    of the mode is then of the order of its square.
    """

    def __init__(self, tolerance: float = 0.05, max_iterations: int = 500) -> None:
        self.tolerance = checks.number("tolerance", tolerance, 1e-9, 0.9)
        self.max_iterations = checks.whole("max_iterations", max_iterations, 1, 10**6)

    def supports(self, model: Model) -> bool:
        return is_regression(model)


class Laplace(NewtonMethod):
    """Draws from N(mode, H⁻¹), where H is the negative Hessian of the log posterior."""

    name = "laplace"

    def start(self, model: Model, rng: Streams) -> Posterior:
        return LaplacePosterior(as_regression(model).with_interior_mode(for_chain=False), rng, self)


class HistoryPosterior(Posterior):
    """Keeps every observation, and so has the posterior's exact `density`."""

    def __init__(self, regression: Regression, rng: Streams, method: NewtonMethod) -> None:
        self.model, self.regression = regression.model, regression
        self.history = History(regression, len(rng))
        self._stopping = method.tolerance, method.max_iterations
        self._density = density_of(regression, self.history.terms)

    def record(self, design: Design, runs: Array) -> Array:
        found = self.history.record(runs, design)
        if self._density.terms is not self.history.terms:
            self._density = density_of(self.regression, self.history.terms)
        return found

    def bytes_per_step(self) -> int:
        return self.history.bytes_per_term()

    def restored(self) -> None:
        self.history.restored()
        self._density = density_of(self.regression, self.history.terms)


class LaplacePosterior(HistoryPosterior, GaussianPosterior):
    def __init__(self, regression: Regression, rng: Streams, method: NewtonMethod) -> None:
        super().__init__(regression, rng, method)
        self.fit = newton.empty_fit(len(rng), *regression.shape)
        newton.fit_from(regression.prior_mode(), self._density, self.fit, rng.runs, *self._stopping)

    def update(self, evidence: Evidence, rng: Streams) -> None:
        design = self.regression.design(evidence)
        self.record(design, rng.runs)
        newton.refit(design, self._density, self.fit, rng.runs, *self._stopping)

    def sample(self, rng: Streams) -> Array:
        return self.regression.theta(
            draw_around(self.fit.mode, self.fit.factor, rng.state, rng.runs)
        )

    def gaussian(self, runs: Array) -> tuple[Array, Array]:
        return self.fit.mode.take(runs, axis=0), self.fit.factor
