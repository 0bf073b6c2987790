"""`add_arm` and `remove_arm`: moving an agent to a problem with other arms."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.state import get_state, set_state
from ts_gym.problems.base import NewArm, Problem
from ts_gym.streams import Streams

if TYPE_CHECKING:
    from agents.agent import Agent


def add(agent: Agent, label: Any, prior: dict[str, Any]) -> Any:
    n_arms = agent.problem.actions.n_units
    _move(
        agent,
        agent.problem.with_arms(list(range(n_arms)), NewArm(label, prior)),
        list(range(n_arms)),
    )
    return agent.actions.to_action(np.array([[n_arms]]))


def remove(agent: Agent, arm: Any) -> None:
    problem = agent.problem
    problem.with_arms([0])  # refuses a problem whose arms are not independent
    removed = agent.actions.to_choice(arm).item()
    kept = [index for index in range(problem.actions.n_units) if index != removed]
    if not kept:
        raise ValueError("the only arm cannot be removed")
    _move(agent, problem.with_arms(kept), kept)


def _move(agent: Agent, problem: Problem, kept: list[int]) -> None:
    """The new problem's first arms are the `kept` ones.

    An array of the state has an entry for each arm along the axis on which the states of two new
    agents, one for each problem, differ in size. The other arrays carry over whole.
    """
    blank, moved = copy.copy(agent), copy.copy(agent)
    blank.start(Streams(agent.rng.state.copy(), agent.rng.runs))
    moved.attach(problem, None)
    moved.start(agent.rng)
    before, learned, state = get_state(blank), get_state(agent), get_state(moved)
    for name, new in state.items():
        if axes := np.flatnonzero(np.subtract(np.shape(new), np.shape(before[name]))).tolist():
            new.swapaxes(0, axes[0])[: len(kept)] = learned[name].swapaxes(0, axes[0])[kept]
        else:
            state[name] = learned[name]
    if (units := state.get("belief.kept.units")) is not None:  # a window refers to arms by number
        numbers = np.full(agent.problem.actions.n_units, -1)
        numbers[kept] = range(len(kept))
        state["belief.kept.units"] = numbers[units]
        state["belief.kept.values"] = np.where(
            numbers[units] < 0, np.nan, state["belief.kept.values"]
        )
    set_state(moved, state)
    vars(agent).update(vars(moved))
