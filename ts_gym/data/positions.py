"""Where a graph's nodes lie, for its picture."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ts_gym import checks
from ts_gym.data.graphs import own_node

_NODE_NAMES = ["node", "node_id", "id", "osmid", "name"]
_AXIS_NAMES = [("x", "y"), ("x_coord", "y_coord"), ("lon", "lat"), ("longitude", "latitude")]


def add_positions(graph: Any, positions: Any, encoding: str) -> None:
    """From a dict or Series of (x, y) by node, or a table with a row for each node."""
    is_series = hasattr(positions, "iloc") and positions.ndim == 1
    by_node = is_series or isinstance(positions, Mapping)
    given = list(positions.items()) if by_node else _from_table(positions, encoding)
    positions = {}
    for node, place in given:
        first = positions.setdefault(own_node(graph, node), place)
        if first is not place and not np.array_equal(first, place):
            raise ValueError(f"positions has two different entries for node {node!r}")
    for node, data in graph.nodes(data=True):
        if node not in positions:
            raise ValueError(f"positions has no entry for node {node!r}")
        place = checks.numbers(f"the position of {node!r}", positions[node], (2,), -1e300, 1e300)
        data["pos"] = tuple(place.tolist())


def _from_table(source: Any, encoding: str) -> list[tuple[Any, tuple[float, float]]]:
    from ts_gym.data.table import Table

    axis_names = [name for pair in _AXIS_NAMES for name in pair]
    table = Table(source, expected=axis_names, verbatim=_NODE_NAMES, encoding=encoding)
    axes = next((pair for pair in _AXIS_NAMES if None not in map(table.find, pair)), ("x", "y"))
    node = next((name for name in _NODE_NAMES if table.find(name) is not None), "node")
    (nodes,) = table.values(table.name(node, "positions="))
    xs, ys = (table.numbers(table.name(axis, "positions=")).tolist() for axis in axes)
    return list(zip(nodes, zip(xs, ys, strict=True), strict=True))
