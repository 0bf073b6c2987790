"""A labelled table as a contextual bandit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ts_gym import checks
from ts_gym.actions.arms import Arms
from ts_gym.compiled import Array
from ts_gym.data.columns import MAX_CATEGORIES, Columns
from ts_gym.models import BINARY, UnknownNoiseModel
from ts_gym.problems.contextual import ContextualProblem
from ts_gym.simulator import Simulator, Step
from ts_gym.streams import Streams

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Rows(NamedTuple):
    features: Array
    labels: Array


class _TableSimulator(Simulator):
    """An episode is one pass over the rows, in random order. `theta` is each class's share."""

    truth: _Rows

    def default_horizon(self) -> int:
        return len(self.truth.labels)

    def bytes_per_run(self) -> int:
        return 24 * len(self.truth.labels)

    def draw_theta(self, rng: Streams) -> Array:
        if self.truth is None:
            raise ValueError("a TableBandit env needs the table itself: pass data= and label=")
        checks.fits_in_memory(
            f"{len(rng):,} orders of the rows", 2 * len(rng), len(self.truth.labels)
        )
        return np.tile(np.bincount(self.truth.labels) / len(self.truth.labels), (len(rng), 1))

    def start_episode(self) -> None:
        self.order = self.rng.uniform(len(self.truth.labels)).argsort(axis=1).T.copy()
        self.shown, self.truncated = 0, False
        self.context = self.truth.features[self.order[0]]
        self._optimal = np.ones(len(self.theta))

    def step(self, choices: Array) -> Step:
        context = self.context
        right = (self.truth.labels[self.order[self.shown]] == choices[:, 0]).astype(float)
        self.shown += 1
        self.truncated = self.shown == len(self.order)
        self.context = self.truth.features[self.order[self.shown % len(self.order)]]
        return Step(context, choices, right[:, None], right, self._optimal)  # type: ignore[arg-type]


class TableBandit(ContextualProblem):
    """See a row's features and guess its class. The reward is 1 if the guess is right.

    Action i is `classes[i]`. The model is that of `LinearBandit`. `setup` takes the env's arguments.
    """

    simulator = _TableSimulator
    support = BINARY

    def __init__(
        self, classes: Sequence[Any], columns: Columns, bound: float, prior_variance: float = 1.0
    ) -> None:
        self.classes, self.columns = tuple(classes), columns
        self._set_features(columns.n_features)
        self.context_range = (-bound, bound)
        self.actions = Arms(len(classes), names=classes)
        self.model = UnknownNoiseModel((len(classes), 1 + columns.n_features), prior_variance)

    @classmethod
    def setup(
        cls,
        data: Any = None,
        label: Any = None,
        header: bool = True,
        ignore: Any = (),
        categorical: Any = (),
        prior_variance: float = 1.0,
    ) -> tuple[Self, Any]:
        from ts_gym.data.table import Table, listed

        if data is None:
            data, label = _example_table(), "kind" if label is None else label
        table = Table(data, header=header, expected=[label], verbatim=[label, *listed(categorical)])
        label = table.name(label, "label")
        labels, classes = table.labels(label)
        if len(classes) > MAX_CATEGORIES:
            raise ValueError(
                f"the label, column {label!r}, has {len(classes):,} different values, and the limit "
                f"is {MAX_CATEGORIES}: it must hold classes"
            )
        left_out = [label, *(table.name(name, "ignore") for name in listed(ignore))]
        # In a table sorted by class, a row counter would give the label away.
        names = [
            name for name in table.names if name not in left_out and not table.counts_rows(name)
        ]
        if not names:
            raise ValueError(
                f"{table.origin} has no column of features beside the label, {label!r}"
            )
        columns = Columns.of(table, names, listed(categorical))
        features = columns.encode_table(table)
        bound = max(float(abs(features).max()), 1.0)
        return cls(classes, columns, bound, prior_variance), _Rows(features, labels)

    def draw(self, axes: Axes, theta: Array, last: Step | None) -> None:
        from ts_gym import pictures

        nothing = np.zeros(0, int)
        pictures.bars(axes, theta[0], last, "class", "share of the rows", nothing, self.classes)


def _example_table() -> Any:
    """600 made-up rows of three kinds, for when no table is given."""
    import pandas as pd

    generator = np.random.default_rng(0)
    kind = generator.integers(3, size=600)
    return pd.DataFrame(
        {
            "kind": np.array(["apple", "lemon", "plum"])[kind],
            "grams": generator.normal(np.array([170, 110, 60])[kind], 25),
            "colour": np.array(["red", "yellow", "purple", "green"])[
                np.where(generator.random(600) < 0.7, kind, 3)
            ],
        }
    )
