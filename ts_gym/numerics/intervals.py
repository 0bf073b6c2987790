"""Standard errors and 95% intervals."""

from typing import Any

import numpy as np


def standard_error(total: Any, squares: Any, n: int) -> Any:
    """Of the mean of n values, from their sum and the sum of their squares. NaN for one value."""
    if n < 2:
        return np.full(np.shape(squares), np.nan)
    return np.sqrt(np.maximum(squares - total**2 / n, 0) / (n - 1) / n)


def half_width(error: Any, degrees: float, comparisons: int = 1) -> Any:
    """By Student's t. With several `comparisons`, wide enough for all to hold at once."""
    from scipy.special import stdtrit

    return error * stdtrit(degrees, 1 - 0.025 / comparisons)
