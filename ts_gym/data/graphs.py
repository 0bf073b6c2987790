"""A networkx graph from a graph, a list of edges or a table of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from ts_gym import checks
from ts_gym.data import cells

MAX_EDGES = 2_000_000
TIME, TRUE_TIME = "weight", "true_time"  # the attributes of the graph that `read_graph` returns
_LENGTH = "a length of 0, or from 1e-30 to 1e30"
_END_NAMES = [
    ("source", "target"), ("from", "to"), ("from_node_id", "to_node_id"), ("u", "v"),
    ("start", "end"), ("origin", "destination"),
]  # fmt: skip
_PLACE_NAMES = [("x", "y"), ("x_coord", "y_coord"), ("lon", "lat"), ("longitude", "latitude")]


class EdgeColumns(NamedTuple):
    start: Any = None
    end: Any = None
    key: Any = None


def read_graph(
    edges: Any, weight: Any, true_times: Any, directed: bool | None, columns: EdgeColumns
) -> Any:
    """A new graph with only node positions, `TIME` and `TRUE_TIME`, each where it is known."""
    named_truth = true_times if isinstance(true_times, str) else None
    if isinstance(edges, str | PathLike) or hasattr(edges, "columns"):
        rows = _rows_of_table(edges, weight, named_truth, columns)
    else:
        rows = _rows_of_edges(_listed(edges), weight, named_truth)
    checks.whole("the number of edges", len(rows), 1, MAX_EDGES)
    is_graph = isinstance(edges, nx.Graph)
    if directed is None:
        directed = edges.is_directed() if is_graph else True
    elif checks.flag("directed", directed) and is_graph and not edges.is_directed():
        raise ValueError("directed=True cannot orient an undirected graph: use graph.to_directed()")
    pairs = {(u, v) if directed else frozenset((u, v)) for u, v, _, _ in rows}
    parallel = len(pairs) < len(rows) or any(key is not None for _, _, key, _ in rows)
    kinds = [[nx.Graph, nx.MultiGraph], [nx.DiGraph, nx.MultiDiGraph]]
    graph = kinds[directed][parallel]()
    if is_graph:
        kept = ("pos", "x", "y")
        graph.add_nodes_from(
            (n, {k: d[k] for k in kept if k in d}) for n, d in edges.nodes(data=True)
        )
    if true_times is not None and named_truth is None:
        _add_true_times(rows, true_times, directed)
    for u, v, key, data in rows:
        if key is not None and graph.has_edge(u, v, key):
            raise ValueError(f"two edges from {u!r} to {v!r} have the same key, {key!r}")
        graph.add_edge(u, v, *[key] * parallel, **data)
    return graph


Row = tuple[Hashable, Hashable, Any, dict[str, Any]]  # the two ends, the key, the attributes


def _listed(edges: Any) -> list[Row]:
    if isinstance(edges, nx.Graph):
        if edges.is_multigraph():
            return list(edges.edges(keys=True, data=True))
        return [(u, v, None, data) for u, v, data in edges.edges(data=True)]
    forms = "(u, v), (u, v, weight), (u, v, attributes) or (u, v, key, attributes)"
    if not isinstance(edges, Iterable):
        raise checks.refusal("graph", "a networkx graph, a table, or a list of edges", edges)
    rows = []
    for number, edge in enumerate(edges):
        if not isinstance(edge, tuple | list | np.ndarray) or not 2 <= len(edge) <= 4:
            raise checks.refusal(f"edge {number}", forms, edge)
        u, v, *rest = edge.tolist() if isinstance(edge, np.ndarray) else edge
        data = rest.pop() if rest else {}
        rows.append(
            (u, v, rest[0] if rest else None, data if isinstance(data, Mapping) else {TIME: data})
        )
    return rows


def _default_weight(has_weight: bool, numeric: Iterable[Any], what: str) -> Any:
    if not has_weight and (others := ", ".join(map(repr, numeric))):
        raise ValueError(
            f"there is no {what} named 'weight': pass weight= with the one that gives each edge's "
            f"time ({others}), or weight=False to use none"
        )
    return TIME if has_weight else False


def _is_length(value: Any) -> Any:
    return (value == 0) | ((value >= 1e-30) & (value <= 1e30))


def _length(value: Any, name: str, u: Hashable, v: Hashable) -> float:
    if not isinstance(value, Real) or not _is_length(value):
        raise checks.refusal(f"{name} of edge {(u, v)!r}", _LENGTH, value)
    return float(value)


def _rows_of_edges(rows: list[Row], weight: Any, truth: str | None) -> list[Row]:
    found = {name: value for *_, data in rows for name, value in data.items() if name != truth}
    numeric = [
        n for n, value in found.items() if isinstance(value, Real) and type(value) is not bool
    ]
    if weight is None:
        weight = _default_weight(TIME in found, numeric, "edge attribute")
    elif weight is not False and weight not in found and weight != truth:
        raise checks.refusal("weight", f"an edge attribute, one of {numeric}", weight)
    sources = {own: name for own, name in ((TIME, weight), (TRUE_TIME, truth)) if name}
    return [
        (
            u,
            v,
            key,
            {own: _length(data.get(name), repr(name), u, v) for own, name in sources.items()},
        )
        for u, v, key, data in rows
    ]


def _rows_of_table(source: Any, weight: Any, truth: str | None, columns: EdgeColumns) -> list[Row]:
    from ts_gym.data.table import Table

    pairs = _END_NAMES if columns[:2] == (None, None) else [columns[:2]]
    ends = [name for pair in pairs for name in pair]
    table = Table(source, expected=[*ends, weight or TIME], verbatim=[*ends, columns.key])
    pair = next((pair for pair in pairs if None not in map(table.find, pair)), pairs[0])
    start, end = table.name(pair[0], "from_column"), table.name(pair[1], "to_column")
    key = None if columns.key is None else table.name(columns.key, "key_column")
    truth = truth and table.name(truth, "true_times")
    if weight is None:
        others = [name for name in table.names if name not in (start, end, key, truth)]
        numeric = [name for name in others if table.is_numeric(name)]
        weight = _default_weight(table.find(TIME) is not None, numeric, "column")
    weight = weight and table.name(weight, "weight")
    times = {
        own: table.numbers(name, _LENGTH, _is_length).tolist()
        for own, name in ((TIME, weight), (TRUE_TIME, truth))
        if name
    }
    tails, heads = table.values(start, end)
    keys = [None] * len(table) if key is None else table.values(key)[0]
    data = ({own: values[row] for own, values in times.items()} for row in range(len(table)))
    return list(zip(tails, heads, keys, data, strict=True))


def _add_true_times(rows: list[Row], times: Any, directed: bool) -> None:
    """From a dict by edge, or a sequence in the order in which the edges were given."""
    if not isinstance(times, Mapping) and np.shape(times) != (len(rows),):
        allowed = f"an attribute's name, a dict by edge, or {len(rows)} numbers"
        raise checks.refusal("true_times", allowed, times)
    values = times if isinstance(times, Mapping) else list(times)
    for number, (u, v, key, data) in enumerate(rows):
        if isinstance(values, list):
            value = values[number]
        else:
            spellings = [(u, v), (u, v, key)] + [(v, u), (v, u, key)] * (not directed)
            value = next((values[edge] for edge in spellings if edge in values), None)
        data[TRUE_TIME] = _length(value, "true_times", u, v)


def add_positions(graph: Any, positions: Any) -> None:
    """From a dict of (x, y) by node, or a table whose first column is the node."""
    if not isinstance(positions, Mapping):
        from ts_gym.data.table import Table

        table = Table(
            positions, expected=[name for pair in _PLACE_NAMES for name in pair], verbatim=[0]
        )
        pair = next((p for p in _PLACE_NAMES if None not in map(table.find, p)), _PLACE_NAMES[0])
        places = zip(
            *(table.numbers(table.name(n, "a position")).tolist() for n in pair), strict=True
        )
        nodes = (own_node(graph, node) for node in table.values(table.names[0])[0])
        positions = dict(zip(nodes, places, strict=True))
    for node, data in graph.nodes(data=True):
        if node not in positions:
            raise ValueError(f"positions has no entry for node {node!r}")
        data["pos"] = tuple(
            checks.numbers(
                f"the position of {node!r}", positions[node], (2,), -1e300, 1e300
            ).tolist()
        )


def own_node(graph: Any, node: Any) -> Any:
    """The graph's spelling of a node that was typed as text where it has a number, or the reverse."""
    if isinstance(node, str | int) and node not in graph:
        other = cells.typed_labels([node])[0] if isinstance(node, str) else str(node)
        return other if other in graph else node
    return node


def example_town() -> Any:
    """A 7 × 7 grid of two-way streets of uneven length, for when no graph is given."""
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7), label_attribute="pos")
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, (len(graph), 2))
    places = np.array([place for _, place in graph.nodes(data="pos")]) + shifts
    nx.set_node_attributes(graph, dict(enumerate(map(tuple, places.tolist()))), "pos")
    for u, v, data in graph.edges(data=True):
        data[TIME] = float(np.linalg.norm(places[u] - places[v]))
    return graph
