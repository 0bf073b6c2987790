"""The exact posterior of each conjugate model."""

from agents.posteriors.base import Conjugate, Method, Posterior
from agents.posteriors.exact.beta import BetaPosterior
from agents.posteriors.exact.finite import FinitePosterior
from agents.posteriors.exact.forgetting import Decaying, Windowed
from agents.posteriors.exact.linear import LinearPosterior
from agents.posteriors.exact.lognormal import LogNormalPosterior
from agents.posteriors.exact.tabular import TabularPosterior
from agents.posteriors.exact.unknown_noise import UnknownNoisePosterior
from ts_gym import checks, models
from ts_gym.numerics.streams import Streams

_POSTERIORS: dict[type, type[Posterior]] = {
    models.BernoulliModel: BetaPosterior,
    models.LogNormalModel: LogNormalPosterior,
    models.CorrelatedLogNormalModel: LinearPosterior,
    models.LinearModel: LinearPosterior,
    models.UnknownNoiseModel: UnknownNoisePosterior,
    models.FiniteModel: FinitePosterior,
    models.TabularModel: TabularPosterior,
}


class Exact(Method):
    """Bayes' rule in closed form. It can forget old evidence in one of two ways.

    With `decay`, each step moves that share of the way back to the prior. The default is the
    problem's own drift. With `window`, only that many of the latest steps count.
    """

    name = "exact"

    def __init__(self, decay: float | None = None, window: int | None = None) -> None:
        if decay is not None and window is not None:
            raise ValueError("give either decay or window, not both")
        self.decay = decay if decay is None else checks.number("decay", decay, 0, 1)
        self.window = window if window is None else checks.whole("window", window, 1, 10**8)

    def supports(self, model: models.Model) -> bool:
        kind = _POSTERIORS.get(type(model))
        return kind is not None and (issubclass(kind, Conjugate) or not (self.decay or self.window))

    def start(self, model: models.Model, rng: Streams) -> Posterior:
        posterior = _POSTERIORS[type(model)](model, rng)
        decay = model.drift if self.decay is None else self.decay
        if isinstance(posterior, Conjugate) and self.window:
            return Windowed(posterior, rng, self.window)
        if isinstance(posterior, Conjugate) and decay:
            return Decaying(posterior, rng, decay)
        return posterior
