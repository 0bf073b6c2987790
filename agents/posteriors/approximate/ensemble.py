"""Ensemble sampling (§5.6, §7.4)."""

from agents.posteriors.approximate.incremental import EnsemblePosterior
from agents.posteriors.approximate.network import NetworkEnsemble, Training
from agents.posteriors.base import Method, Posterior
from ts_gym import checks
from ts_gym.models import Model, NetworkModel
from ts_gym.models.base import is_regression
from ts_gym.numerics.streams import Streams


class Ensemble(Method):
    """`size` models, each from its own prior draw. A draw is one of them, picked at random.

    Each learns from its own perturbation of the data, unless `perturb` is False: Poisson(1) weights
    on successes and failures, or noise added to Gaussian values. The other settings are for the SGD
    that trains neural networks; any other model takes online Newton steps.
    """

    name = "ensemble"

    def __init__(
        self,
        size: int = 30,
        perturb: bool = True,
        learning_rate: float = 1e-3,
        sgd_steps: int = 5,
        batch_size: int = 64,
        leak: float = 0.01,
        loss_scale: float = 8.0,
    ) -> None:
        self.size = checks.whole("size", size, 1, 10**5)
        self.perturb = checks.flag("perturb", perturb)
        self.training = Training(
            checks.number("learning_rate", learning_rate, 0, 1e3),
            checks.whole("sgd_steps", sgd_steps, 1, 10**4),
            checks.whole("batch_size", batch_size, 1, 10**6),
            checks.number("leak", leak, 0, 1),
            checks.number("loss_scale", loss_scale, 0, 1e6),
        )

    def supports(self, model: Model) -> bool:
        return is_regression(model) or isinstance(model, NetworkModel)

    def start(self, model: Model, rng: Streams) -> Posterior:
        if isinstance(model, NetworkModel):
            return NetworkEnsemble(model, rng, self.size, self.perturb, self.training)
        regression = model.regression()
        checks.fits_in_memory("the ensemble", len(rng), self.size, *regression.shape)
        members = regression.prior_draws(rng.repeat(self.size))
        return EnsemblePosterior(
            regression, members.reshape(len(rng), -1, *regression.shape), self.perturb
        )

    def for_estimates(self) -> Method:
        return self.replace(size=1, perturb=False)
