"""Turning a user's own columns into features, in the same way every time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ts_gym import checks
from ts_gym.data import cells, numerals
from ts_gym.immutable import Immutable
from ts_gym.numerics.compiled import Array

if TYPE_CHECKING:
    from ts_gym.data.table import Table

MAX_CATEGORIES, MAX_FEATURES = 500, 2000
LARGEST_FEATURE = 1e30
_FEW_CATEGORIES = 50

Spec = dict[str, Any]


class Columns(Immutable):
    """A numeric column becomes a standardised feature, and a categorical one a flag per category.

    Each of `specs` has a "name", and either its "categories" or its "mean", "scale" and "gaps". A
    missing number becomes the mean, with a flag if the column had gaps. A new category has no flag.
    """

    def __init__(self, specs: list[Spec]) -> None:
        self.specs = specs
        self.names = [spec["name"] for spec in specs]
        self.n_features = sum(map(_width, specs))
        if self.n_features > MAX_FEATURES:
            widest = max(specs, key=_width)
            raise ValueError(
                f"the columns make {self.n_features:,} features, over the limit of "
                f"{MAX_FEATURES:,}: leave some out ({widest['name']!r} makes {_width(widest)})"
            )

    @classmethod
    def of(cls, table: Table, names: Iterable[Any], categorical: Any = ()) -> Columns:
        """Learn the encoding of some of a table's columns."""
        forced = table.several(categorical, "categorical")
        specs = []
        for name in names:
            is_numeric = name not in forced and table.is_numeric(name)
            specs.append((_numeric_spec if is_numeric else _categorical_spec)(table, name))
        return cls(specs)

    def encode_table(self, table: Table) -> Array:
        features, parts = self._blank(len(table))
        for spec, out in zip(self.specs, parts, strict=True):
            name = table.name(spec["name"], "a feature")
            if "categories" in spec:
                _fill_flags(spec, table.frame[name].tolist(), out)
            else:
                _fill_numbers(spec, _numbers_of(table, name), out)
        return features

    def encode_any(self, rows: Any) -> tuple[Array, bool]:
        """From a dict, a Series, a list of dicts or a DataFrame; and whether it was one row."""
        if hasattr(type(rows), "columns"):
            from ts_gym.data.table import Table

            return self.encode_table(Table(rows)), False
        single = not isinstance(rows, list)
        records = [rows] if single else rows
        features, parts = self._blank(len(records))
        for spec, out in zip(self.specs, parts, strict=True):
            column = [_cell(record, spec["name"]) for record in records]
            if "categories" in spec:
                _fill_flags(spec, column, out)
            else:
                place = partial("column {!r}, row {}".format, spec["name"])
                _fill_numbers(spec, _checked(numerals.parse(column, place), column, place), out)
        return features, single

    def _blank(self, rows: int) -> tuple[Array, list[Array]]:
        """Features of zero, and a view of each column's part of them."""
        checks.fits_in_memory(f"{rows:,} rows of features", rows, self.n_features // 2)
        features = np.zeros((rows, self.n_features), np.float32)
        ends = np.cumsum([_width(spec) for spec in self.specs])
        return features, np.hsplit(features, ends[:-1])


def _width(spec: Spec) -> int:
    return len(spec["categories"]) if "categories" in spec else 1 + spec["gaps"]


def _cell(record: Mapping[Any, Any], name: Any) -> Any:
    if (own := name if name in record else cells.find_name(name, record.keys())) is None:
        raise ValueError(f"the observation has no column {name!r}")
    if not isinstance(cell := record[own], str) and np.ndim(cell):
        raise checks.refusal(f"column {name!r}", "one value (a batch is a DataFrame)", cell)
    return cell


def _fill_flags(spec: Spec, column: list[Any], out: Array) -> None:
    position = {category: i for i, category in enumerate(spec["categories"])}
    lookup = {cell: position.get(cells.category(cell), -1) for cell in set(column)}
    found = np.array([lookup[cell] for cell in column])
    known = found >= 0
    out[known, found[known]] = 1


def _fill_numbers(spec: Spec, values: Array, out: Array) -> None:
    gaps = np.isnan(values)
    standardised = np.where(gaps, 0, (values - spec["mean"]) / spec["scale"])
    out[:, 0] = standardised.clip(-LARGEST_FEATURE, LARGEST_FEATURE)
    if spec["gaps"]:
        out[:, 1] = gaps


def _numbers_of(table: Table, name: Any) -> Array:
    return _checked(table.parsed(name), table.frame[name], partial(table.place, name))


def _checked(values: Array, column: Any, place: numerals.Place) -> Array:
    """The `values` that were parsed from a column, if each is finite or its cell is missing."""
    raw = np.asarray(column)
    suspects = np.isinf(values) if raw.dtype.kind == "f" else ~np.isfinite(values)
    for row in np.flatnonzero(suspects).tolist():
        if not cells.is_missing_number(raw[row]):
            allowed = "a number or empty, unless the column is listed in categorical="
            raise checks.refusal(place(row), allowed, raw[row])
    return values


def _numeric_spec(table: Table, name: Any) -> Spec:
    values = _numbers_of(table, name)
    present = values[~np.isnan(values)]
    scale = float(present.std()) if np.ptp(present) else 1.0
    gaps = len(present) < len(values)
    return {"name": name, "mean": float(present.mean()), "scale": scale, "gaps": gaps}


def _categorical_spec(table: Table, name: Any) -> Spec:
    column = table.frame[name]
    categories = sorted({cells.category(cell) for cell in column.unique().tolist()})
    limit = min(MAX_CATEGORIES, max(len(table) // 2, _FEW_CATEGORIES))
    if len(categories) > limit:
        row = int(np.flatnonzero(~column.duplicated())[limit])
        raise ValueError(
            f"column {name!r} has {len(categories):,} different values, and each would become a "
            f"feature (the limit here, {limit}, is passed at {table.place(name, row)}). If it is "
            "an identifier or a date, leave it out; if it holds amounts, save them as plain numbers"
        )
    return {"name": name, "categories": categories}
