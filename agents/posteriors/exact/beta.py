"""The Beta posterior of Bernoulli arms and cascades (§3)."""

import math

import numpy as np

from agents.posteriors.base import Conjugate
from ts_gym.models import BernoulliModel, Evidence
from ts_gym.numerics.arrays import for_each_run
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Streams


class BetaPosterior(Conjugate):
    """θₖ ~ Beta(`alpha`, `beta`): the prior's parameters, plus the successes and the failures."""

    def __init__(self, model: BernoulliModel, rng: Streams) -> None:
        self.model = model
        self.alpha = for_each_run(model.alpha, rng)
        self.beta = for_each_run(model.beta, rng)

    def update(self, evidence: Evidence, rng: Streams) -> None:
        _count(self.alpha, self.beta, rng.runs, evidence.units, evidence.values)

    def sample(self, rng: Streams) -> Array:
        return rng.beta(self.alpha, self.beta)

    def estimate(self, runs: Array) -> Array:
        return (self.alpha / (self.alpha + self.beta)).take(runs, axis=0)

    def moments(self, runs: Array) -> tuple[Array, Array]:
        mean = self.estimate(runs)
        return mean, np.sqrt(mean * (1 - mean) / (self.alpha[runs] + self.beta[runs] + 1))

    def natural(self) -> list[Array]:
        return [self.alpha.copy(), self.beta.copy()]

    def set_natural(self, parameters: list[Array]) -> None:
        self.alpha[:], self.beta[:] = parameters


@kernel
def _count(alpha: Array, beta: Array, runs: Array, units: Array, successes: Array) -> None:
    for row, run in enumerate(runs):
        for j in range(units.shape[1]):
            if not math.isnan(successes[row, j]):
                alpha[run, units[row, j]] += successes[row, j]
                beta[run, units[row, j]] += 1 - successes[row, j]
