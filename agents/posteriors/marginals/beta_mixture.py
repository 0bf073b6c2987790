"""Beliefs that mix two Betas: the same evidence under a shared prior, and under the flat one."""

import numpy as np

from agents.posteriors.marginals.beta import BetaMarginals
from ts_gym.numerics.compiled import Array, kernel


class BetaMixtureMarginals(BetaMarginals):
    """`prior` is each row's (α, β), and `odds` are those of the flat prior against it.

    Indices are those of the one Beta with the mixture's mean and variance.
    """

    def __init__(self, successes: Array, failures: Array, prior: Array, odds: Array) -> None:
        self._parts = successes, failures, prior, odds
        alpha, beta = np.empty((2, *odds.shape))
        _match_moments(*self._parts, alpha, beta)
        super().__init__(alpha, beta, (alpha - successes, beta - failures))

    def components(self) -> tuple[Array, Array, Array]:
        successes, failures, prior, odds = (part[0] for part in self._parts)
        shares = np.array([np.ones_like(odds), odds]) / (1 + odds)
        alphas, betas = np.column_stack([prior, np.ones(2)])[..., None]
        return shares, alphas + successes, betas + failures


@kernel
def _match_moments(
    successes: Array, failures: Array, prior: Array, odds: Array, alpha: Array, beta: Array
) -> None:
    for row in range(len(odds)):
        for k in range(odds.shape[1]):
            s, f = successes[row, k], failures[row, k]
            usual, usual_variance = _moments(prior[row, 0] + s, prior[row, 1] + f)
            flat, flat_variance = _moments(1 + s, 1 + f)
            share = odds[row, k] / (1 + odds[row, k])
            mean = usual + share * (flat - usual)
            variance = (1 - share) * (usual_variance + share * (flat - usual) ** 2)
            size = mean * (1 - mean) / (variance + share * flat_variance) - 1
            alpha[row, k], beta[row, k] = size * mean, size * (1 - mean)


@kernel
def _moments(a: float, b: float) -> tuple[float, float]:
    return a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))
