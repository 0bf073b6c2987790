"""The noise of real rewards, which each arm has a variance of its own for."""

import numpy as np

from ts_gym.numerics.compiled import Array

WORTH = 4.0  # the prior of that variance counts as this many rewards


def variances(sums: Array, mean: Array, determined: Array) -> Array:
    """Each arm's, shrunk toward that of all the arms, from Σ zzᵀ and the weights' `mean`.

    `determined` is the number of weights that the data have fixed, which residuals do not show.

    The distance of an arm's mean reward from the others' is added to its prior. Otherwise a steady
    rival would make it seem steady too, and after an unlucky start it would never be tried again.
    """
    misfit = np.concatenate([-mean, np.ones((*mean.shape[:2], 1))], axis=2)[..., None]
    squares = np.maximum((misfit.mT @ sums @ misfit)[..., 0, 0], 0)
    plays, totals = sums[..., -2, -2], sums[..., -1, -2]
    freedom = np.maximum(plays - determined, 0)
    pooled = (squares.sum(axis=1, keepdims=True) + 2) / (freedom.sum(axis=1, keepdims=True) + 2)
    overall = totals.sum(axis=1, keepdims=True) / np.maximum(plays.sum(axis=1, keepdims=True), 1)
    distance = (totals - plays * overall) / np.maximum(plays, 1)
    return (squares + WORTH * (pooled + distance**2)) / (freedom + WORTH)
