"""An agent's state as flat, named arrays and numbers, such as "belief.fit.mode"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agents.posteriors.base import Posterior
from agents.posteriors.solvers.history import History

_NUMERIC = np.ndarray, np.generic, int, float


def _parts(value: Any) -> dict[str, Any] | None:
    """What a container holds. Private attributes are settings, or derived from the rest."""
    if isinstance(value, Posterior | History):
        return {name: part for name, part in vars(value).items() if not name.startswith("_")}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if (parts := _parts(value)) is None:
        yield path, value
    for name, part in (parts or {}).items():
        yield from _leaves(part, f"{path}.{name}")


def _all_leaves(agent: Any) -> Iterator[tuple[str, Any]]:
    for name in agent.state_names:
        yield from _leaves(getattr(agent, name), name)


def _rebuilt(value: Any, path: str, state: dict[str, Any]) -> Any:
    if (parts := _parts(value)) is None:
        return state.get(path, value)
    parts = {name: _rebuilt(part, f"{path}.{name}", state) for name, part in parts.items()}
    if isinstance(value, tuple):
        return type(value)(**parts)
    vars(value).update(parts)
    if isinstance(value, Posterior):
        value.restored()
    return value


def get_state(agent: Any) -> dict[str, Any]:
    return {path: leaf for path, leaf in _all_leaves(agent) if isinstance(leaf, _NUMERIC)}


def check_state(agent: Any) -> None:
    """Refuse state that `get_state` would lose. Other objects in a posterior are its settings."""
    for path, leaf in _all_leaves(agent):
        is_state = path in agent.state_names or isinstance(leaf, list | dict | set)
        if is_state and not isinstance(leaf, _NUMERIC):
            raise ValueError(
                f"{path} is a {type(leaf).__name__}, which cannot be saved without pickle: "
                "keep state in arrays and numbers"
            )


def set_state(agent: Any, state: dict[str, Any]) -> None:
    for name in agent.state_names:
        setattr(agent, name, _rebuilt(getattr(agent, name), name, state))
