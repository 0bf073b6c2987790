"""Descriptions of settings, as JSON that is the same in every process."""

import functools
import hashlib
import inspect
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.agent import Agent
from agents.state import get_state
from ts_gym.immutable import Immutable

_LONGEST_SHOWN = 500


def describe(agent: Any, factory: Any = None, skip_problem: bool = False) -> dict[str, Any]:
    """All that decides how an agent will behave, as far as that can be seen."""
    if not isinstance(agent, Agent):
        simple = bool | int | float | str
        settings = {
            k: v for k, v in getattr(agent, "__dict__", {}).items() if isinstance(v, simple)
        }
        return {"class": as_json(type(agent)), "factory": as_json(factory), "settings": settings}
    return {
        "class": as_json(type(agent)),
        "settings": as_json({name: getattr(agent, name) for name in agent.setting_names()}),
        "posterior": as_json(agent.method),
        "problem": None if skip_problem else as_json(agent.problem),
        "learned": as_json(get_state(agent)) if agent.n_updates else None,
    }


def as_json(value: Any, depth: int = 0) -> Any:
    """Anything long is replaced by its digest."""
    described = _described(value, depth + 1) if depth < 12 else type(value).__name__
    text = json.dumps(described)
    return described if len(text) <= _LONGEST_SHOWN else _digest(text.encode())


def _digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()[:24]


def _described(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.tolist() if value.size <= 20 else _digest(value.tobytes())
    if isinstance(value, Mapping):
        return {str(key): as_json(item, depth) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [as_json(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(as_json(item, depth)) for item in value)
    if isinstance(value, Immutable):
        return [as_json(type(value)), as_json(value.arguments, depth)]
    if hasattr(value, "adjacency"):  # a networkx graph
        return _digest(repr((value.is_directed(), list(value.edges(data=True)))).encode())
    if isinstance(value, functools.partial):
        return as_json([value.func, value.args, value.keywords], depth)
    if inspect.isfunction(value) or inspect.isclass(value):
        return _described_code(value, depth)
    if inspect.iscode(value):
        return [_digest(value.co_code), as_json([value.co_consts, value.co_names], depth)]
    return [type(value).__name__, as_json(getattr(value, "__dict__", None), depth)]


def _described_code(value: Any, depth: int) -> Any:
    """The library's own code goes by name, since its version is recorded; a user's by content."""
    if value.__module__.partition(".")[0] in ("agents", "ts_gym", "stable_baselines3", "builtins"):
        return value.__qualname__
    if inspect.isclass(value):
        methods = {name: item for name, item in vars(value).items() if inspect.isfunction(item)}
        return [
            value.__qualname__,
            as_json([method.__code__ for method in methods.values()], depth),
        ]
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__qualname__, as_json([value.__code__, value.__defaults__, cells], depth)]
