"""Beta beliefs, whose indices are exact."""

import math

import numpy as np

from agents.posteriors.marginals import beta_indices
from agents.posteriors.marginals.gaussian import Marginals, deviations_above, standard_gittins
from ts_gym.numerics.compiled import Array, kernel

_MOST_ARMS_FOR_QUADRATURE = 200


class BetaMarginals(Marginals):
    """Beta(`alpha`, `beta`), both (rows, n). `prior` is the (α, β) from before any evidence."""

    def __init__(self, alpha: Array, beta: Array, prior: tuple[Array, Array]) -> None:
        self.alpha, self.beta, self.prior, self.to_theta = alpha, beta, prior, np.asarray

    @property
    def mean(self) -> Array:  # type: ignore[override]
        return self.alpha / (self.alpha + self.beta)

    @property
    def std(self) -> Array:  # type: ignore[override]
        return np.sqrt(self.mean * (1 - self.mean) / (self.alpha + self.beta + 1))

    def plays_to_learn(self) -> Array:
        return self.alpha + self.beta

    def quantile(self, above: float) -> Array:
        levels = np.array([above]), np.array([deviations_above(above)])
        return beta_indices.solved(beta_indices.QUANTILE, self.alpha, self.beta, *levels)

    def gittins(self, horizons: Array) -> Array:
        levels = horizons, standard_gittins(horizons)
        return beta_indices.solved(beta_indices.GITTINS, self.alpha, self.beta, *levels)

    def confidence_bound(self, log_t: float, optimism: float) -> Array:
        """UCB1, as §7.3 has it."""
        bounds = np.empty(self.alpha.shape)
        _fill_ucb1(self.alpha, self.beta, optimism * math.sqrt(1.5 * log_t), bounds)
        return bounds

    def divergence_bound(self, level: float) -> Array:
        successes, failures = self.alpha - self.prior[0], self.beta - self.prior[1]
        return beta_indices.divergence_bounds(successes, failures, level)

    def negated(self) -> Marginals:
        failures = BetaMarginals(self.beta, self.alpha, self.prior[::-1])
        failures.to_theta = lambda x: 1 - self.to_theta(x)
        return failures

    def components(self) -> tuple[Array, Array, Array]:
        """Row 0 as a mixture of Betas: their shares, α and β, each (components, n)."""
        return np.ones_like(self.alpha[:1]), self.alpha[:1], self.beta[:1]

    def chance_of_the_largest(self, allowed: Array) -> Array | None:
        """∫ Πⱼ≠ₖ Fⱼ dFₖ, on a grid of all the arms' quantiles."""
        from scipy.special import betainc, betaincinv

        shares, a, b = (part[:, allowed, None] for part in self.components())
        if a.shape[1] > _MOST_ARMS_FOR_QUADRATURE or min(a.min(), b.min()) < 0.2:
            return None  # too slow, or too much mass within rounding of 0 and 1
        levels = (1 - np.cos(np.linspace(0, np.pi, max(4000 // a.size, 100)))) / 2
        cdf = (shares * betainc(a, b, np.unique(betaincinv(a, b, levels)))).sum(axis=0)
        middle = np.maximum((cdf[:, 1:] + cdf[:, :-1]) / 2, 1e-300)
        others = np.exp(np.log(middle).sum(axis=0) - np.log(middle))
        chances = np.zeros(len(allowed))
        chances[allowed] = np.maximum((others * np.diff(cdf)).sum(axis=1), 1e-300)
        return chances / chances.sum()


@kernel
def _fill_ucb1(alpha: Array, beta: Array, bonus: float, out: Array) -> None:
    for row in range(len(out)):
        for arm in range(out.shape[1]):
            count = alpha[row, arm] + beta[row, arm]
            out[row, arm] = (alpha[row, arm] + bonus * math.sqrt(count)) / count
