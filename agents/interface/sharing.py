"""One agent in several threads, copies and processes."""

import copy
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from agents.interface.journal import Journal
from agents.rules.base import Rule
from agents.saving.state import get_state, shallow_copy
from ts_gym import checks
from ts_gym.numerics.streams import Purpose, Streams

Function = TypeVar("Function", bound=Callable[..., Any])
_LOCAL = ("_lock", "_env_lock", "_file_lock", "_journal")  # to one process's own agent
_alive: "weakref.WeakValueDictionary[int, Shared]" = weakref.WeakValueDictionary()


def exclusive(function: Function) -> Function:
    """For a function whose first argument is an agent: it has that to itself, and whole."""

    @functools.wraps(function)
    def locked(agent: "Shared", /, *args: Any, **kwargs: Any) -> Any:
        with agent._lock:
            if agent._journal.is_torn:
                agent._journal.repair(agent)
            return function(agent, *args, **kwargs)

    return cast(Function, locked)


class Shared(Rule):
    """A rule that plays one run, under a lock. Without a seed, each copy of it draws afresh."""

    def __init__(self, seed: int | None) -> None:
        self._journal = Journal()
        self._make_locks()
        self.set_random_seed(seed)
        self.start(self.rng)
        size = sum(np.asarray(part).nbytes for part in get_state(self).values())
        checks.fits_in_memory("the journal's copy of the posterior", size // 8)

    def _make_locks(self) -> None:
        """`_lock` guards the state, `_env_lock` a whole `learn`, and `_file_lock` a `save`."""
        self._lock, self._env_lock, self._file_lock = (threading.RLock() for _ in range(3))
        _alive[id(self)] = self

    @exclusive
    def set_random_seed(self, seed: int | None = None) -> None:
        """Draw from a new stream, and keep what was learned. None means unpredictably."""
        self.rng, self.seed = Streams.seeded([checks.seed("seed", seed)], Purpose.AGENT), seed

    @exclusive
    def __getstate__(self) -> dict[str, Any]:
        """The state is copied now, as other threads may change it while it is being pickled."""
        kept = {name: value for name, value in vars(self).items() if name not in _LOCAL}
        return kept | copy.deepcopy({name: kept[name] for name in (*self.state_names, "rng")})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _journal=Journal())
        self._make_locks()
        if self.seed is None:
            self.set_random_seed(None)


def restart(agent: Rule) -> None:
    """Back to the prior, in one assignment, which an interrupt cannot split."""
    twin = shallow_copy(agent)
    twin.start(agent.rng)
    vars(agent).update(vars(twin))


def _after_fork() -> None:
    """Only the thread that forked lives on. Any other may have held a lock, in mid-update."""
    for agent in list(_alive.values()):
        agent._make_locks()
        agent._journal.abandon_update()
        if getattr(agent, "seed", 0) is None:
            agent.set_random_seed(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
