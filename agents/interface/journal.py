"""Updates that happen whole or not at all, whatever stops them: Ctrl-C, or an error.

Copying the belief before every update would cost more than the update. So it is copied now and
then, and the updates since are listed. After a failure, the copy learns those again.
"""

import copy
import math
from time import perf_counter
from typing import Any

from agents.rules.base import Rule
from agents.saving.state import shallow_copy
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams

_UPDATING_PER_COPYING = 40  # in time. It bounds both the copies' cost and that of a repair.
_MOST_NUMBERS_AT_ONCE = 2**22

# All but the belief, from before an update: `n_updates`, the random state, and the rule's own.
Before = tuple[int, int, dict[str, Any] | None]


class Journal:
    def __init__(self) -> None:
        self.is_torn = False  # whether an update failed, and has not yet been undone
        self._underway: tuple[Before, int] | None = None  # with the number of entries before it
        self._follows: tuple[Any, int] = None, 0  # the belief and `n_updates` that they lead to
        self._seconds_left = 0.0
        self._checkpoint: Any = None
        self._entries: list[tuple[Before, Array, Array, Array]] = []

    def observe(self, rule: Rule, context: Array, choices: Array, outcome: Array) -> None:
        if self.is_torn:
            self.repair(rule)
        if self._seconds_left <= 0 or self._follows != (rule.belief, rule.n_updates):
            self._begin(rule)
        began = perf_counter()
        own = {n: copy.deepcopy(getattr(rule, n)) for n in self._names} if self._names else None
        before = rule.n_updates, rule.rng.state.item(), own
        try:
            self._underway = before, len(self._entries)
            if len(choices) == 1:
                rule.observe(context, choices, outcome, rule.rng)
            else:
                _observe_rows(rule, context, choices, outcome)
            self._seconds_left -= perf_counter() - began
            if self._seconds_left > 0:
                self._entries.append((before, context.copy(), choices, outcome.copy()))
            self._follows, self._underway = (rule.belief, rule.n_updates), None
        except BaseException:
            self.is_torn = self._underway is not None  # in case the repair is interrupted too
            if self.is_torn:
                self.repair(rule)
            raise
        if self._seconds_left <= 0:
            self._checkpoint, self._entries = None, []

    def _begin(self, rule: Rule) -> None:
        self._seconds_left, self._checkpoint, self._entries = 0.0, None, []
        untouched = ("belief", "n_updates", *rule.chain_names)
        self._names = [name for name in rule.state_names if name not in untouched]
        began = perf_counter()
        self._checkpoint = copy.deepcopy(rule.belief)
        self._seconds_left = _UPDATING_PER_COPYING * (perf_counter() - began)

    def abandon_update(self) -> None:
        """One that is under way will never finish."""
        self.is_torn = self._underway is not None

    def repair(self, rule: Rule) -> None:
        """Undo the update that failed. If this is interrupted, it can be called again."""
        assert self._underway is not None
        (before, count), twin = self._underway, shallow_copy(rule)
        twin.belief = copy.deepcopy(self._checkpoint)
        twin.rng = Streams(rule.rng.state.copy(), rule.rng.runs)
        for earlier, *step in self._entries[:count]:
            _go_back(twin, earlier)
            _observe_rows(twin, *step)
        for name in twin.belief.chain_names:
            setattr(twin.belief, name, getattr(rule.belief, name))
        rule.belief = twin.belief
        _go_back(rule, before)
        self._seconds_left, self._underway, self.is_torn = 0.0, None, False


def _go_back(rule: Rule, before: Before) -> None:
    rule.n_updates, rule.rng.state[0], own = before
    vars(rule).update(copy.deepcopy(own or {}))


def _observe_rows(rule: Rule, context: Array, choices: Array, outcome: Array) -> None:
    """A step of many units can expand into a matrix, so those go in a piece at a time."""
    width, piece = choices.shape[1], len(choices)
    if width > 1:
        piece = max(_MOST_NUMBERS_AT_ONCE // (width * math.prod(rule.problem.model.shape)), 1)
    for start in range(0, len(choices), piece):
        parts = [part[start : start + piece] for part in (context, choices, outcome)]
        rule.observe(parts[0], parts[1], parts[2], rule.rng.repeat(len(parts[0])))
