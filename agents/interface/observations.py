"""From what callers pass to `predict` to the arrays that rules work on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.interface.drivers import Driver, Unnormalised
from ts_gym import checks
from ts_gym.actions.arms import Arms
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.problems import Problem


class Observer:
    """Turns one observation, or a batch, into contexts (rows, n_features)."""

    def __init__(self, problem: Problem, driver: Driver | None) -> None:
        self.problem = problem
        self.normaliser = None if driver is None else driver.normaliser
        space = problem.observation_space if driver is None else driver.observation_space
        if space.shape is None:
            raise ValueError(f"the observations are {space}: wrap the env in FlattenObservation")
        self.shape = space.shape
        self._needs_names = problem.columns is not None and driver is None
        self.states: Any = None
        self._no_context = np.ones((1, 1), np.float32)
        expected = problem.observation_space
        if isinstance(expected, spaces.Discrete):
            fits, self.states = isinstance(space, spaces.Discrete) and space.n == expected.n, space
        else:
            fits = math.prod(self.shape) == problem.n_features
        if problem.contextual and not fits:
            raise ValueError(
                f"the env's observation space is {space}, but {type(problem).__name__} needs "
                f"{expected}: pass a problem that fits, and remove any wrapper that reshapes them"
            )

    def read(self, observation: Any) -> tuple[Array, bool]:
        """The contexts, and whether there was just one observation rather than a batch."""
        problem = self.problem
        if type(observation) is np.ndarray and observation.shape == self.shape:
            if not problem.contextual:
                return self._no_context, True
            if self.normaliser is None and not self._needs_names:
                return self.contexts(observation, "observation")
        if isinstance(observation, tuple) and observation and isinstance(observation[-1], dict):
            raise ValueError("observation is the pair that reset() returns: pass its first part")
        is_named = _has_named_columns(observation)
        if not problem.contextual:
            if np.ndim(observation) <= len(self.shape) and not (
                is_named and isinstance(observation, list)
            ):
                return self._no_context, True
            return self.constant(checks.whole("a batch's size", len(observation), 1, 10**9)), False
        if problem.columns is not None and is_named:
            return problem.columns.encode_any(observation)
        # Encoded features are float32. Any other bare numbers are raw, and would be misread.
        if self._needs_names and getattr(observation, "dtype", None) != np.float32:
            allowed = f"a dict or DataFrame with the columns {problem.columns.names}"
            raise checks.refusal("observation", allowed, observation)
        if self.normaliser is not None and not isinstance(observation, Unnormalised):
            observation = self.normaliser.unnormalize_obs(np.asarray(observation))
        return self.contexts(observation, "observation")

    def constant(self, rows: int) -> Array:
        """The contexts of a problem that has none."""
        return self._no_context if rows == 1 else np.ones((rows, 1), np.float32)

    def contexts(self, values: Any, name: str) -> tuple[Array, bool]:
        """Check the env's own observations of a contextual problem."""
        array = _as_floats(values, name)
        single = array.shape == self.shape
        if not (single or (array.shape[1:] == self.shape and array.size)):
            raise ValueError(
                f"{name} must have shape {self.shape}, or be a batch of those, got {array.shape}"
            )
        contexts = array.reshape(-1, self.problem.n_features)
        if self.states is not None:
            contexts = contexts - np.float32(self.states.start)
        return self._checked(contexts, name), single

    def raw_contexts(self, values: Any, rows: int) -> Array:
        """Check the contexts that came in `info`."""
        array, size = _as_floats(values, "info['context']"), self.problem.n_features
        if array.size != rows * size:
            raise checks.refusal("info['context']", f"{size} numbers for each step", values)
        return self._checked(array.reshape(rows, size), "info['context']")

    def _checked(self, contexts: Array, name: str) -> Array:
        if (
            contexts.size < 32
            and self.states is None
            and math.isfinite(sum(contexts.ravel().tolist()))
        ):
            return contexts  # for a few numbers, Python is quicker than a call to a kernel
        allowed, row = "finite numbers", _first_unbounded_row(contexts)
        if row < 0 and self.states is not None:
            wrong = (contexts < 0) | (contexts >= self.states.n) | (contexts % 1 != 0)
            allowed, row = f"a state of {self.states}", wrong.argmax() if wrong.any() else -1
        if row >= 0:
            where = name if len(contexts) == 1 else f"{name} in row {row}"
            raise checks.refusal(where, allowed, contexts[row])
        return contexts


def _as_floats(values: Any, name: str) -> Array:
    try:
        return np.asarray(values, np.float32, order="C")
    except (TypeError, ValueError):
        raise checks.refusal(name, "an array of numbers", values) from None


def _has_named_columns(observation: Any) -> bool:
    return (
        isinstance(observation, Mapping)
        or hasattr(observation, "iloc")
        or (
            isinstance(observation, list)
            and bool(observation)
            and isinstance(observation[0], Mapping)
        )
    )


@kernel
def _first_unbounded_row(contexts: Array) -> int:
    for row in range(len(contexts)):
        for x in contexts[row]:
            if not abs(x) < np.inf:
                return row
    return -1


def read_masks(action_masks: Any, problem: Problem, rows: int) -> Array:
    """One mask for all rows, or one for each, as (rows, n_arms). True means allowed."""
    if not isinstance(problem.actions, Arms):
        raise ValueError(
            f"action_masks needs Discrete actions, and {type(problem).__name__} has not"
        )
    n_arms, masks = problem.actions.n_units, np.asarray(action_masks)
    shapes = (n_arms,), (1, n_arms), (rows, n_arms)
    if masks.shape not in shapes or (masks.dtype != bool and not np.isin(masks, (0, 1)).all()):
        allowed = f"{n_arms} booleans, or that many for each of the {rows} observations"
        raise checks.refusal("action_masks", allowed, action_masks)
    masks = np.broadcast_to(masks.astype(bool), (rows, n_arms))
    if not (possible := masks.any(axis=1)).all():
        raise ValueError(f"action_masks allows no action in row {possible.argmin()}")
    return masks
