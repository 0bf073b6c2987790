"""An agent's state as flat, named arrays and numbers, such as "belief.fit.mode"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agents.posteriors.base import Posterior
from agents.posteriors.history import History


def _parts(value: Any) -> dict[str, Any] | None:
    """What a container holds. Private attributes are settings, or derived from the rest."""
    if isinstance(value, Posterior | History):
        return {name: part for name, part in vars(value).items() if not name.startswith("_")}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.ndarray | int | float):
        yield path, value
    for name, part in (_parts(value) or {}).items():
        yield from _leaves(part, f"{path}.{name}")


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
    return {
        path: leaf
        for name in agent.state_names
        for path, leaf in _leaves(getattr(agent, name), name)
    }


def set_state(agent: Any, state: dict[str, Any]) -> None:
    for name in agent.state_names:
        setattr(agent, name, _rebuilt(getattr(agent, name), name, state))
