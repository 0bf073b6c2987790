"""An itemised outcome in its two forms: one value for each *chosen* unit, or for every unit.

The library works on the first. `info` carries the second, whose shape never varies.
"""

import math

import numpy as np

from ts_gym.actions.base import PADDING
from ts_gym.numerics.compiled import Array, checked_kernel, kernel


def spread(choices: Array, outcome: Array, n_units: int) -> tuple[Array, Array]:
    """The zero-filled outcome of every unit, and the mask of those observed."""
    full = np.zeros((len(choices), n_units))
    observed = np.zeros((len(choices), n_units), bool)
    _spread(choices, outcome, full, observed)
    return full, observed


def collect(choices: Array, full: Array, observed: Array) -> Array:
    """Undo `spread`."""
    outcome = np.empty(choices.shape)
    if (row := _collect(choices, full, observed, outcome)) >= 0:
        where = f" in row {row}" if len(choices) > 1 else ""
        raise ValueError(
            f"info['outcome']{where} must be observed only on the units of the action, "
            "and never be NaN there"
        )
    return outcome


def add_up(outcome: Array, factor: float = 1.0) -> Array:
    """The sum of what each row saw, times `factor`."""
    out = np.empty(len(outcome))
    _add_up(outcome, factor, out)
    return out


@checked_kernel
def _spread(choices: Array, outcome: Array, full: Array, observed: Array) -> None:
    for row in range(len(choices)):
        for j in range(choices.shape[1]):
            if not math.isnan(outcome[row, j]):
                full[row, choices[row, j]] = outcome[row, j]
                observed[row, choices[row, j]] = True


@kernel
def _collect(choices: Array, full: Array, observed: Array, outcome: Array) -> int:
    """Returns the first row with an observation that went missing, or −1."""
    for row in range(len(choices)):
        missing = 0
        for unit in range(observed.shape[1]):
            missing += observed[row, unit]
        for j, unit in enumerate(choices[row]):
            seen = unit != PADDING and observed[row, unit]
            outcome[row, j] = full[row, unit] if seen else np.nan
            missing -= not math.isnan(outcome[row, j])
        if missing:
            return row
    return -1


@kernel
def _add_up(outcome: Array, factor: float, out: Array) -> None:
    for row in range(len(outcome)):
        out[row] = 0.0
        for value in outcome[row]:
            out[row] += 0.0 if math.isnan(value) else factor * value
