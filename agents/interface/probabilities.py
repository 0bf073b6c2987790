"""The chance that an agent plays each arm."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.interface.observations import read_masks
from ts_gym.actions.arms import Arms
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams

if TYPE_CHECKING:
    from agents.agent import Agent

_TRIALS, _AT_ONCE, _MOST_NUMBERS = 10_000, 500, 2**22
_MOST_ARMS_FOR_QUADRATURE = 200


def probabilities(agent: Agent, contexts: Array, action_masks: Any) -> Array:
    """(rows, n_arms). Identical rows are worked out once."""
    problem = agent.problem
    if not isinstance(problem.actions, Arms):
        raise ValueError(
            f"action_probabilities needs Discrete actions, unlike {type(problem).__name__}'s"
        )
    everything = np.ones(problem.actions.n_units, bool)
    masks = read_masks(everything if action_masks is None else action_masks, problem, len(contexts))
    cases = np.hstack([contexts, masks])
    _, firsts, inverse = np.unique(cases, axis=0, return_index=True, return_inverse=True)
    trial_agent = None
    found = []
    for row in firsts:
        context, allowed = contexts[row : row + 1], masks[row : row + 1]
        if (chances := agent.exact_probabilities(context, allowed)) is None:
            trial_agent = trial_agent or detached(agent)
            chances = by_trial(trial_agent, context, allowed)
        found.append(chances)
    return np.array(found)[inverse.ravel()]


def detached(agent: Agent) -> Agent:
    """A copy whose choices leave the agent's own state alone."""
    twin = copy.copy(agent)
    for name in agent.state_names:
        setattr(twin, name, copy.deepcopy(getattr(agent, name)))
    return twin


def by_trial(agent: Agent, context: Array, allowed: Array) -> Array:
    """The allowed arms share one extra play, so that a rare one is never reported as 0."""
    at_once = min(max(_MOST_NUMBERS // math.prod(agent.problem.model.shape), 1), _AT_ONCE)
    rng = Streams.seeded([0], Purpose.INSPECTION).repeat(at_once)
    plays = allowed[0] / allowed.sum()
    for _ in range(_TRIALS // at_once):
        choices = agent.choose(context.repeat(at_once, axis=0), rng, allowed)
        plays += np.bincount(choices[:, 0], minlength=len(plays))
    return plays / plays.sum()


def share_of_the_best(scores: Array, allowed: Array) -> Array:
    """Equal chances for the allowed arms that tie for the best score."""
    best = allowed & (scores == scores[allowed].max())
    return best[0] / best.sum()


def chance_of_the_largest_beta(alpha: Array, beta: Array, allowed: Array) -> Array | None:
    """P(arm k has the largest draw) = ∫ Πⱼ≠ₖ Fⱼ dFₖ, on a grid of all the arms' quantiles."""
    from scipy.special import betainc, betaincinv

    a, b = alpha[allowed, None], beta[allowed, None]
    if len(a) > _MOST_ARMS_FOR_QUADRATURE or min(a.min(), b.min()) < 0.2:
        return None  # too slow, or too much mass within rounding of 0 and 1
    levels = (1 - np.cos(np.linspace(0, np.pi, max(4000 // len(a), 100)))) / 2
    cdf = betainc(a, b, np.unique(betaincinv(a, b, levels)))
    middle = np.maximum((cdf[:, 1:] + cdf[:, :-1]) / 2, 1e-300)
    others = np.exp(np.log(middle).sum(axis=0) - np.log(middle))
    chances = np.zeros(len(allowed))
    chances[allowed] = np.maximum((others * np.diff(cdf)).sum(axis=1), 1e-300)
    return chances / chances.sum()
