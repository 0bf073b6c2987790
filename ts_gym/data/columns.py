"""Turning a user's own columns into features, in the same way every time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ts_gym import checks
from ts_gym.compiled import Array
from ts_gym.data import cells
from ts_gym.immutable import Immutable

if TYPE_CHECKING:
    from ts_gym.data.table import Table

MAX_CATEGORIES, MAX_FEATURES = 500, 2000


class Columns(Immutable):
    """A numeric column becomes a standardised feature, and a categorical one a flag per category.

    Each of `specs` has a "name", and either its "categories" or its "mean", "scale" and "gaps". A
    missing number becomes the mean, with a flag if the column had gaps. A new category has no flag.
    """

    def __init__(self, specs: list[dict[str, Any]]) -> None:
        self.specs = specs
        self.names = [spec["name"] for spec in specs]
        self.n_features = sum(map(_width, specs))
        if self.n_features > MAX_FEATURES:
            widest = max(specs, key=_width)
            raise ValueError(
                f"the columns make {self.n_features:,} features, and the limit is {MAX_FEATURES:,}: "
                f"leave some out ({widest['name']!r} alone makes {_width(widest)})"
            )

    @classmethod
    def of(cls, table: Table, names: Iterable[Any], categorical: Iterable[Any] = ()) -> Columns:
        forced = [table.name(name, "categorical") for name in categorical]
        return cls([_describe(table, name, name in forced) for name in names])

    def encode_table(self, table: Table) -> Array:
        own = {name: table.name(name, "a feature") for name in self.names}
        columns = [table.frame[name] for name in own.values()]
        return self._encode(columns, len(table), lambda name, row: table.place(own[name], row))

    def encode_any(self, rows: Any) -> tuple[Array, bool]:
        """From a dict, a Series, a list of dicts or a DataFrame; and whether it was one row."""
        if hasattr(rows, "columns"):
            from ts_gym.data.table import Table

            return self.encode_table(Table(rows)), False
        single = not isinstance(rows, list)
        records = [rows] if single else rows
        columns = [[_cell(record, name) for record in records] for name in self.names]
        return self._encode(columns, len(records), "column {!r}, row {}".format), single

    def _encode(self, columns: list[Any], rows: int, place: Callable[[Any, int], str]) -> Array:
        checks.fits_in_memory(f"{rows:,} rows of features", rows, self.n_features // 2)
        features, start = np.zeros((rows, self.n_features), np.float32), 0
        for spec, column in zip(self.specs, columns, strict=True):
            out, start = features[:, start : start + _width(spec)], start + _width(spec)
            if "categories" in spec:
                _fill_flags(spec["categories"], column, out)
                continue
            values = _finite_numbers(column, lambda row, spec=spec: place(spec["name"], row))  # type: ignore[misc]
            gaps = np.isnan(values)
            out[:, 0] = np.where(gaps, 0, (values - spec["mean"]) / spec["scale"]).clip(-1e30, 1e30)
            out[:, 1:] = gaps[:, None]
        return features


def _width(spec: dict[str, Any]) -> int:
    return len(spec["categories"]) if "categories" in spec else 1 + spec["gaps"]


def _cell(record: Mapping[Any, Any], name: Any) -> Any:
    if name not in record and (name := cells.find_name(wanted := name, record.keys())) is None:
        raise ValueError(f"the observation has no column {wanted!r}")
    return record[name]


def _fill_flags(categories: list[str], column: Any, out: Array) -> None:
    values = column if isinstance(column, list) else column.tolist()
    position = {category: i for i, category in enumerate(categories)}
    lookup = {value: position.get(cells.category(value), -1) for value in set(values)}
    found = np.fromiter(map(lookup.get, values), int, len(values))
    out[found >= 0, found[found >= 0]] = 1


def _finite_numbers(column: Any, place: Callable[[int], str]) -> Array:
    """NaN where a cell is missing. Any other cell must be a finite number."""
    values, raw = cells.numbers(column, place), np.asarray(column)
    for row in np.flatnonzero(np.isinf(values) if raw.dtype.kind == "f" else ~np.isfinite(values)):
        if not cells.is_missing(raw[row]):
            raise checks.refusal(
                place(row), "a number or empty, like the rest of its column", raw[row]
            )
    return values


def _describe(table: Table, name: Any, categorical: bool) -> dict[str, Any]:
    column = table.frame[name]

    def place(row: int) -> str:
        return table.place(name, row)

    if not (categorical or column.dtype == "category") and table.is_numeric(name):
        values = _finite_numbers(column, place)
        present = values[~np.isnan(values)]
        mean, scale = float(present.mean()), float(present.std()) if np.ptp(present) else 1.0
        return {"name": name, "mean": mean, "scale": scale, "gaps": bool(np.isnan(values).any())}
    categories = sorted({cells.category(value) for value in column.unique().tolist()})
    limit = min(MAX_CATEGORIES, max(len(table) // 2, 50))
    if len(categories) > limit:
        row = int(np.flatnonzero(~column.duplicated())[limit])
        raise ValueError(
            f"column {name!r} has {len(categories):,} different values, and each would become a "
            f"feature (the limit here, {limit}, is passed at {place(row)}). It looks like an "
            "identifier or a date: leave it out"
        )
    return {"name": name, "categories": categories}
