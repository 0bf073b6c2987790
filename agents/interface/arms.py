"""`add_arm` and `remove_arm`: moving an agent to a problem with other arms."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.saving.state import get_state, set_state
from ts_gym.numerics.streams import Streams
from ts_gym.problems.base import NewArm, Problem

if TYPE_CHECKING:
    from agents.agent import Agent

_WINDOW_UNITS, _WINDOW_VALUES = "belief.kept.units", "belief.kept.values"


def add(agent: Agent, label: Any, prior: dict[str, Any]) -> Any:
    kept = list(range(agent.problem.actions.n_units))
    _move(agent, agent.problem.with_arms(kept, NewArm(label, prior)), kept)
    return agent.actions.to_action(np.array([[len(kept)]]))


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
    old_prior, new_prior = _at_prior(agent, agent.problem), _at_prior(agent, problem)
    blank, learned, state = get_state(old_prior), get_state(agent), get_state(new_prior)
    for name, array in state.items():
        arm_axes = np.flatnonzero(np.not_equal(np.shape(array), np.shape(blank[name])))
        if len(arm_axes):
            by_arm = np.moveaxis(array, arm_axes[0], 0)
            by_arm[: len(kept)] = np.moveaxis(learned[name], arm_axes[0], 0)[kept]
        else:
            state[name] = learned[name]
    if _WINDOW_UNITS in state:
        _renumber_window(state, agent.problem.actions.n_units, kept)
    set_state(new_prior, state)
    vars(agent).update(vars(new_prior))


def _at_prior(agent: Agent, problem: Problem) -> Agent:
    twin = copy.copy(agent)
    twin.attach(problem, None)
    twin.start(Streams(agent.rng.state.copy(), agent.rng.runs))
    return twin


def _renumber_window(state: dict[str, Any], n_arms: int, kept: list[int]) -> None:
    """A window's evidence refers to arms by number. That of a removed arm is blanked."""
    numbers = np.full(n_arms, -1)
    numbers[kept] = range(len(kept))
    state[_WINDOW_UNITS] = units = numbers[state[_WINDOW_UNITS]]
    state[_WINDOW_VALUES] = np.where(units < 0, np.nan, state[_WINDOW_VALUES])
