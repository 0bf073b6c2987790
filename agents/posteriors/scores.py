"""From a belief about θ to a belief about the score of each arm, edge or item."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agents.posteriors.base import Posterior
from agents.posteriors.marginals.gaussian import Marginals
from ts_gym import contracts
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams
from ts_gym.problems import Problem
from ts_gym.problems.contextual import LinearScores

_TRIALS, _MOST_NUMBERS = 64, 2**20


class ScoreBeliefs(NamedTuple):
    """`marginals` are about a number for each unit, with which its score rises."""

    marginals: Marginals
    to_scores: Callable[[Array], Array]
    are_scores: bool  # whether the numbers rank the units as their scores do


class Scores:
    """There is a closed form where a score is linear in θ, or follows one entry of θ alone.

    In any other problem, rules must judge whole actions by draws.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem: Any = problem
        actions = problem.actions
        # A reward for a whole path pins down its total, however little is known of each edge.
        by_unit = (actions.width == 1 or problem.itemised) and not problem.has_states
        by_unit &= contracts.definer(type(problem), "best") is Problem
        self.are_linear = by_unit and isinstance(problem, LinearScores) and problem.is_linear
        self.direction, self.equal_theta = 0, False
        if by_unit and not problem.contextual and problem.model.shape == (actions.n_units,):
            self._try_entries()

    def _try_entries(self) -> None:
        """Swap some entries of θ for those of another draw, and see that only their scores move."""
        rows = min(max(_MOST_NUMBERS // self.problem.actions.n_units, 2), _TRIALS)
        rng = Streams.seeded([0], Purpose.INSPECTION).repeat(rows)
        first, second = self.problem.model.sample(rng), self.problem.model.sample(rng)
        swapped = rng.uniform(first.shape[1]) < 0.5
        before, after, mixed = (
            self.problem.scores(theta, np.ones((rows, 1), np.float32))
            for theta in (first, second, np.where(swapped, second, first))
        )
        if np.array_equal(mixed, np.where(swapped, after, before)):
            opposed = (after != before) & ((after > before) != (second > first))
            alike = (after != before) & ~opposed
            self.direction = int(alike.any()) - int(opposed.any())
            self.equal_theta = np.array_equal(before, first)

    def beliefs(self, posterior: Posterior, context: Array, runs: Array) -> ScoreBeliefs | None:
        """One for each unit, or None if there is no closed form."""
        if self.direction and (entries := posterior.marginals(runs)) is not None:
            rising = entries if self.direction > 0 else entries.negated()
            scores, to_theta = self.problem.scores, rising.to_theta
            return ScoreBeliefs(rising, lambda x: scores(to_theta(x), context), self.equal_theta)
        features = self.problem.features(context) if self.are_linear else None
        if features is None or (products := posterior.marginals(runs, features)) is None:
            return None
        return ScoreBeliefs(products, np.asarray, True)
