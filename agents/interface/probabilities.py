"""Asking a rule many times over: for a batch of actions, or for the chance of each arm."""

import copy
import math
from collections.abc import Callable

import numpy as np

from agents.rules.base import Rule
from agents.saving.state import shallow_copy
from ts_gym.actions.arms import Arms
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams

_TRIALS, _MOST_NUMBERS = 10_000, 2**19


def in_pieces(
    agent: Rule, decide: Callable[..., Array], contexts: Array, rng: Streams, allowed: Array | None
) -> Array:
    """A choice for each context, without holding a draw of θ for them all at once."""

    def choices_for(contexts: Array, masks: Array | None) -> Array:
        own = rng.repeat(len(contexts))
        return decide(agent.belief.enriched(contexts, own.runs), own, masks)

    piece = max(_MOST_NUMBERS // math.prod(agent.problem.model.shape), 1)
    if piece >= len(contexts) or agent.problem.has_states:  # there each row is an episode
        return choices_for(contexts, allowed)
    choices = np.empty((len(contexts), agent.problem.actions.width), int)
    for rows in (slice(start, start + piece) for start in range(0, len(contexts), piece)):
        choices[rows] = choices_for(contexts[rows], None if allowed is None else allowed[rows])
    return choices


def probabilities(agent: Rule, contexts: Array, masks: Array | None) -> Array:
    """(rows, n_arms). Identical rows are worked out once."""
    problem = agent.problem
    if not isinstance(problem.actions, Arms):
        raise ValueError(
            f"action_probabilities needs Discrete actions, unlike {type(problem).__name__}'s"
        )
    if masks is None:
        masks = np.ones((len(contexts), problem.actions.n_units), bool)
    cases = np.hstack([contexts, masks])
    _, firsts, inverse = np.unique(cases, axis=0, return_index=True, return_inverse=True)
    trial_agent = None
    found = []
    for row in firsts:
        context = agent.belief.enriched(contexts[row : row + 1], agent.rng.runs)
        allowed = masks[row : row + 1]
        if (chances := agent.exact_probabilities(context, allowed)) is None:
            trial_agent = trial_agent or detached(agent)
            chances = by_trial(trial_agent, context, allowed)
        found.append(chances)
    return np.array(found)[inverse.ravel()]


def detached(agent: Rule) -> Rule:
    """A copy whose choices leave the agent's own state alone."""
    twin = shallow_copy(agent)
    for name in agent.state_names:
        setattr(twin, name, copy.deepcopy(getattr(agent, name)))
    return twin


def by_trial(agent: Rule, context: Array, allowed: Array) -> Array:
    """The allowed arms share one extra play, so that a rare one is never reported as 0."""
    at_once = min(max(8 * _MOST_NUMBERS // math.prod(agent.problem.model.shape), 1), 500)
    rng = Streams.seeded([0], Purpose.INSPECTION).repeat(at_once)
    plays = allowed[0] / allowed.sum()
    for _ in range(_TRIALS // at_once):
        choices = agent.choose(
            context.repeat(at_once, axis=0), rng, allowed.repeat(at_once, axis=0)
        )
        plays += np.bincount(choices[:, 0], minlength=len(plays))
    return plays / plays.sum()


def share_of_the_best(scores: Array, allowed: Array) -> Array:
    """Equal chances for the allowed arms that tie for the best score."""
    best = allowed & (scores == scores[allowed].max())
    return best[0] / best.sum()
