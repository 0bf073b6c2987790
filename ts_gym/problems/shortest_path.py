"""Learning the quickest route through a user's own graph."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from ts_gym import checks
from ts_gym.actions.base import PADDING
from ts_gym.compiled import Array
from ts_gym.models import Evidence, LogNormalModel
from ts_gym.problems.travel import TimedPathProblem


class ShortestPath(TimedPathProblem):
    """Log-normal travel times on any networkx graph.

    An edge's "weight" is its prior mean time, and a weight of 0 is a known constant. Without
    weights, ln θₑ has the mean `prior_mean`. `setup` takes the env's further arguments.
    """

    def __init__(
        self,
        graph: Any,
        source: Hashable,
        target: Hashable,
        prior_mean: Any = None,
        prior_variance: Any = 1.0,
        noise_variance: float = 1.0,
    ) -> None:
        import networkx as nx

        from ts_gym.data import graphs

        if not isinstance(graph, nx.Graph):
            raise checks.refusal(
                "graph", "a networkx graph (the env also reads lists and files)", graph
            )
        if not nx.is_frozen(graph):
            graph = graphs.read_graph(graph, None, None, None, graphs.EdgeColumns())
        super().__init__(graph, source, target)
        variance = checks.numbers("prior_variance", prior_variance, (len(self.edges),), 1e-12, 100)
        times = np.array([time for *_, time in graph.edges(data=graphs.TIME, default=np.nan)])
        self.is_free = times == 0
        if np.isnan(times).all():
            prior_mean = -0.5 if prior_mean is None else prior_mean
        elif prior_mean is None:
            prior_mean = np.log(times + self.is_free) - variance / 2
        else:
            raise ValueError(
                "the edges' weights set the prior mean: drop prior_mean, or pass weight=False"
            )
        self.model = LogNormalModel(len(times), prior_mean, variance, noise_variance, self.is_free)

    @classmethod
    def setup(
        cls,
        graph: Any = None,
        source: Any = None,
        target: Any = None,
        weight: Any = None,
        true_times: Any = None,
        directed: bool | None = None,
        positions: Any = None,
        from_column: Any = None,
        to_column: Any = None,
        key_column: Any = None,
        **arguments: Any,
    ) -> tuple[Self, Any]:
        import networkx as nx

        from ts_gym.data import graphs

        if graph is None:
            graph = graphs.example_town()
            source, target = source or 0, len(graph) - 1 if target is None else target
        columns = graphs.EdgeColumns(from_column, to_column, key_column)
        graph = graphs.read_graph(graph, weight, true_times, directed, columns)
        if positions is not None:
            graphs.add_positions(graph, positions)
        truth = [data.pop(graphs.TRUE_TIME, None) for *_, data in graph.edges(data=True)]
        ends = graphs.own_node(graph, source), graphs.own_node(graph, target)
        problem = cls(nx.freeze(graph), *ends, **arguments)
        if true_times is None:
            return problem, None
        if (clash := problem.is_free != np.equal(truth, 0)).any():
            edge = problem.edges[clash.argmax()]
            raise ValueError(
                f"edge {edge!r} must have a true time of 0 if its weight is 0, and only then"
            )
        return problem, np.array(truth)

    def note(self, truth: Any) -> str:
        return "The true mean times were simulated from the prior." if truth is None else ""

    def evidence(self, context: Array, choices: Array, outcome: Array) -> Evidence:
        return super().evidence(context, choices, self._without_free_edges(choices, outcome))

    def check_outcome(self, choices: Array, outcome: Array) -> None:
        super().check_outcome(choices, self._without_free_edges(choices, outcome))

    def _without_free_edges(self, choices: Array, outcome: Array) -> Array:
        return np.where(self.is_free[choices] & (choices != PADDING), np.nan, outcome)
