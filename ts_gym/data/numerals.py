"""Numbers that were saved as text, such as "1,250.5", "1 250,5" and "true"."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ts_gym.data import cells
from ts_gym.numerics.compiled import Array

PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?")
THOUSANDS_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
_THOUSANDS_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(\D|$))")
_MEASUREMENT = re.compile(
    r"""[-+]?(\d+[.,]\d+|\d+,\d{3}\.\d+)\ ?\D{0,4}  # a fraction, with or without its unit
    | [-+]?([$€£]\ ?[\d.,]+ | [\d.,]+\ ?[$€£])  # money
    | \#[a-z/0]+[!?]  # a spreadsheet's error""",
    re.VERBOSE,
)
_TRUTH = {"true": "1", "false": "0"}
_FEW_VALUES = 20

Place = Callable[[int], str]  # says where a row is, for an error


def parse(column: Any, place: Place) -> Array:
    """Each cell as a number, or NaN where it is none."""
    array = np.asarray(column)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    texts = [str(cell) for cell in array.tolist()]
    tidied = {text: _tidy(text) for text in set(texts)}
    decimal = set(filter(DECIMAL_COMMA.fullmatch, tidied.values()))
    grouped = set(filter(_THOUSANDS_COMMAS.fullmatch, tidied.values()))
    # "1,250" is either. The rest of the column must settle it.
    either = decimal & grouped
    comma_is_decimal, comma_groups = bool(decimal - either), bool(grouped - either)
    if either and comma_is_decimal == comma_groups:
        row = next(row for row, text in enumerate(texts) if tidied[text] in either)
        raise ambiguity(place(row), texts[row], "comma")

    def number(text: str) -> float:
        if comma_is_decimal and (text in decimal or THOUSANDS_POINTS.fullmatch(text)):
            text = text.replace(".", "").replace(",", ".")
        elif text in grouped:
            text = text.replace(",", "")
        return float(text) if PLAIN.fullmatch(text) else math.nan

    values = {text: number(tidy) for text, tidy in tidied.items()}
    return np.array([values[text] for text in texts])


def ambiguity(place: str, text: str, mark: str) -> ValueError:
    return ValueError(
        f"{place} is {text!r}, where the {mark} could mark decimals or thousands: save the numbers "
        "without thousands separators, with decimal points, in a file separated by commas"
    )


def meant_as_numbers(distinct: Iterable[Any]) -> bool:
    """Whether a column with these values holds numbers, so that any other cell is a mistake.

    A few whole numbers among words, such as 2, 4 and "more", are categories.
    """
    texts = [_tidy(str(cell)) for cell in distinct if not cells.is_missing_number(cell)]
    n_numbers = sum(map(_is_numeral, texts))
    if n_numbers == len(texts):
        return n_numbers > 0
    if n_numbers > _FEW_VALUES:
        return 2 * n_numbers > len(texts)
    with_digits = sum(any(map(str.isdigit, text)) for text in texts)
    return 2 * with_digits > len(texts) and any(map(_MEASUREMENT.fullmatch, texts))


def _is_numeral(text: str) -> bool:
    forms = PLAIN, DECIMAL_COMMA, THOUSANDS_POINTS, _THOUSANDS_COMMAS
    return any(form.fullmatch(text) for form in forms)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-")
    return _TRUTH.get(text) or _THOUSANDS_SPACE.sub("", text)
