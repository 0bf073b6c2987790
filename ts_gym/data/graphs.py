"""A plain networkx graph from a user's graph, list of edges or table of them."""

from typing import Any

import networkx as nx
import numpy as np

from ts_gym import checks
from ts_gym.data import cells
from ts_gym.data.edges import WEIGHT, EdgeColumns, EdgeList, read_edges, times_of

_TRUE_TIME = "true_time"


def read_graph(
    source: Any,
    weight: Any = None,
    true_times: Any = None,
    directed: bool | None = None,
    columns: EdgeColumns | None = None,
) -> tuple[Any, list[float] | None]:
    """A new graph that holds only nodes' "pos" and edges' "weight", where they are known.

    The true times come apart from it, in the order of its edges, so that no agent can see them.
    """
    directed = _is_directed(source, directed)
    named = isinstance(true_times, str)
    found = read_edges(source, weight, true_times if named else None, columns)
    if true_times is not None and not named:
        found = found._replace(true_times=times_of(source, found.edges, true_times, directed))
    graph = _empty_graph(found, directed)
    if isinstance(source, nx.Graph):
        graph.add_nodes_from((node, _position(data)) for node, data in source.nodes(data=True))
    _add_edges(graph, found)
    if true_times is None:
        return graph, None
    return graph, [data.pop(_TRUE_TIME) for *_, data in graph.edges(data=True)]


def _is_directed(source: Any, directed: bool | None) -> bool:
    has_directions = not isinstance(source, nx.Graph) or source.is_directed()
    if directed is None:
        return has_directions
    if checks.flag("directed", directed) and not has_directions:
        raise ValueError("directed=True cannot orient an undirected graph: use graph.to_directed()")
    return directed


def _empty_graph(found: EdgeList, directed: bool) -> Any:
    pairs = {(u, v) if directed else frozenset((u, v)) for u, v, _ in found.edges}
    if len(pairs) < len(found.edges) or any(key is not None for _, _, key in found.edges):
        return nx.MultiDiGraph() if directed else nx.MultiGraph()
    return nx.DiGraph() if directed else nx.Graph()


def _add_edges(graph: Any, found: EdgeList) -> None:
    times = {WEIGHT: found.weights, _TRUE_TIME: found.true_times}
    for number, (u, v, key) in enumerate(found.edges):
        data = {name: values[number] for name, values in times.items() if values is not None}
        if key is None:
            graph.add_edge(u, v, **data)
        elif graph.has_edge(u, v, key):
            raise ValueError(f"two edges from {u!r} to {v!r} have the same key, {key!r}")
        else:
            graph.add_edge(u, v, key, **data)


def _position(attributes: dict[str, Any]) -> dict[str, Any]:
    """A node's "pos", or its "x" and "y". Only the picture uses it, so it need not be there."""
    try:
        x, y = attributes["pos"][:2] if "pos" in attributes else (attributes["x"], attributes["y"])
        return {} if isinstance(attributes.get("pos"), str) else {"pos": (float(x), float(y))}
    except (KeyError, TypeError, ValueError):
        return {}


def own_node(graph: Any, node: Any) -> Any:
    """The graph's spelling of a node that was typed as text where it has a number, or back."""
    if node in graph:
        return node
    other = cells.typed_labels([node])[0] if isinstance(node, str) else str(node)
    return other if other in graph else node


def example_town() -> Any:
    """A 7 × 7 grid of two-way streets of uneven length, for when no graph is given."""
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7), label_attribute="pos")
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, (len(graph), 2))
    places = np.array([place for _, place in graph.nodes(data="pos")]) + shifts
    nx.set_node_attributes(graph, dict(enumerate(places)), "pos")
    for u, v, data in graph.edges(data=True):
        data[WEIGHT] = float(np.linalg.norm(places[u] - places[v]))
    return graph
