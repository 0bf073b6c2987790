"""What a cell or a column name means, however it was typed."""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from ts_gym.compiled import Array

MISSING = frozenset(["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat"])
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|true|false", re.IGNORECASE)


def find_name(name: Any, names: Iterable[Any]) -> Any:
    """The one of `names` that `name` means, ignoring letter case and spacing; or None."""
    if name in (names := list(names)):
        return names[names.index(name)]
    matches = [own for own in names if _folded(own) == _folded(name)]
    return matches[0] if len(matches) == 1 else None


def _folded(name: Any) -> str:
    return re.sub(r"[\s_]+", "_", str(name).strip().casefold())


def typed_labels(texts: list[str]) -> list[Any]:
    """Whole numbers if they all are, and no spelling such as "007" is lost; otherwise the texts."""
    whole = [text.removesuffix(".0") for text in texts]
    if all(_PLAIN_INTEGER.fullmatch(text) for text in whole if text):
        return [int(text) if text else text for text in whole]
    return list(texts)


def sort_key(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, Real) else (True, str(label))


def category(cell: Any) -> str:
    """The same text for 3, 3.0 and " 3", and the empty text for a missing cell."""
    if isinstance(cell, str):
        return "" if cell.strip() == "?" else cell.strip()
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if str(cell).casefold() in MISSING else str(cell)


def is_missing(cell: Any) -> bool:
    return str(cell).strip().casefold() in MISSING


def numbers(column: Any, place: Callable[[int], str]) -> Array:
    """Each cell as a number, or NaN where it is none. `place` names a row, for an error."""
    array = np.asarray(column)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    texts = [str(cell).strip().replace("−", "-") for cell in array.tolist()]
    distinct = dict.fromkeys(texts)
    decimal = {text for text in distinct if _DECIMAL_COMMA.fullmatch(text)}
    grouped = {text for text in distinct if _THOUSANDS.fullmatch(text)}
    if (either := decimal & grouped) and bool(decimal - either) == bool(grouped - either):
        row = next(row for row, text in enumerate(texts) if text in either)
        raise ValueError(
            f"{place(row)} is {texts[row]!r}, where the comma could be a decimal point or separate "
            "thousands: save the numbers without thousands separators, or with decimal points"
        )
    comma_is_decimal = bool(decimal - either)

    def parse(text: str) -> float:
        if comma_is_decimal and (text in decimal or _THOUSANDS.fullmatch(text.replace(".", ","))):
            text = text.replace(".", "").replace(",", ".")
        elif text in grouped:
            text = text.replace(",", "")
        try:
            return float({"true": "1", "false": "0"}.get(text.casefold(), text.replace("_", "x")))
        except ValueError:
            return math.nan

    values = {text: parse(text) for text in distinct}
    return np.fromiter(map(values.get, texts), float, len(texts))


def looks_numeric(text: str) -> bool:
    return bool(_NUMERIC.fullmatch(text.strip()))
