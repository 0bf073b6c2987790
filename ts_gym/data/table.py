"""The one reader of tables, for edge lists, labelled tables and logs."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ts_gym import checks
from ts_gym.data import cells, csv_file, numerals
from ts_gym.numerics.compiled import Array

_MOST_NAMES_SHOWN = 30
_SHORTEST_COUNTER = 20


class Table:
    """A DataFrame or a CSV file, whose errors name the column and the row.

    `expected` are columns that the caller needs: they tell the header from any title above it.
    `verbatim` are those that hold labels, such as "007" or "NA", and are never read as numbers.
    """

    def __init__(
        self,
        source: Any,
        *,
        header: bool = True,
        expected: Iterable[Any] = (),
        verbatim: Iterable[Any] = (),
    ) -> None:
        self.is_file = isinstance(source, str | PathLike)
        if self.is_file:
            path, header = Path(source).expanduser(), checks.flag("header", header)
            self.origin = path.name
            self.frame, self._doubtful = csv_file.read(path, header, list(expected), verbatim)
        elif isinstance(source, pd.DataFrame):
            self.origin, self.frame, self._doubtful = "the table", source.copy(), []
        else:
            raise checks.refusal("the table", "a DataFrame or the path of a CSV file", source)
        if self.frame.empty:
            raise ValueError(f"{self.origin} has no rows")
        if self.frame.columns.has_duplicates:
            twice = self.frame.columns[self.frame.columns.duplicated()][0]
            raise ValueError(f"{self.origin} has two columns named {twice!r}")

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[Any]:
        return self.frame.columns.tolist()

    def find(self, name: Any) -> Any:
        """The table's own spelling of a column's name, or None."""
        return cells.find_name(name, self.names)

    def name(self, name: Any, role: str) -> Any:
        """As `find`, for a column that must be there."""
        if (found := self.find(name)) is None:
            shown = ", ".join(map(repr, self.names[:_MOST_NAMES_SHOWN]))
            more = ", …" if len(self.names) > _MOST_NAMES_SHOWN else ""
            raise ValueError(
                f"{self.origin} has no column {name!r} (for {role}); its columns are: {shown}{more}"
            )
        return found

    def several(self, names: Any, role: str) -> list[Any]:
        """As `name`, for a list of columns. "a,b" means two, unless one has that very name."""
        found = []
        for name in listed(names):
            is_list = isinstance(name, str) and self.find(name) is None
            found += [self.name(part, role) for part in (name.split(",") if is_list else [name])]
        return list(dict.fromkeys(found))

    def place(self, column: Any, row: int) -> str:
        """Where a cell is, in the user's terms: a file's row number, or a DataFrame's index."""
        label = self.frame.index[row : row + 1].tolist()[0]
        return f"column {column!r}, row {label!r} of {self.origin}"

    def labels(self, *columns: Any) -> tuple[Array, list[Any]]:
        """The index of each cell's label, as (columns, rows), and the distinct labels in order.

        Columns that are read together share their labels, as an edge's two ends do.
        """
        stacked = pd.concat([self.frame[column].astype(object) for column in columns])
        codes, distinct = pd.factorize(stacked, use_na_sentinel=False)
        found = [item.item() if isinstance(item, np.number) else item for item in distinct.tolist()]

        def place_of(code: int) -> str:
            column, row = divmod(int((codes == code).argmax()), len(self))
            return self.place(columns[column], row)

        for code, label in enumerate(found):
            if pd.isna(label) is True or str(label).strip().casefold() in cells.NO_LABEL:
                raise ValueError(f"{place_of(code)} is empty or unknown, but must hold a label")
        if self.is_file:
            found = [unicodedata.normalize("NFC", str(label).strip()) for label in found]
            _refuse_two_spellings(found, place_of)
            found = cells.typed_labels(found)
        labels = sorted(set(found), key=cells.sort_key)
        position = {label: i for i, label in enumerate(labels)}
        sorted_codes = np.array([position[label] for label in found])[codes]
        return sorted_codes.reshape(len(columns), -1), labels

    def values(self, *columns: Any) -> list[list[Any]]:
        """For each of the columns, the label of each row."""
        codes, labels = self.labels(*columns)
        return [[labels[code] for code in column] for column in codes.tolist()]

    def is_numeric(self, column: Any) -> bool:
        values = self.frame[column]
        if values.dtype.kind in "biuf":
            return bool(values.notna().any())
        return values.dtype != "category" and numerals.meant_as_numbers(values.unique().tolist())

    def counts_rows(self, column: Any) -> bool:
        """Whether a column is an unnamed index, or numbers the rows in some order."""
        values = self.frame[column]
        if values.dtype.kind not in "iuf" or values.hasnans or not values.is_unique:
            return False
        consecutive = (np.diff(np.sort(values.to_numpy(float))) == 1).all()
        return csv_file.is_unnamed(column) or (len(self) > _SHORTEST_COUNTER and bool(consecutive))

    def parsed(self, column: Any) -> Array:
        """Each cell as a number, or NaN where it is none."""
        values, place = self.frame[column], partial(self.place, column)
        if column in self._doubtful:
            row = int(values.str.contains(".", regex=False, na=False).argmax())
            raise numerals.ambiguity(place(row), values.iloc[row], "point")
        return numerals.parse(values, place)

    def numbers(self, column: Any, allowed: str = "a number", holds: Any = np.isfinite) -> Array:
        """A column in which every cell is a number that `holds`."""
        values = self.parsed(column)
        if not (good := np.isfinite(values) & holds(values)).all():
            row = int(good.argmin())
            cell = self.frame[column].iloc[row]
            if pd.isna(cell):
                raise ValueError(f"{self.place(column, row)} is empty, but must be {allowed}")
            raise checks.refusal(self.place(column, row), allowed, cell)
        return values


def listed(names: Any) -> list[Any]:
    """One column's name, several, or none."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _refuse_two_spellings(labels: list[str], place_of: Callable[[int], str]) -> None:
    first: dict[str, int] = {}
    for code, label in enumerate(labels):
        other = first.setdefault(cells.spelling(label), code)
        if labels[other] != label:
            raise ValueError(
                f"{place_of(code)} is {label!r}, but {place_of(other)} is {labels[other]!r}: spell "
                "them alike or, if they really differ, pass the table as a DataFrame"
            )
