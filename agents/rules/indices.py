"""Rules that give each arm, edge or item an optimistic index, and act as if those were θ."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from agents.posteriors.base import Method
from agents.posteriors.exact.beta import BetaPosterior
from agents.rules.candidates import Candidates, choose_among_candidates
from agents.rules.greedy import PointAgent
from agents.rules.index_maths import GITTINS, QUANTILE, BetaIndices, gaussian_gittins
from ts_gym import checks
from ts_gym.actions import Arms
from ts_gym.models import LogNormalModel
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams

_ONE = np.ones(1)


class IndexAgent(PointAgent):
    """Beta beliefs get exact indices, and Gaussian ones the mean plus some standard deviations.

    Other posteriors, and assortments, have no such marginals. There each candidate action gets a
    Gaussian index, from its rewards under a few `draws`.
    """

    kind: int

    def __init__(self, env: Any, draws: int, **common: Any) -> None:
        self.draws = checks.whole("draws", draws, 2, 10**5)
        super().__init__(env, **common)

    def levels(self, plays_to_learn: Array) -> tuple[Array, Array]:
        """The level of each index, and that index for a Gaussian, in standard deviations.

        `plays_to_learn` is how many more plays would halve the variance of each belief.
        """
        raise NotImplementedError

    def start(self, rng: Streams) -> None:
        super().start(rng)
        problem, belief, first = self.problem, self.belief.current, rng.runs[:1]
        self._beta_indices = BetaIndices(self.kind, len(rng) * problem.actions.n_units)
        self._weights = problem.model.n_features if problem.contextual else 1  # of each arm
        features = np.ones((1, self._weights), np.float32) if problem.contextual else None
        self._by_unit = problem.has_scores and (
            isinstance(belief, BetaPosterior) or belief.marginals(first, features) is not None
        )
        self._share = self.share()

    def share(self) -> float:
        """How far each unit is moved from its mean toward its index.

        Optimism adds up along a path, while uncertainty adds up only in quadrature.
        """
        return self.problem.units_swapped() ** -0.5

    def choose_method(self, posterior: Any) -> Method:
        self.problem.require_bandit(type(self).__name__)
        return super().choose_method(posterior)

    def choose(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        if self._by_unit:
            return super().choose(context, rng, allowed)
        return choose_among_candidates(self, self.draws, self._pick, context, rng, allowed)

    def point(self, context: Array, rng: Streams) -> tuple[Array, Array]:
        problem, belief = self.problem, self.belief.current
        if isinstance(belief, BetaPosterior):
            indices = self._beta_indices(
                belief.alpha, belief.beta, *self.levels(belief.alpha + belief.beta)
            )
            return indices.take(rng.runs, axis=0), context
        features = problem.features(context) if problem.contextual else None
        mean, std, noise_variance, to_theta = belief.marginals(rng.runs, features)  # type: ignore[misc]
        _, deviations = self.levels(noise_variance / (std * std + 1e-200))
        indices = mean + (problem.sign * self._share) * deviations * std
        if isinstance(problem.model, LogNormalModel):  # whose mean lies above its median
            indices += (1 - self._share) / 2 * std * std
        if problem.contextual:  # each arm's score, as the one weight of a constant context
            return indices[..., None], np.ones((len(indices), 1), np.float32)
        return (to_theta(indices) if to_theta else indices).reshape(
            -1, *problem.model.shape
        ), context

    def _pick(self, candidates: Candidates, rng: Streams, allowed: Array | None) -> Array:
        rewards = candidates.all_rewards()
        indices = rewards.mean(axis=1) + self.levels(_ONE)[1] * rewards.std(axis=1)
        return Arms(indices.shape[1]).best(indices, rng, allowed)[:, 0]

    def exact_probabilities(self, context: Array, allowed: Array) -> Array | None:
        return super().exact_probabilities(context, allowed) if self._by_unit else None


def _in_jumps(steps: float) -> float:
    """Rounded to a quarter of a doubling, so that Beta indices can be remembered between steps."""
    return 2 ** (round(4 * math.log2(steps)) / 4) if steps > 1 else steps


class BayesUCB(IndexAgent):
    """Act on an upper quantile of each belief (Kaufmann, Cappé and Garivier, 2012).

    By default that is 1 − 1/(t + 1) at step t, with t divided among an arm's weights in a
    contextual problem, and the optimism shared along a path. A given `quantile` is used as it is.
    """

    kind = QUANTILE

    def __init__(
        self, env: Any = None, *, quantile: float | None = None, draws: int = 6, **common: Any
    ) -> None:
        if quantile is not None:
            quantile = checks.number("quantile", quantile, 1e-6, 1 - 1e-6)
        self.quantile = quantile
        super().__init__(env, draws, **common)

    def share(self) -> float:
        return super().share() if self.quantile is None else 1.0

    def levels(self, plays_to_learn: Array) -> tuple[Array, Array]:
        if self.quantile is not None:
            return _ONE - self.quantile, _ONE * NormalDist().inv_cdf(self.quantile)
        above = 1 / (2 + _in_jumps(self.n_updates) / self._weights)
        return _ONE * above, _ONE * -NormalDist().inv_cdf(above)


class OptimisticGittins(IndexAgent):
    """Act on the optimistic Gittins index of each belief (Gutin and Farias, 2016).

    The index supposes that one play reveals the truth, and weighs that against a discount. Given a
    `discount`, it is exactly that. By default the discount counts the steps that remain until the
    `horizon` (without one, as many again as have passed, plus 100) in units of the time that it
    really takes to learn something: half the plays that would halve the belief's variance.
    """

    kind = GITTINS

    def __init__(
        self,
        env: Any = None,
        *,
        horizon: int | None = None,
        discount: float | None = None,
        draws: int = 6,
        **common: Any,
    ) -> None:
        if horizon is not None and discount is not None:
            raise ValueError("give either horizon or discount, not both")
        self.horizon = horizon if horizon is None else checks.whole("horizon", horizon, 1, 10**15)
        self.discount = (
            discount if discount is None else checks.number("discount", discount, 0, 1 - 1e-12)
        )
        super().__init__(env, draws, **common)

    def levels(self, plays_to_learn: Array) -> tuple[Array, Array]:
        if self.discount is not None:
            horizons = _ONE / (1 - self.discount)
        else:
            remaining = (self.horizon or 0) - self.n_updates - 1
            if remaining < 0:  # no horizon was given, or it has passed
                remaining = self.n_updates + 100
            horizons = 1 + (_in_jumps(remaining) / self._weights) / np.maximum(
                plays_to_learn / 2, 1
            )
        return horizons, gaussian_gittins(horizons)
