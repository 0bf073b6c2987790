"""The dynamics of a batch of independent runs. Envs and `compare` are thin layers over this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ts_gym import checks
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams

if TYPE_CHECKING:
    from ts_gym.problems.base import Problem


class Step(NamedTuple):
    """One step of every run. Agents see the first three fields."""

    context: Array
    choices: Array
    outcome: Array
    expected: Array
    optimal: Array


class Simulator:
    """Holds the hidden θ of each run: the `truth` if there is one, or a draw from the prior."""

    drifts = False  # whether θ changes over time, differently in each run
    terminated = truncated = False  # the runs of a batch keep in step, so they all end together

    def __init__(self, problem: Problem, instance_seeds: ArrayLike, truth: Any = None) -> None:
        self.problem = problem
        self.truth = truth
        self.switch_instances(instance_seeds)

    def switch_instances(self, instance_seeds: ArrayLike) -> None:
        rng = Streams.seeded(instance_seeds, Purpose.INSTANCE)
        checks.fits_in_memory(f"{len(rng):,} instances", 4 * len(rng), *self.problem.model.shape)
        self.instance_seeds = np.array(instance_seeds, dtype=np.uint64)
        self.theta = self.draw_theta(rng)
        self._optimal: Array | None = None

    def draw_theta(self, rng: Streams) -> Array:
        if self.truth is None:
            return self.problem.model.sample(rng)
        return np.repeat(self.truth[None], len(rng), axis=0)

    def default_horizon(self) -> int | None:
        """How long to compare agents for, where the env has no time limit to say so."""
        return None

    def bytes_per_run(self) -> int:
        return 3 * self.theta[0].nbytes

    def seed(self, seeds: ArrayLike) -> None:
        """Restart the noise and the contexts."""
        self.rng = Streams.seeded(seeds, Purpose.NOISE)

    def start_episode(self) -> None:
        self.context = self.problem.sample_context(self.rng)

    def step(self, choices: Array) -> Step:
        problem, theta, context = self.problem, self.theta, self.context
        if problem.contextual:
            expected, optimal = problem.expected_and_optimal(theta, context, choices)
            self.context = problem.sample_context(self.rng)
        else:
            if self._optimal is None:
                self._optimal = problem.optimal_reward(theta, context)
            expected, optimal = problem.expected_reward(theta, context, choices), self._optimal
        outcome = problem.respond(theta, choices, expected, self.rng)
        return Step(context, choices, outcome, expected, optimal)
