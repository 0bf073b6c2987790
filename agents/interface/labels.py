"""Input that carries labels is matched by label, or refused. It is never read by position."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ts_gym import checks
from ts_gym.numerics.compiled import Array


def _is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def only_counts(index: Any) -> bool:
    """Whether it is the index that pandas gives to data without labels."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def check_same_rows(**arguments: Any) -> None:
    """The rows of a batch's Series and DataFrames must belong together as they stand."""
    indexes = [(name, value.index) for name, value in arguments.items() if _is_pandas(value)]
    for position, (name, index) in enumerate(indexes):
        for other, theirs in indexes[:position]:
            if len(index) != len(theirs) or index.equals(theirs):
                continue
            if set(index) == set(theirs) or not (only_counts(index) or only_counts(theirs)):
                raise ValueError(
                    f"{name} and {other} have different indexes, so their rows may not belong "
                    f"together: use {name}.loc[{other}.index], or .to_numpy() to go by position"
                )


def read_masks(
    masks: Any,
    spellings: Sequence[Sequence[Any]],
    withdrawn: Sequence[int],
    retired: Sequence[Any],
    rows: int,
) -> Array:
    """One mask, or one for each row, as (1 or rows, n_arms). True means allowed.

    Labels may follow either of the arms' `spellings`. Those of removed arms are optional.
    """
    n_arms, given = len(spellings[0]), masks
    if isinstance(masks, list | tuple) and any(map(_has_labels, masks[:1])):
        masks = [_in_order(one, spellings, withdrawn, retired) for one in masks]
    elif _has_labels(masks):
        masks = _in_order(masks, spellings, withdrawn, retired)
    masks = np.asarray(masks)
    fits = masks.shape in ((n_arms,), (1, n_arms), (rows, n_arms))
    if not fits or (masks.dtype != bool and not all(x in (0, 1) for x in set(masks.flat))):
        allowed = f"{n_arms} booleans, or that many for each of the {rows} observations"
        raise checks.refusal("action_masks", allowed, given)
    return masks.astype(bool).reshape(-1, n_arms)


def _has_labels(value: Any) -> bool:
    return isinstance(value, Mapping) or _is_pandas(value)


def _in_order(
    mask: Any, spellings: Sequence[Sequence[Any]], withdrawn: Sequence[int], retired: Sequence[Any]
) -> Any:
    if not _has_labels(mask):
        return mask
    keys = mask.keys()
    found = set(keys).difference(retired)
    for names in spellings if len(set(keys)) == len(keys) else ():
        if found | {names[arm] for arm in withdrawn} == set(names):
            columns = [mask[name] if name in found else False for name in names]
            return np.stack(np.broadcast_arrays(*columns), axis=-1)
    if only_counts(keys):
        return mask.to_numpy()
    raise ValueError(
        f"action_masks has the labels {reprlib.repr(list(keys))}, but must have each of the arms "
        f"once: {reprlib.repr(list(spellings[-1]))}"
    )
