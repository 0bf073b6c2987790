"""Opening a user's file with pandas' reader for its suffix."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle

from ts_gym.data import csv_file
from ts_gym.data.numerals import Points

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_ARROW = {".parquet": pd.read_parquet, ".pq": pd.read_parquet, ".feather": pd.read_feather}
_JSON = (".json", ".jsonl", ".ndjson")


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def has_types(path: Path) -> bool:
    """Whether the format tells numbers from text, and has no room for titles or totals."""
    return _suffix(path) in (*_ARROW, *_JSON)


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ValueError(f'to read {what}, pip install "ts-gym[{extra}]" ({error})') from None


def read(
    path: Path, encoding: str, header: bool, expected: Sequence[Any], verbatim: Iterable[Any]
) -> tuple[pd.DataFrame, Points]:
    """See `Table` for the arguments."""
    suffix = _suffix(path)
    if suffix in _ARROW:
        with needing("parquet", path.name):
            return _ARROW[suffix](path), Points.DECIMAL
    if suffix in (".xlsx", ".xlsm"):  # a sheet has the same titles and totals as a CSV file
        with needing("xlsx", path.name):
            sheet = pd.read_excel(path, header=None, dtype=object, keep_default_na=False)
        text = sheet.to_csv(header=False, index=False)
    else:
        text = _text(path, encoding)
    if suffix in _JSON:
        return _from_json(text, path.name, lines=suffix != ".json"), Points.DECIMAL
    data = (text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n").encode()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # of cells it would drop
            return csv_file.read(data, path.name, header, expected, verbatim)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(f"{path.name} is not a well-formed table: {str(error).strip()}") from None


def _text(path: Path, encoding: str) -> str:
    try:
        with get_handle(path, "r", encoding=encoding, compression="infer") as file:
            if "\0" not in (text := file.handle.read()):  # as in UTF-16 that is read as UTF-8
                return text.removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        pass
    raise ValueError(
        f'{path.name} is not {encoding} text: name its encoding, as in encoding="cp1252" or '
        'encoding="utf-16" (other formats are .parquet, .feather and .xlsx)'
    )


def _from_json(text: str, origin: str, lines: bool) -> pd.DataFrame:
    as_written = {"dtype": False, "convert_dates": False, "precise_float": True}
    try:
        frame = pd.read_json(StringIO(text), lines=lines, convert_axes=False, **as_written)
    except ValueError as error:
        raise ValueError(f"{origin} is not a well-formed table: {error}") from None
    return frame.set_axis(range(1, len(frame) + 1))
