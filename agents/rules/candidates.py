"""Judging a few candidate actions under many draws from the posterior."""

import math
from collections.abc import Callable, Iterator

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
        self.best = self.problem.best(self.theta, self.context, each, masks)
        self.choices = self.best.reshape(self.rows, draws, -1)  # (rows, candidates, width)
        if isinstance(self.problem.actions, Arms):
            self.choices = np.tile(
                np.arange(self.problem.actions.n_units)[:, None], (self.rows, 1, 1)
            )

    def __iter__(self) -> Iterator[Array]:
        """Each candidate, repeated for every draw."""
        return (choices.repeat(self.draws, axis=0) for choices in self.choices.swapaxes(0, 1))

    def rewards(self, choices: Array) -> Array:
        """The expected reward of one choice for each draw: (rows, draws)."""
        return self.problem.expected_reward(self.theta, self.context, choices).reshape(
            self.rows, -1
        )

    def all_rewards(self) -> Array:
        """(rows, draws, candidates)."""
        if isinstance(self.problem.actions, Arms):
            scores = self.problem.link(self.problem.scores(self.theta, self.context))
            return scores.reshape(self.rows, self.draws, -1)
        return np.stack([self.rewards(choices) for choices in self], axis=2)


def choose_among_candidates(
    agent: Rule,
    draws: int,
    pick: Callable[[Candidates, Streams, Array | None], Array],
    context: Array,
    rng: Streams,
    allowed: Array | None,
) -> Array:
    """`pick` gives the number of each row's candidate. It is shown a few whole runs at a time."""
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
        candidates = Candidates(agent, draws, context[rows], own, masks)
        choices.append(candidates.choices[np.arange(len(own)), pick(candidates, own, masks)])
    return np.concatenate(choices)
