"""What the posteriors that are Gaussian, exactly or by approximation, have in common."""

from agents.posteriors.base import Marginals, Posterior
from agents.posteriors.regression import Regression
from ts_gym.numerics.compiled import Array


class GaussianPosterior(Posterior):
    """A posterior that is Gaussian in the coordinates φ of a regression."""

    regression: Regression

    def gaussian(self, runs: Array) -> tuple[Array, Array]:
        """The mean of each of `runs`, and the precision factors of all runs."""
        raise NotImplementedError

    def estimate(self, runs: Array) -> Array:
        return self.regression.theta(self.gaussian(runs)[0])

    def marginals(self, runs: Array, features: Array | None = None) -> Marginals | None:
        return self.regression.marginals(*self.gaussian(runs), runs, features)

    def moments(self, runs: Array) -> tuple[Array, Array] | None:
        found = self.marginals(runs)
        return found and self.regression.theta_moments(found.mean, found.std)
