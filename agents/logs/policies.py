"""A fixed policy, in whichever form it was given, as the chance of each logged action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from agents.agent import Agent
from agents.interface.probabilities import detached, probabilities
from agents.logs.log import Log
from ts_gym import checks
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams

_FEW_CONTEXTS, _ROWS_AT_ONCE = 50, 4096


def chances_of(log: Log, name: str, policy: Any) -> Array:
    """(rows, arms). `evaluate` lists the forms that a policy can take."""
    if isinstance(policy, type):
        raise ValueError(f"{name} is a class: pass an agent, or use replay() for one that learns")
    if isinstance(policy, Agent):
        chances = _of_agent(log, name, policy)
    elif isinstance(policy, Mapping | pd.Series):
        chances = _of_columns(log, name, policy)
    elif not callable(policy):
        chances = _one_hot(log, np.array([log.code(policy, name)]))
    elif isinstance(answer := policy(log.table.frame.copy()), Mapping | pd.DataFrame):
        chances = _of_columns(log, name, answer)
    else:
        codes, actions = pd.Series(answer).factorize(use_na_sentinel=False)
        chances = _one_hot(log, np.array([log.code(a, name) for a in actions.tolist()], int)[codes])
    if len(chances) not in (1, len(log)):
        raise ValueError(f"{name} answered for {len(chances):,} rows, but the log has {len(log):,}")
    valid = (chances >= 0).all(axis=1) & (abs(chances.sum(axis=1) - 1) < 1e-6)
    if not valid.all():
        row = int(valid.argmin())
        where = f" in row {log.table.frame.index[row]}" if len(chances) > 1 else ""
        raise checks.refusal(f"{name}'s chances{where}", "at least 0, and sum to 1", chances[row])
    return np.broadcast_to(chances, (len(log), len(log.arms)))


def _of_columns(log: Log, name: str, by_action: Any) -> Array:
    """From one chance for each action, or a column of them."""
    played = {log.code(arm, name): chance for arm, chance in by_action.items() if np.any(chance)}
    chances = np.zeros((max(map(np.size, played.values()), default=1), len(log.arms)))
    for code, chance in played.items():
        chances[:, code] = chance
    return chances


def _of_agent(log: Log, name: str, agent: Agent) -> Array:
    """Its probabilities where there are few contexts, and otherwise one draw for each row."""
    codes, context = log.codes_of(agent.problem, name), log.contexts(agent.problem)
    distinct, inverse = np.unique(context, axis=0, return_inverse=True)
    if len(distinct) <= _FEW_CONTEXTS:
        return (probabilities(agent, distinct, None) @ _one_hot(log, codes))[inverse.ravel()]
    twin, rng = detached(agent), Streams.seeded([0], Purpose.INSPECTION)
    pieces = np.array_split(context, len(context) // _ROWS_AT_ONCE + 1)
    choices = np.concatenate([twin.choose(piece, rng.repeat(len(piece))) for piece in pieces])
    return _one_hot(log, codes[choices[:, 0]])


def _one_hot(log: Log, codes: Array) -> Array:
    return (codes[:, None] == np.arange(len(log.arms))).astype(float)
