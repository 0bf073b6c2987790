"""Random numbers for a batch of runs, with one stream for each run.

A NumPy `Generator` is a single stream, so what one run drew would depend on its neighbours in the
batch. With a stream each, a run gives the same result alone, in a vector env and in `compare`.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, kernel


class Purpose(IntEnum):
    """Equal seeds give unrelated streams for different purposes."""

    INSTANCE = 0
    NOISE = 1
    AGENT = 2
    INSPECTION = 3


class Streams:
    """Every method returns an array with one row of draws for each entry of `runs`.

    Row i is drawn from the stream of run `runs[i]`. A distribution's parameters have one row for
    each run, or a single row that all runs share.

    >>> rng = Streams.seeded([7, 8], Purpose.AGENT)
    >>> rng.uniform(3).shape, rng.repeat(5).uniform(3).shape
    ((2, 3), (10, 3))
    """

    def __init__(self, state: Array, runs: Array) -> None:
        self.state = state
        self.runs = runs

    @classmethod
    def seeded(cls, seeds: ArrayLike, purpose: Purpose) -> Streams:
        """One stream for each seed."""
        state = np.array(seeds, dtype=np.uint64, ndmin=1)
        _spread_seeds(state, _key(purpose))
        return cls(state, np.arange(len(state)))

    def __len__(self) -> int:
        return len(self.runs)

    def repeat(self, times: int) -> Streams:
        """The same streams, with each row repeated: several draws for each run."""
        return self if times == 1 else Streams(self.state, self.runs.repeat(times))

    def select(self, rows: Array | slice) -> Streams:
        """The same streams, for some of the rows."""
        return Streams(self.state, np.ascontiguousarray(self.runs[rows]))

    def waves(self) -> list[slice]:
        """Split the rows into groups in which no run appears twice."""
        repeats = int(self.runs.searchsorted(self.runs[0], side="right"))
        return [slice(first, None, repeats) for first in range(repeats)]

    def uniform(self, *shape: int) -> Array:
        out = np.empty((len(self.runs), *shape))
        _fill_uniform(self.state, self.runs, out.reshape(len(out), -1))
        return out

    def integers(self, n: int) -> Array:
        """One of 0 … n − 1 for each row."""
        return (self.uniform() * n).astype(int)

    def standard_normal(self, *shape: int) -> Array:
        out = np.empty((len(self.runs), *shape))
        _fill_standard_normal(self.state, self.runs, out.reshape(len(out), -1))
        return out

    def normal(self, mean: Array, std: Array) -> Array:
        out = np.empty((len(self.runs), mean.shape[1]))
        _fill_normal(self.state, self.runs, mean, std, out)
        return out

    def gamma(self, shape: Array) -> Array:
        out = np.empty((len(self.runs), shape.shape[1]))
        _fill_gamma(self.state, self.runs, shape, out)
        return out

    def beta(self, a: Array, b: Array) -> Array:
        out = np.empty((len(self.runs), a.shape[1]))
        _fill_beta(self.state, self.runs, a, b, out)
        return out

    def bernoulli(self, chance: Array) -> Array:
        """A column of 0s and 1s, from one chance for each row."""
        out = np.empty((len(self.runs), 1))
        _fill_bernoulli(self.state, self.runs, chance, out)
        return out


@cache
def _key(purpose: Purpose) -> np.uint64:
    return np.random.SeedSequence(0, spawn_key=(int(purpose),)).generate_state(1, np.uint64)[0]


@kernel
def _spread_seeds(seeds: Array, key: np.uint64) -> None:
    for i in range(len(seeds)):
        seeds[i] = draws.scramble(draws.scramble(seeds[i] + key) ^ key)


@kernel
def _fill_uniform(state: Array, runs: Array, out: Array) -> None:
    for row in range(len(runs)):
        draws.uniforms(state, runs[row], out[row])


@kernel
def _fill_standard_normal(state: Array, runs: Array, out: Array) -> None:
    for row, run in enumerate(runs):
        for i in range(out.shape[1]):
            out[row, i] = draws.normal(state, run)


@kernel
def _fill_normal(state: Array, runs: Array, mean: Array, std: Array, out: Array) -> None:
    for row, run in enumerate(runs):
        own = min(run, len(mean) - 1)
        for i in range(out.shape[1]):
            out[row, i] = mean[own, i] + std[own, i] * draws.normal(state, run)


@kernel
def _fill_gamma(state: Array, runs: Array, shape: Array, out: Array) -> None:
    for row, run in enumerate(runs):
        own = min(run, len(shape) - 1)
        for i in range(out.shape[1]):
            out[row, i] = draws.gamma(state, run, shape[own, i])


@kernel
def _fill_beta(state: Array, runs: Array, a: Array, b: Array, out: Array) -> None:
    for row, run in enumerate(runs):
        own = min(run, len(a) - 1)
        for i in range(out.shape[1]):
            out[row, i] = draws.beta(state, run, a[own, i], b[own, i])


@kernel
def _fill_bernoulli(state: Array, runs: Array, chance: Array, out: Array) -> None:
    for row, run in enumerate(runs):
        out[row, 0] = draws.uniform(state, run) < chance[row]
