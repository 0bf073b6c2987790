"""Models whose units share a prior that is itself unknown, and is learned from them all (§6.1).

The exact posteriors learn it. `sample` and `log_prior` are those of the prior before any evidence,
which is what an env draws θ from, and what the approximate posteriors keep.
"""

from ts_gym.models.bernoulli import BernoulliModel
from ts_gym.models.unknown_noise import UnknownNoiseModel


class PooledBernoulliModel(BernoulliModel):
    """θₖ ~ Beta(α, β), with α and β unknown. It starts flat."""

    def __init__(self, n_units: int) -> None:
        super().__init__(n_units)


class PooledGaussianModel(UnknownNoiseModel):
    """θₖ ~ N(level, spread), and a value measured on unit k is N(θₖ, σₖ²).

    The level, the spread and what the σₖ² have in common are all unknown.
    """

    def __init__(self, n_units: int, scale: float = 1.0) -> None:
        super().__init__((n_units, 1), 1.0, scale)
