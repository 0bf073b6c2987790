"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ts_gym.data import cells, numerals

_ENCODING = "utf-8-sig"
_SEPARATORS = ",;\t|"
_LINES_EXAMINED = 100
_TOTALS = ("total", "totals", "grand total", "sum")

Rows = list[list[str]]


class Contents(NamedTuple):
    frame: pd.DataFrame  # without the blank rows, and indexed by row number, as in a spreadsheet
    doubtful: list[Any]  # columns, kept as text, in which "1.200" could mean 1200


def read(path: Path, header: bool, expected: Sequence[Any], verbatim: Iterable[Any]) -> Contents:
    """See `Table` for the arguments."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # of cells it would drop
            return _read(path, header, expected if header else [], verbatim)
    except UnicodeError:
        raise ValueError(f'{path.name} is not UTF-8 text: save it as "CSV UTF-8"') from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise ValueError(f"{path.name} is not a well-formed table: {str(error).strip()}") from None


def _read(path: Path, header: bool, expected: Sequence[Any], verbatim: Iterable[Any]) -> Contents:
    samples = {mark: list(islice(_rows(path, mark), _LINES_EXAMINED)) for mark in _SEPARATORS}
    if not any(map(any, samples[","])):
        raise ValueError(f"{path.name} has no rows")
    separator = max(_SEPARATORS, key=lambda mark: _plausibility(mark, samples[mark], expected))
    sample = samples[separator]
    if max(map(_filled, sample)) == 1:
        raise ValueError(f"{path.name} has one column: separate them by commas, semicolons or tabs")
    names: list[Any]
    if header:
        top = _header_row(sample, expected)
        names, skipped = _names(path, sample, top), top + 1
    else:
        skipped = _first_row(path, sample)
        names = list(range(len(sample[skipped])))
    doubtful = _doubtful_columns(sample[skipped:], names) if separator != "," else []
    as_text = [*doubtful, *(cells.find_name(name, names) for name in verbatim)]
    frame = pd.read_csv(
        path,
        sep=separator,
        encoding=_ENCODING,
        skiprows=skipped,
        header=None,
        names=names,
        index_col=False,
        dtype={name: str for name in as_text if name is not None},
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    frame.index += skipped + 1
    padding = [name for name in names if is_unnamed(name) and frame[name].isna().all()]
    frame = frame.drop(columns=padding).dropna(how="all")
    if not frame.empty:
        if frame.iloc[:, -1].isna().any():  # pandas pads short rows without a word
            _refuse_short_rows(path, separator, skipped, names.index(frame.columns[-1]) + 1)
        _refuse_headers_and_totals(path, frame)
    return Contents(frame, doubtful)


def is_unnamed(name: Any) -> bool:
    return str(name).startswith("Unnamed: ")


def _rows(path: Path, separator: str) -> Iterator[list[str]]:
    with path.open(encoding=_ENCODING, newline="") as file:
        for row in csv.reader(file, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in row]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual_width(sample: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in sample if any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _names_found(row: list[str], expected: Sequence[Any]) -> int:
    if _filled(row) < 2:
        return 0
    return sum(cells.find_name(name, row) is not None for name in expected)


def _plausibility(separator: str, sample: Rows, expected: Sequence[Any]) -> tuple[int, int, bool]:
    width, alike = _usual_width(sample)
    found = max(_names_found(row, expected) for row in sample)
    # Where commas and another separator both split every row alike, the commas are decimal ones.
    return found, alike if width > 1 else 0, separator != ","


def _header_row(sample: Rows, expected: Sequence[Any]) -> int:
    """The row that names the most `expected` columns; or else the first that is no title."""
    width, fullest = _usual_width(sample)[0], max(map(_filled, sample))

    def likeness(number: int) -> tuple[int, bool, bool]:
        row = sample[number]
        has_numbers = any(map(numerals.PLAIN.fullmatch, row))
        found = 0 if has_numbers else _names_found(row, expected)
        return found, 2 * _filled(row) > fullest, len(row) >= width - 1

    # Looking any further down could mistake rows of data for titles, and drop them.
    numbers = [number for number, row in enumerate(sample) if any(row)]
    first_full = [_filled(sample[number]) for number in numbers].index(fullest)
    return max(numbers[: first_full + 2], key=likeness)


def _first_row(path: Path, sample: Rows) -> int:
    """Of a file without a header, in which nothing tells a title from a row with gaps."""
    number = next(number for number, row in enumerate(sample) if any(row))
    if _filled(sample[number]) == 1 or len(sample[number]) < _usual_width(sample)[0]:
        raise ValueError(f"row {number + 1} of {path.name} looks like a title: remove it")
    return number


def _names(path: Path, sample: Rows, top: int) -> list[str]:
    """A separator at the end of each row but the header's makes one more column, an empty one."""
    row = sample[top]
    below = [other for other in sample[top + 1 :] if any(other)]
    for number, other in enumerate(sample[top + 1 :], top + 2):
        if any(other[len(row) :]):
            raise _wrong_width(path, number, len(other), len(row))
    row = row + [""] * (max(map(len, below), default=0) - len(row))
    names = [cell or f"Unnamed: {i}" for i, cell in enumerate(row)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"{path.name} has two columns named {name!r} in row {top + 1} "
            "(a labelled table without a header needs header=False)"
        )
    return names


def _doubtful_columns(sample: Rows, names: list[Any]) -> list[Any]:
    """Those in which each point could separate thousands, where the file gives cause to ask."""
    has_decimal_commas = any(numerals.DECIMAL_COMMA.fullmatch(c) for row in sample for c in row)
    doubtful = []
    for position, name in enumerate(names):
        texts = [row[position] for row in sample if position < len(row)]
        pointed = [text for text in texts if "." in text]
        if not pointed or not all(map(numerals.THOUSANDS_POINTS.fullmatch, pointed)):
            continue
        settled = any("," in text for text in texts)
        if not settled and (has_decimal_commas or any(map(str.isdigit, texts))):
            doubtful.append(name)
    return doubtful


def _wrong_width(path: Path, number: int, found: int, width: int) -> ValueError:
    return ValueError(
        f"row {number} of {path.name} has {found} cells, but the table has {width} columns"
    )


def _refuse_short_rows(path: Path, separator: str, skipped: int, width: int) -> None:
    for number, row in enumerate(_rows(path, separator), 1):
        if number > skipped and any(row) and len(row) < width:
            raise _wrong_width(path, number, len(row), width)


def _refuse_headers_and_totals(path: Path, frame: pd.DataFrame) -> None:
    """Either would pass for one more class or action."""
    named = [name for name in frame.columns if isinstance(name, str) and not is_unnamed(name)]
    repeats = frame[frame[named[0]] == named[0]][named] if named else frame[:0]
    for number, *row in repeats.itertuples():
        if row == named:
            raise ValueError(f"row {number} of {path.name} repeats the header: remove it")
    first = frame.iloc[:, 0]
    last = first.iloc[-1]
    if cells.spelling(str(last)).removesuffix(":") in _TOTALS and (first == last).sum() == 1:
        raise ValueError(f"row {frame.index[-1]} of {path.name} holds totals: remove it")
