"""The posterior of the models that learn their prior."""

from typing import Any

from agents.posteriors.base import Method, Posterior
from agents.posteriors.learned.linear import LearnedLinearPosterior
from agents.posteriors.learned.stacked import ForestPosterior
from ts_gym.models import LearnedLinearModel, Model
from ts_gym.numerics.streams import Streams


class Learned(Method):
    """A Gaussian for each arm, whose units, prior and forest are refitted as the evidence grows."""

    name = "learned"

    def supports(self, model: Model) -> bool:
        return isinstance(model, LearnedLinearModel)

    def start(self, model: Any, rng: Streams) -> Posterior:
        return (ForestPosterior if model.n_learned else LearnedLinearPosterior)(model, rng)
