"""Finding the table in CSV text: its separator, its header and its rows. Only pandas parses it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ts_gym.data import cells, numerals
from ts_gym.data.numerals import Points

_ROWS_EXAMINED = 100
_END = "\x1e"  # stands for the end of a row
_MOST_SUMMARY_ROWS = 4
_TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|average|mean|median|all|(?P<group>.+) total):?", re.IGNORECASE
)
_AS_WRITTEN = {"header": None, "keep_default_na": False, "skip_blank_lines": False}

Row = list[str]


def read(
    data: bytes, origin: str, header: bool, expected: Sequence[Any], verbatim: Iterable[Any]
) -> tuple[pd.DataFrame, Points]:
    """The rows that are not blank, numbered as in a spreadsheet, and what "1.200" means in them.

    `data` is UTF-8, and each of its lines ends in LF. See `Table` for the other arguments.
    """
    separator, sample = _sample(data, expected)
    if (fullest := max(map(_filled, sample), default=0)) < 2:
        fault = "one column: separate them by commas, semicolons or tabs" if fullest else "no rows"
        raise ValueError(f"{origin} has {fault}")
    top = _header_row(sample, expected) if header else _first_row(origin, sample)
    names = _names(origin, sample[top], top) if header else list(range(len(sample[top])))
    skipped, width = top + header, len(names)
    # A separator at the end of each row but the header's makes one more column, an empty one.
    names += [f"Unnamed: {i}" for i in range(width, max(map(len, sample[top:])))]
    body = data.split(b"\n", skipped + "".join(map("".join, sample[:skipped])).count("\n"))[-1]

    def parse(as_text: Iterable[Any]) -> pd.DataFrame:
        options = {"sep": separator, "names": names, "dtype": dict.fromkeys(as_text, str)}
        return _parse(body, **options, na_values=[""], index_col=False, low_memory=False)

    def check_widths(low: int, high: int) -> None:
        for number, row in _rows(body, separator, but=width).items():
            if any(row) and (len(row) < low or len(row) > len(names) or any(row[high:])):
                fault = f"has {len(row)} cells, but the table has {width} columns"
                raise ValueError(f"row {skipped + number + 1} of {origin} {fault}")

    as_text = {cells.find_name(name, names) for name in verbatim} - {None}
    try:
        frame = parse(as_text)
    except pd.errors.ParserError:
        check_widths(0, width)
        raise
    points = Points.DECIMAL
    if separator != ",":
        points = Points.SUSPECT if re.search(rb",(?<=\d,)\d", body) else Points.UNSURE
        if unsure := _unsure_columns(frame, sample[skipped:]):
            frame = parse([*as_text, *unsure])
    frame.index += skipped + 1
    padding = [name for name in names if cells.is_unnamed(name) and frame[name].isna().all()]
    spans_lines = b'"' in body and body.count(b"\n") > len(frame)
    frame = frame.drop(columns=padding)
    frame = frame.dropna(how="all") if frame.iloc[:, :1].isna().all(axis=1).any() else frame
    if not frame.empty:
        if spans_lines:
            _refuse_open_quotes(origin, frame, separator, names)
        last = names.index(frame.columns[-1])
        # pandas pads short rows without a word. Without quotes, a count shows that there are none.
        full = None if b'"' in body else body.count(b"\n") * (len(names) - 1)
        if last >= width or (frame.iloc[:, -1].hasnans and body.count(separator.encode()) != full):
            check_widths(min(last + 1, width), width)
        _refuse_headers_and_totals(origin, frame)
    return frame, points


def _parse(data: bytes, **options: Any) -> pd.DataFrame:
    return pd.read_csv(BytesIO(data), skipinitialspace=True, **_AS_WRITTEN, **options)


def _rows(data: bytes, separator: str, most: int | None = None, but: int = 0) -> dict[int, Row]:
    """By number, the rows in the first `most` cells, `but` for those of that width.

    pandas allows rows of any width if it is given each cell as a line of its own.
    """
    end = separator + _END + separator
    options = {"sep": "\x1f", "lineterminator": separator, "names": [0], "dtype": "category"}
    flat = _parse(data.replace(b"\n", end.encode()), nrows=most, na_filter=False, **options)[0]
    texts = np.array([text.replace(end, "\n") for text in flat.cat.categories.tolist()], object)
    codes, ends = flat.cat.codes.to_numpy(), np.flatnonzero(flat == _END)
    widths = np.diff(ends, prepend=-1) - 1
    odd = np.flatnonzero(widths != but).tolist()
    return {i: texts[codes[ends[i] - widths[i] : ends[i]]].tolist() for i in odd}


def _sample(data: bytes, expected: Sequence[Any]) -> tuple[str, list[Row]]:
    """The likeliest separator, and the first rows."""
    head, samples, errors = b"".join(islice(BytesIO(data), _ROWS_EXAMINED)), {}, []
    for mark in [mark for mark in ",;\t|" if mark.encode() in head] or [","]:
        most = head.count(mark.encode()) + 2 * _ROWS_EXAMINED
        try:
            samples[mark] = list(_rows(data[: len(head) + 2**20], mark, most).values())
        except pd.errors.ParserError as error:  # under the wrong one, quotes need not pair up
            errors.append(error)
    if errors and all(_usual_width(sample)[0] < 2 for sample in samples.values()):
        raise errors[0]

    def plausibility(mark: str) -> tuple[int, int, bool]:
        width, alike = _usual_width(samples[mark])
        found = max((len(_named(row, expected)) for row in samples[mark]), default=0)
        # Where commas and another separator both split every row alike, the commas are decimal.
        return found, alike if width > 1 else 0, mark != ","

    separator = max(samples, key=plausibility)
    return separator, samples[separator][:_ROWS_EXAMINED]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(sample: list[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in sample if any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _named(row: Row, expected: Sequence[Any]) -> set[int]:
    """Where the `expected` names are, in a row that could be a header."""
    if any(numerals.PLAIN.fullmatch(cell.strip()) for cell in row) or _filled(row) < 2:
        return set()
    return {row.index(own) for name in expected if (own := cells.find_name(name, row))}


def _header_row(sample: list[Row], expected: Sequence[Any]) -> int:
    """The row that names the most `expected` columns; or else the first that is no title."""
    width, fullest = _usual_width(sample)[0], max(map(_filled, sample))
    full = {tuple(row) for row in sample if _filled(row) == fullest}

    def likeness(number: int) -> tuple[int, int, bool, bool]:
        row = sample[number]
        others = full - {tuple(row)}  # what recurs down a column is a value, and not its name
        found = sum(all(o[i : i + 1] != (row[i],) for o in others) for i in _named(row, expected))
        return found, found and _filled(row), 2 * _filled(row) > fullest, len(row) >= width - 1

    return max(range(len(sample)), key=likeness)


def _first_row(origin: str, sample: list[Row]) -> int:
    """Of a file without a header, in which nothing tells a title from a row with gaps."""
    number = next(number for number, row in enumerate(sample) if any(row))
    if _filled(sample[number]) == 1 or len(sample[number]) < _usual_width(sample)[0]:
        raise ValueError(f"row {number + 1} of {origin} looks like a title: remove it")
    return number


def _names(origin: str, row: Row, top: int) -> list[Any]:
    names = [cell.strip() or f"Unnamed: {i}" for i, cell in enumerate(row)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"{origin} has two columns named {name!r} in row {top + 1} "
            "(a labelled table without a header needs header=False)"
        )
    return names


def _unsure_columns(frame: pd.DataFrame, sample: list[Row]) -> list[Any]:
    """Those read as fractions, though their first rows have no point that must be decimal."""
    pointed = ((i, cell.strip()) for row in sample for i, cell in enumerate(row) if "." in cell)
    sure = {i for i, cell in pointed if not numerals.THOUSANDS_POINTS.fullmatch(cell)}
    return [name for i, name in enumerate(frame) if frame[name].dtype == float and i not in sure]


def _refuse_open_quotes(origin: str, frame: pd.DataFrame, separator: str, names: list[Any]) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for name, column in frame.select_dtypes(exclude="number").items():
        for number, cell in column[column.astype(str).str.contains("\n", na=False)].items():
            start = names.index(name)
            lines = (separator * start + cell).split("\n")
            counts = [line.count(separator) for line in lines[:-1] if line]
            whole = min(counts, default=0) >= frame.shape[1] - 1 and len(set(counts[1:])) < 2
            if whole and lines[-1] and lines[-1].count(separator) >= start:
                raise ValueError(
                    f"a quote in column {name!r}, row {number} of {origin} takes in the rows below "
                    "it: remove it or, if they are one cell, pass a DataFrame"
                )


def _refuse_headers_and_totals(origin: str, frame: pd.DataFrame) -> None:
    """Either would pass for one more class or action."""
    named = [name for name in frame if isinstance(name, str) and not cells.is_unnamed(name)]
    repeats = frame[frame[named[0]] == named[0]][named] if named else frame[:0]
    for number, *row in repeats.itertuples():
        if row == named:
            raise ValueError(f"row {number} of {origin} repeats the header: remove it")
    for number, row in frame.tail(_MOST_SUMMARY_ROWS).astype(object).iterrows():
        for name, cell in row.items():
            if not (match := _TOTALS.fullmatch(str(cell).strip())):
                continue
            is_of_a_group = match["group"] is None or (frame[name] == match["group"]).any()
            if is_of_a_group and (frame[name] == cell).sum() == 1:
                raise ValueError(f"row {number} of {origin} holds totals: remove all such rows")
