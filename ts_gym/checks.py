"""Argument checks. Each returns the clean value, or raises an error that names the argument."""

import reprlib
from collections.abc import Iterable
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from ts_gym.memory import free_bytes
from ts_gym.numerics.compiled import Array

MAX_SEED = 2**64 - 1


def refusal(name: str, allowed: str, value: Any) -> ValueError:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return ValueError(f"{name} must be {allowed}, got {reprlib.repr(value)}")


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise refusal(name, f"a whole number from {low:,} to {high:,}", value)
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise refusal(name, f"a number from {low:g} to {high:g}", value)
    return float(value)


def numbers(name: str, value: Any, shape: tuple[int, ...], low: float, high: float) -> Array:
    """One number for all the entries of `shape`, or an array that broadcasts to it."""
    try:
        array = np.array(np.broadcast_to(np.asarray(value, dtype=float), shape), order="C")
    except (TypeError, ValueError):
        raise refusal(name, f"one number or an array of shape {shape}", value) from None
    outside = ~((low <= array) & (array <= high))
    if outside.any():
        raise refusal(name, f"from {low:g} to {high:g}", array[outside][0])
    return array


def sizes(given: dict[str, Any], defaults: tuple[int, ...], name: str, array: Any) -> list[Any]:
    """Size arguments, which follow from the axes of the argument `array` if that is given."""
    if array is None:
        pairs = zip(given.values(), defaults, strict=True)
        return [default if size is None else size for size, default in pairs]
    shape = np.shape(np.asarray(array, object))
    if len(shape) != len(given) or 0 in shape:
        raise refusal(name, f"an array of shape ({', '.join(given)})", array)
    for (key, size), found in zip(given.items(), shape, strict=True):
        if size not in (None, found):
            raise refusal(key, f"{found}, to fit {name}", size)
    return list(shape)


def pair(name: str, value: Any, meaning: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise refusal(name, f"a pair {meaning}", value)
    return value[0], value[1]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, "True or False", value)
    return bool(value)


def one_of(name: str, value: Any, choices: Iterable[Any]) -> Any:
    if value not in (choices := list(choices)):
        raise refusal(name, "one of " + ", ".join(map(repr, choices)), value)
    return value


def seed(name: str, value: Any) -> int:
    """The given seed, or a fresh one for None."""
    if value is None:
        return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])
    return whole(name, value, 0, MAX_SEED)


def fits_in_memory(what: str, *shape: int) -> None:
    """Refuse, before it is allocated, a state of this many 8-byte numbers that would not fit."""
    needed = 8 * prod(shape)
    if needed < 2**28:
        return
    if needed > (free := free_bytes()):
        raise ValueError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, "
            f"but only {free / 1e9:,.1f} GB is free"
        )
