"""A θ that is one of a few hypotheses."""

from ts_gym.models.base import Model
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


class FiniteModel(Model):
    """θ is one of the rows of `hypotheses`, all equally likely. A value on unit k is exactly θₖ."""

    def __init__(self, hypotheses: Array) -> None:
        self.hypotheses, self.shape = hypotheses, hypotheses.shape[1:]
        self.n_units = self.shape[0]

    def sample(self, rng: Streams) -> Array:
        return self.hypotheses[rng.integers(len(self.hypotheses))]
