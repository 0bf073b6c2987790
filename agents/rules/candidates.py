"""Judging a few candidate actions under many draws from the posterior."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from agents.rules.base import Rule
from ts_gym.actions import Arms
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams

_MOST_NUMBERS_AT_ONCE = 2**18


class Candidates:
    """All the arms or, for paths, lists and subsets, the actions that are best for some draw."""

    def __init__(
        self, agent: Rule, draws: int, context: Array, rng: Streams, allowed: Array | None
    ) -> None:
        self.problem, self.rows, self.draws = agent.problem, len(rng), draws
        each, masks = rng.repeat(draws), None if allowed is None else allowed.repeat(draws, axis=0)
        self.theta, self.context = agent.belief.sample(each), context.repeat(draws, axis=0)
        self._rng, self._masks = each, masks

    @cached_property
    def best(self) -> Array:
        """The best action for each draw: (rows × draws, width)."""
        return self.problem.best(self.theta, self.context, self._rng, self._masks)

    @cached_property
    def choices(self) -> Array:
        """(rows, candidates, width)."""
        if isinstance(self.problem.actions, Arms):
            return np.tile(np.arange(self.problem.actions.n_units)[:, None], (self.rows, 1, 1))
        return self.best.reshape(self.rows, self.draws, -1)

    def __iter__(self) -> Iterator[Array]:
        """Each candidate, repeated for every draw."""
        return (choices.repeat(self.draws, axis=0) for choices in self.choices.swapaxes(0, 1))

    def rewards(self, choices: Array) -> Array:
        """The expected reward of one choice for each draw: (rows, draws)."""
        return self.problem.expected_reward(self.theta, self.context, choices).reshape(
            self.rows, -1
        )

    def rewards_of_arms(self) -> Array:
        """(draws, rows, arms)."""
        scores = self.problem.link(self.problem.scores(self.theta, self.context))
        return scores.reshape(self.rows, self.draws, -1).swapaxes(0, 1)

    def rewards_under_other_draws(self) -> Array:
        """(draws − 1, rows, candidates). The draw that an action was picked for flatters it."""
        rewards = np.empty((self.draws - 1, self.rows, self.draws))
        for shift in range(1, self.draws):
            judged = (np.arange(self.draws) + shift) % self.draws  # by each draw
            choices = self.choices.take(judged, axis=1).reshape(len(self.theta), -1)
            rewards[shift - 1][:, judged] = self.rewards(choices)
        return rewards


def choose_among_candidates(
    agent: Rule,
    draws: int,
    pick: Callable[[Candidates, Streams, Array | None], Array],
    context: Array,
    rng: Streams,
    allowed: Array | None,
) -> Array:
    """`pick` gives each row's choice. It is shown a few whole runs at a time."""
    per_run = len(rng) // len(rng.state) if len(rng.state) > 1 else 1
    numbers = per_run * draws * math.prod(agent.problem.model.shape)
    piece, choices = per_run * max(_MOST_NUMBERS_AT_ONCE // numbers, 1), []
    for rows in (slice(start, start + piece) for start in range(0, len(rng), piece)):
        own = rng.select(rows)
        masks = (
            None
            if allowed is None
            else np.broadcast_to(allowed, (len(rng), allowed.shape[1]))[rows]
        )
        choices.append(pick(Candidates(agent, draws, context[rows], own, masks), own, masks))
    return np.concatenate(choices)
