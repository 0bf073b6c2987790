"""A table of past decisions, checked and put into the terms of a problem."""

import reprlib
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from ts_gym import checks
from ts_gym.actions import Arms
from ts_gym.compiled import Array
from ts_gym.data.columns import Columns
from ts_gym.data.table import Table, listed
from ts_gym.models import BINARY
from ts_gym.problems import Decisions, Problem

MAX_ACTIONS = 5000


class Log:
    """A DataFrame or CSV file with a row for each decision, and the names of its columns.

    `context` lists the columns that the decision could depend on; those in `categorical` are
    categories even if they look like numbers. `propensity` is the column with the chance that the
    logging policy gave to the action it took, or "uniform". Only estimates need it.
    """

    def __init__(
        self,
        data: Any,
        action: Any = "action",
        reward: Any = "reward",
        context: Any = (),
        propensity: Any = None,
        categorical: Any = (),
    ) -> None:
        self._categorical = listed(categorical)
        verbatim = [action, *self._categorical]
        self.table = table = Table(data, expected=[action, reward], verbatim=verbatim)
        self._action, self._reward = table.name(action, "action"), table.name(reward, "reward")
        self._context = list(dict.fromkeys(table.name(name, "context") for name in listed(context)))
        if leaks := [name for name in self._context if name in (self._action, self._reward)]:
            raise ValueError(
                f"column {leaks[0]!r} is not known before the decision, so it cannot be context"
            )
        self.codes, self.arms = table.labels(self._action)
        if len(self.arms) > MAX_ACTIONS:
            raise ValueError(
                f"column {self._action!r} has {len(self.arms):,} different actions, and the limit "
                f"is {MAX_ACTIONS:,}: it looks like an identifier"
            )
        self.rewards = table.numbers(self._reward)
        self._propensities = self._read_propensities(propensity)

    def _read_propensities(self, name: Any) -> Array | None:
        table = self.table
        if name is None:
            name = table.find("propensity")
        if name is None:
            return None
        if name == "uniform" and table.find(name) is None:
            return np.full(len(table), 1 / len(self.arms))
        if isinstance(name, Real) and table.find(name) is None:
            return np.full(len(table), checks.number("propensity", name, 1e-12, 1))
        allowed = "a propensity above 0, and at most 1"
        return table.numbers(table.name(name, "propensity"), allowed, lambda p: (p > 0) & (p <= 1))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def propensities(self) -> Array:
        if self._propensities is None:
            raise ValueError(
                "estimates need the logging policy's propensities: name their column with "
                'propensity=, or say propensity="uniform" if all actions were equally likely'
            )
        return self._propensities

    @cached_property
    def problem(self) -> Decisions:
        """The log's own problem. Its rewards are binary if every one is 0 or 1."""
        columns = (
            Columns.of(self.table, self._context, self._categorical) if self._context else None
        )
        return Decisions(
            self.arms, columns, "binary" if BINARY.holds(self.rewards).all() else "real"
        )

    def contexts(self, problem: Problem) -> Array:
        if not problem.contextual:
            return np.ones((len(self), 1), np.float32)
        if problem.columns is not None:
            return problem.columns.encode_table(self.table)
        if len(self._context) != problem.n_features:
            allowed = (
                f"{problem.n_features} numeric columns, the features of {type(problem).__name__}"
            )
            raise checks.refusal("context", allowed, self._context)
        within_float32 = "a number within ±1e38", lambda x: abs(x) <= 1e38
        columns = [self.table.numbers(name, *within_float32) for name in self._context]
        return np.column_stack(columns).astype(np.float32)

    def raw_contexts(self) -> list[dict[Any, Any]]:
        return self.table.frame[self._context].to_dict("records") or [{}] * len(self)

    def arm_numbers(self, problem: Problem) -> Array:
        """For each of the log's arms, its number in `problem`."""
        if not isinstance(problem.actions, Arms) or problem.outcome_size > 1:
            raise ValueError(
                f"a log of actions and rewards cannot describe {type(problem).__name__}"
            )
        names = problem.actions.names
        known = {str(name): i for i, name in enumerate(names)} | {
            name: i for i, name in enumerate(names)
        }
        numbers = np.array([known.get(arm, known.get(str(arm), -1)) for arm in self.arms])
        if (numbers < 0).any():
            row = int((numbers[self.codes] < 0).argmax())
            allowed = f"one of the agent's actions, {reprlib.repr(list(names))}"
            raise checks.refusal(
                self.table.place(self._action, row), allowed, self.arms[self.codes[row]]
            )
        return numbers

    def feedback(self, problem: Problem) -> tuple[Array, Array, Array]:
        """The contexts, choices and outcomes, as `problem` sees them."""
        choices = self.arm_numbers(problem)[self.codes, None]
        support = problem.support or problem.model.support
        allowed = f"{support.text}, as the model of {type(problem).__name__} needs"
        return (
            self.contexts(problem),
            choices,
            self.table.numbers(self._reward, allowed, support.holds)[:, None],
        )

    def code(self, action: Any, policy: str) -> int:
        """The number of one of the log's arms."""
        if (code := self._codes.get(action, self._codes.get(str(action)))) is None:
            raise ValueError(
                f"{policy} plays {action!r}, which column {self._action!r} never logged, so the log "
                f"cannot judge it; the logged actions are {reprlib.repr(self.arms)}"
            )
        return code

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {str(arm): i for i, arm in enumerate(self.arms)} | {
            arm: i for i, arm in enumerate(self.arms)
        }

    def codes_of(self, problem: Problem, policy: str) -> Array:
        """For each of `problem`'s arms, its number in the log. All must have been logged."""
        self.arm_numbers(problem)
        return np.array([self.code(name, policy) for name in problem.actions.names])  # type: ignore[attr-defined]
