"""The one reader of tables, for edge lists, labelled tables and logs."""

from __future__ import annotations

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ts_gym import checks
from ts_gym.compiled import Array
from ts_gym.data import cells

_SEPARATORS = ",;\t|"
_LINES_EXAMINED = 100
_FEW_VALUES = 20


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
        self.is_file = not isinstance(source, pd.DataFrame)
        if self.is_file and not isinstance(source, str | PathLike):
            raise checks.refusal("the table", "a DataFrame or the path of a CSV file", source)
        self.origin = Path(source).name if self.is_file else "the table"
        self.frame = source
        if self.is_file:
            self.frame = _read(Path(source), checks.flag("header", header), expected, verbatim)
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
        if (found := self.find(name)) is None:
            listed = ", ".join(map(repr, self.names[:30])) + (", …" if len(self.names) > 30 else "")
            raise ValueError(
                f"{self.origin} has no column {name!r} (given as {role}); its columns are: {listed}"
            )
        return found

    def place(self, column: Any, row: int) -> str:
        """Where a cell is, in the user's terms: a file's line number, or a DataFrame's index."""
        label = self.frame.index[row : row + 1].tolist()[0]
        return f"column {column!r}, row {label!r} of {self.origin}"

    def labels(self, column: Any) -> tuple[Array, list[Any]]:
        """The index of each row's label, and the distinct labels in order. None may be missing."""
        codes, found = pd.factorize(self.frame[column])
        labels = found.tolist()
        if self.is_file:
            labels = cells.typed_labels([str(label).strip() for label in labels])
        if (missing := np.array([*(label == "" for label in labels), True])[codes]).any():
            raise ValueError(f"{self.place(column, int(missing.argmax()))} is empty")
        distinct = sorted(set(labels), key=cells.sort_key)
        position = {label: i for i, label in enumerate(distinct)}
        return np.array([position[label] for label in labels])[codes], distinct

    def values(self, *columns: Any) -> list[list[Any]]:
        """The labels of each row, for columns that share them, such as an edge's two ends."""
        found = [self.labels(column) for column in columns]
        mixed = self.is_file and len({type(labels[0]) for _, labels in found}) > 1
        return [
            [str(labels[i]) if mixed else labels[i] for i in codes.tolist()]
            for codes, labels in found
        ]

    def is_numeric(self, column: Any) -> bool:
        """All numbers; or so many that the other cells are mistakes, to be reported."""
        if self.frame[column].dtype.kind in "biuf":
            return bool(self.frame[column].notna().any())
        distinct = self.frame[column].unique().tolist()
        texts = [str(cell) for cell in distinct if not cells.is_missing(cell)]
        numeric = sum(map(cells.looks_numeric, texts))
        return 0 < numeric == len(texts) or (numeric > _FEW_VALUES and 2 * numeric > len(texts))

    def counts_rows(self, column: Any) -> bool:
        """Whether a column is an unnamed index, or just counts 0, 1, 2, … or 1, 2, 3, …"""
        values = self.frame[column]
        if values.dtype.kind not in "iuf" or not values.is_unique:
            return False
        counts = (
            len(self) > _FEW_VALUES and values.min() in (0, 1) and (values.diff()[1:] == 1).all()
        )
        return bool(counts) or str(column).startswith("Unnamed: ")

    def numbers(self, column: Any, allowed: str = "a number", holds: Any = np.isfinite) -> Array:
        """A column in which every cell is a number that `holds`."""
        values = cells.numbers(self.frame[column], lambda row: self.place(column, row))
        if not (good := np.isfinite(values) & holds(values)).all():
            row = int(good.argmin())
            cell = self.frame[column].iloc[row]
            if pd.isna(cell):
                raise ValueError(f"{self.place(column, row)} is empty, but must be {allowed}")
            raise checks.refusal(self.place(column, row), allowed, cell)
        return values


def listed(names: Any) -> list[Any]:
    """One column's name, or several."""
    return [names] if isinstance(names, str | int) else [] if names is None else list(names)


def _read(
    path: Path, header: bool, expected: Iterable[Any], verbatim: Iterable[Any]
) -> pd.DataFrame:
    """The rows that are not blank, indexed by their line numbers."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, _LINES_EXAMINED))
        if any("\0" in line for line in lines):
            raise UnicodeError
        separator, top, names = _layout(path.name, lines, header, list(expected))
        wanted = (names[0] if name == 0 else cells.find_name(name, names) for name in verbatim)
        text = {name: str for name in wanted if name is not None}
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # of cells it would drop
            frame = pd.read_csv(
                path, sep=separator, encoding="utf-8-sig", skiprows=top + header, header=None,
                names=names, index_col=False, dtype=text, keep_default_na=False, na_values=[""],
                skip_blank_lines=False, skipinitialspace=True, low_memory=False,
            )  # fmt: skip
    except UnicodeError:
        raise ValueError(f'{path.name} is not UTF-8 text: save it as "CSV UTF-8"') from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise ValueError(f"{path.name} is not a well-formed table: {str(error).strip()}") from None
    frame.index += top + header + 1
    unnamed = [name for name in names if name == "" or str(name).startswith("Unnamed: ")]
    frame = frame.drop(columns=[name for name in unnamed if frame[name].isna().all()])
    return frame.dropna(how="all")


def _layout(
    name: str, lines: list[str], header: bool, expected: Sequence[Any]
) -> tuple[str, int, list[Any]]:
    """The separator, the number of rows above the table, and the columns' names."""

    def parsed(separator: str) -> list[list[str]]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]

    def names_expected(row: list[str]) -> int:
        return sum(cells.find_name(column, row) is not None for column in expected) * header

    def plausibility(separator: str) -> tuple[int, int, bool]:
        rows = [row for row in parsed(separator) if any(row)]
        width, share = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        # Where both split every row alike, the commas are decimal ones.
        return max(map(names_expected, rows), default=0), share * (width > 1), separator != ","

    separator = max(_SEPARATORS, key=plausibility)
    rows = parsed(separator)
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise ValueError(f"{name} has no rows")
    if max(filled) == 1 and len(expected) != 1:
        raise ValueError(f"{name} has one column: separate them with commas, semicolons or tabs")
    top = max(
        range(len(rows)),
        key=lambda i: (names_expected(rows[i]) * (filled[i] > 1), 2 * filled[i] > max(filled)),
    )
    if not header:
        if any(filled[:top]):
            line = next(i for i, count in enumerate(filled) if count) + 1
            raise ValueError(f"line {line} of {name} looks like a title, not a row: remove it")
        return separator, top, list(range(len(rows[top])))
    names = [cell or f"Unnamed: {i}" for i, cell in enumerate(rows[top])]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ValueError(
            f"{name} has two columns named {twice!r} in line {top + 1}; "
            "if that line is not a header, pass header=False"
        )
    return separator, top, names
