"""The posterior over tabular MDPs: Dirichlet transitions and Gaussian rewards (§7.5)."""

import numpy as np

from agents.posteriors.base import Conjugate, require_sound
from agents.posteriors.exact.registry import conjugate_to
from agents.posteriors.exact.unknown_noise import UnknownNoisePosterior
from ts_gym.models import Evidence, TabularModel
from ts_gym.numerics.arrays import zeros
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


@conjugate_to(TabularModel)
class TabularPosterior(Conjugate):
    model: TabularModel
    state_names = ("counts", "rewards")

    def __init__(self, model: TabularModel, rng: Streams) -> None:
        self.model = model
        self.counts = zeros(len(rng), model.rewards.shape[0], model.shape[0] + 1)
        self.counts += model.prior_count
        self.rewards = UnknownNoisePosterior(model.rewards, rng)

    def update(self, evidence: Evidence, rng: Streams) -> None:
        units, rewards, reached = evidence
        np.add.at(self.counts, (rng.runs, units[:, 0], reached[:, 0].astype(int)), 1)
        self.rewards.update(Evidence(units, rewards, np.ones_like(reached)), rng)

    def sample(self, rng: Streams) -> Array:
        weights = rng.gamma(self.counts.reshape(len(self.counts), -1)[rng.runs])
        return self.model.joined(weights, self.rewards.sample(rng))

    def estimate(self, runs: Array) -> Array:
        return self.model.joined(self.counts[runs], self.rewards.estimate(runs))

    def restored(self) -> None:
        require_sound("counts", positive=self.counts)

    def natural(self) -> list[Array]:
        return [self.counts.copy(), *self.rewards.natural()]

    def set_natural(self, parameters: list[Array]) -> None:
        self.counts = parameters[0].copy()
        self.rewards.set_natural(parameters[1:])
