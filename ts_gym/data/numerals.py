"""Numbers that were saved as text, such as "1,250.5", "1 250,5" and "true"."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ts_gym import checks
from ts_gym.data import cells
from ts_gym.numerics.compiled import Array

NUMBER_TYPES = (float, int, np.floating, np.integer, np.bool_)
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?")
THOUSANDS_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
_THOUSANDS_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(\D|$))")
_MEASUREMENT = re.compile(
    r"""[-+]?(\d+[.,]\d+|\d+,\d{3}\.\d+)\ ?\D{0,4}  # a fraction, with or without its unit
    | [-+]?([a-z]{0,2}[$¢-¥₠-⃀]\ ?-?[\d.,]+ | [\d.,]+\ ?[$¢-¥₠-⃀])  # money
    | [a-z]{3}\ ?-?[\d.,]*\d[.,]\d\d  # money, after the code of its currency
    | \#[a-z/0]+[!?]  # a spreadsheet's error""",
    re.VERBOSE,
)
# "85 kg" or "EUR 85". With few values, or many units, these are codes such as "2nd" and "14C".
_AMOUNT = re.compile(r"([a-z]{1,3}\.? |[<>~(])?[-+]?\d[\d.,]* ?([^\d\s.,-]\D{0,11}[23]?)?")
_FEW_VALUES, _FEW_UNITS = 20, 4
_TRUTH = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "no": "0", "y": "1", "n": "0", "t": "1", "f": "0"}


class Points(Enum):
    """What "1.250" means in a table, where the rest of its column does not settle it."""

    DECIMAL = auto()
    UNSURE = auto()  # commas are not the separator: it is in doubt among whole numbers
    SUSPECT = auto()  # there are decimal commas too: it is always in doubt


class Column(NamedTuple):
    cells: Any  # a Series or an array
    place: Callable[[int], str]  # says where a row is, for an error
    points: Points = Points.DECIMAL


def parse(column: Column, yes_or_no: bool = False) -> Array:
    """Each cell as a number, or NaN where it is none. A column of `yes_or_no` is 1 and 0."""
    array = np.asarray(column.cells)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    items = array.tolist()
    if array.dtype == object and all(isinstance(cell, NUMBER_TYPES) for cell in items):
        return array.astype(float)
    texts = [str(cell) for cell in items]
    tidied = {text: _tidy(text) for text in set(texts)}
    present = {tidy for tidy in tidied.values() if not cells.is_missing(tidy)}
    answers = _ANSWERS if yes_or_no and present <= {*_ANSWERS, "0", "1"} else {}
    decimal = set(filter(DECIMAL_COMMA.fullmatch, present))
    grouped = set(filter(_THOUSANDS_COMMAS.fullmatch, present))

    def refuse(doubtful: set[str], mark: str) -> None:
        row = next(row for row, text in enumerate(texts) if tidied[text] in doubtful)
        raise ValueError(
            f"{column.place(row)} is {texts[row]!r}, where the {mark} could mark decimals or "
            "thousands: save the numbers without thousands separators, with decimal points, in a "
            "file separated by commas"
        )

    # "1,250" is either. The rest of the column must settle it.
    either = decimal & grouped
    comma_is_decimal, comma_groups = bool(decimal - either), bool(grouped - either)
    if either and comma_is_decimal == comma_groups:
        refuse(either, "comma")
    if column.points != Points.DECIMAL and not decimal and not grouped:
        pointed = {text for text in present if "." in text}
        cause = column.points == Points.SUSPECT or any(t.lstrip("+-").isdigit() for t in present)
        if cause and pointed and all(map(THOUSANDS_POINTS.fullmatch, pointed)):
            refuse(pointed, "point")

    def number(text: str) -> float:
        if comma_is_decimal and (text in decimal or THOUSANDS_POINTS.fullmatch(text)):
            text = text.replace(".", "").replace(",", ".")
        elif text in grouped:
            text = text.replace(",", "")
        return float(text) if PLAIN.fullmatch(text) else math.nan

    values = {text: number(answers.get(tidy, tidy)) for text, tidy in tidied.items()}
    return np.array([values[text] for text in texts])


def parse_with_gaps(column: Column) -> Array:
    """As `parse`, for a column in which each cell must be finite or missing."""
    values, raw = parse(column), np.asarray(column.cells)
    suspects = np.isinf(values) if raw.dtype.kind == "f" else ~np.isfinite(values)
    for row in np.flatnonzero(suspects).tolist():
        if not cells.is_missing(raw[row]):
            allowed = "a number without a unit, or empty, unless the column is in categorical="
            raise checks.refusal(column.place(row), allowed, raw[row])
    return values


def meant_as_numbers(distinct: Iterable[Any]) -> bool:
    """Whether a column with these values holds numbers, so that any other cell is a mistake.

    A few whole numbers among words, such as 2, 4 and "more", are categories.
    """
    texts = [_tidy(str(cell)) for cell in distinct if not cells.is_missing(cell)]
    n_numbers = sum(map(_is_numeral, texts))
    if n_numbers == len(texts):
        return n_numbers > 0
    if n_numbers > _FEW_VALUES and 2 * n_numbers > len(texts):
        return True
    units = [amount.groups() for amount in map(_AMOUNT.fullmatch, texts) if amount]
    if len(units) > max(_FEW_VALUES, len(texts) / 2) and len(set(units)) <= _FEW_UNITS:
        return True
    with_digits = sum(any(map(str.isdigit, text)) for text in texts)
    measured = sum(bool(_MEASUREMENT.fullmatch(text)) for text in texts)
    # Among many codes, a few look like measurements by chance.
    return 2 * with_digits > len(texts) and measured > len(texts) // _FEW_VALUES


def loose_category(category: str) -> str:
    """The same text for "No", "no" and False, and for "1.50" and 1.5."""
    text = _tidy(category)
    if DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS_COMMAS.fullmatch(text):
        text = text.replace(",", ".")
    if PLAIN.fullmatch(text) and "." in text:
        return repr(float(text)).removesuffix(".0")
    return _ANSWERS[text] if text in ("yes", "no") else text


def _is_numeral(text: str) -> bool:
    forms = PLAIN, DECIMAL_COMMA, THOUSANDS_POINTS, _THOUSANDS_COMMAS
    return any(form.fullmatch(text) for form in forms)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-")
    return _TRUTH.get(text) or _THOUSANDS_SPACE.sub("", text)
