"""The posterior over finitely many hypotheses, which evidence rules out one by one."""

import numpy as np

from agents.posteriors.base import Posterior, require_sound
from agents.posteriors.exact.registry import conjugate_to
from ts_gym import checks
from ts_gym.models import Evidence, FiniteModel
from ts_gym.numerics.arrays import for_each_run
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


@conjugate_to(FiniteModel)
class FinitePosterior(Posterior):
    model: FiniteModel
    state_names = ("possible",)

    def __init__(self, model: FiniteModel, rng: Streams) -> None:
        self.model = model
        self.possible = for_each_run(np.ones(len(model.hypotheses)), rng)

    def update(self, evidence: Evidence, rng: Streams) -> None:
        predicted = self.model.hypotheses.T[evidence.units[:, 0]]
        # The tolerance allows for rewards that have passed through float32.
        fits = ~(abs(predicted - evidence.values) > 1e-6 * abs(predicted))
        fits = fits.reshape(len(self.possible), -1, fits.shape[1])
        remaining = np.logical_and.accumulate(fits, axis=1) * self.possible[:, None]
        if np.count_nonzero(sound := remaining.any(axis=2).ravel()) < len(sound):
            row = sound.argmin()
            allowed = "one that this problem can give, after the rewards before it"
            raise checks.refusal(f"reward in row {row}", allowed, evidence.values[row, 0])
        self.possible = remaining[:, -1].copy()

    def sample(self, rng: Streams) -> Array:
        scores = self.possible.take(rng.runs, axis=0) * rng.uniform(self.possible.shape[1])
        return self.model.hypotheses.take(scores.argmax(axis=1), axis=0)

    def estimate(self, runs: Array) -> Array:
        return self._chances(runs) @ self.model.hypotheses

    def moments(self, runs: Array) -> tuple[Array, Array]:
        mean, squares = self.estimate(runs), self._chances(runs) @ self.model.hypotheses**2
        return mean, np.sqrt(np.maximum(squares - mean**2, 0))

    def restored(self) -> None:
        flags = np.isin(self.possible, (0, 1))
        require_sound("hypotheses", positive=self.possible.sum(axis=1), holds=flags)

    def _chances(self, runs: Array) -> Array:
        possible = self.possible.take(runs, axis=0)
        return possible / possible.sum(axis=1, keepdims=True)
