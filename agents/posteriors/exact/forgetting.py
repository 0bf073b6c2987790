"""Forgetting, for any conjugate posterior (§6.3)."""

from typing import Any, ClassVar

import numpy as np

from agents.posteriors.base import Conjugate, Posterior, require_sound
from ts_gym.models import Evidence
from ts_gym.numerics.arrays import grown
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


class Forgetful(Posterior):
    """Draws from `latest`, a conjugate posterior from which it removes old evidence."""

    state_names: ClassVar[tuple[str, ...]] = ("latest",)

    def __init__(self, current: Conjugate, rng: Streams) -> None:
        self.model, self.latest = current.model, current
        self._prior = current.natural()
        self._everyone = rng.runs

    def update(self, evidence: Evidence, rng: Streams) -> None:
        if len(rng.runs) == len(self._everyone):
            self.step(evidence, rng)
        else:
            for wave in rng.waves():
                self.step(evidence.select(wave), rng.select(wave))

    def step(self, evidence: Evidence, rng: Streams) -> None:
        """Take one row of evidence for each run."""
        raise NotImplementedError

    def sample(self, rng: Streams) -> Array:
        return self.latest.sample(rng)

    def estimate(self, runs: Array) -> Array:
        return self.latest.estimate(runs)

    def moments(self, runs: Array) -> tuple[Array, Array] | None:
        return self.latest.moments(runs)

    def marginals(self, runs: Array, features: Array | None = None) -> Any:
        return self.latest.marginals(runs, features)


class Decaying(Forgetful):
    """Before each step's evidence, the posterior moves a share `decay` back to the prior."""

    def __init__(self, current: Conjugate, rng: Streams, decay: float) -> None:
        super().__init__(current, rng)
        self._keep, self._pull = 1 - decay, [decay * part for part in self._prior]

    def step(self, evidence: Evidence, rng: Streams) -> None:
        parts = zip(self.latest.natural(), self._pull, strict=True)
        self.latest.set_natural([self._keep * now + pull for now, pull in parts])
        self.latest.update(evidence, rng)


class Windowed(Forgetful):
    """The posterior of the last `window` steps alone.

    The evidence that leaves is subtracted. Subtraction gathers rounding errors, so a second
    posterior, `fresh`, starts from the prior and takes over each time that it has a full window.
    """

    state_names = ("latest", "fresh", "steps", "kept")

    def __init__(self, current: Conjugate, rng: Streams, window: int) -> None:
        super().__init__(current, rng)
        self._window = window
        self.fresh, self._scratch = (type(current)(current.model, rng) for _ in range(2))
        self.steps = 0
        # A ring of the window's evidence: (runs, slots, width).
        self.kept = Evidence(*(np.zeros((len(rng), 0, 0), kind) for kind in (int, float, "f4")))

    def step(self, evidence: Evidence, rng: Streams) -> None:
        slot = self.steps % self._window
        self.latest.update(evidence, rng)
        self.fresh.update(evidence, rng)
        if slot == self._window - 1:
            self.latest.set_natural(self.fresh.natural())
            self.fresh.set_natural(self._prior)
        elif self.steps >= self._window:
            self._scratch.set_natural(self._prior)
            self._scratch.update(Evidence(*(part[:, slot].copy() for part in self.kept)), rng)
            parts = zip(self.latest.natural(), self._scratch.natural(), self._prior, strict=True)
            self.latest.set_natural([now - (leaving - prior) for now, leaving, prior in parts])
        self._keep(evidence, slot)
        self.steps += 1

    def _keep(self, evidence: Evidence, slot: int) -> None:
        if slot >= self.kept.units.shape[1]:
            slots = min(2 * slot + 1, self._window)
            shaped = (
                old.reshape(len(new), -1, new.shape[1])
                for old, new in zip(self.kept, evidence, strict=True)
            )
            self.kept = Evidence(*(grown(part, slots) for part in shaped))
        for ring, part in zip(self.kept, evidence, strict=True):
            ring[:, slot] = part

    def bytes_per_step(self) -> int:
        return 32

    def restored(self) -> None:
        units, values, features = self.kept
        fits = units.shape == values.shape and units.shape[1] == features.shape[1]
        fits &= 0 <= min(self.steps, self._window) <= units.shape[1]
        fits &= units.size == 0 or self.model.n_features in (None, features.shape[2])
        require_sound("window", features, holds=fits)
        seen = ~np.isnan(values)
        known = (units[seen] >= 0) & (units[seen] < (self.model.n_units or np.inf))
        require_sound("window", holds=known & self.model.support.holds(values[seen]))

    def renumber(self, numbers: Array) -> None:
        self.kept = self.kept.renumbered(numbers)
