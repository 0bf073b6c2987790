"""A user's own decision problem, in the user's own labels and columns. It has no simulator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ts_gym import checks
from ts_gym.actions.arms import MAX_ARMS, LabelledArms
from ts_gym.data.columns import Columns
from ts_gym.data.encoders import LARGEST_FEATURE
from ts_gym.models import BINARY, BernoulliModel, LogisticModel, UnknownNoiseModel, logistics
from ts_gym.numerics.compiled import Array
from ts_gym.problems.base import YesOrNo
from ts_gym.problems.contextual import ContextualProblem
from ts_gym.problems.live_arms import LiveArms, NewArm, relabelled

_INTERCEPT_VARIANCE = 9.0  # of a logit: rates from 0.2% to 99.8% are within two deviations
_BINARY_REWARDS = BINARY._replace(
    text='0 or 1 (for other amounts, build a new agent on Log(..., rewards="real").problem or '
    'Decisions(..., rewards="real"))'
)


class Decisions(LiveArms, ContextualProblem):
    """Choose among `arms`, which are labels, given `columns`, for "binary" or "real" `rewards`.

    Binary rewards get Beta arms, or a logistic model for each arm if there are columns. Real ones
    get the model of `LinearBandit`. `Log.problem` builds one from a log.
    """

    context_range = (-LARGEST_FEATURE, LARGEST_FEATURE)

    def __init__(
        self, arms: Sequence[Any], columns: Columns | None = None, rewards: str = "binary"
    ) -> None:
        n_arms = checks.whole("the number of arms", len(arms), 1, MAX_ARMS)
        self.actions = LabelledArms(arms.tolist() if isinstance(arms, np.ndarray) else arms)
        self.arms, self.columns = self.actions.names, columns
        self.is_binary = checks.one_of("rewards", rewards, ["binary", "real"]) == "binary"
        self.support = _BINARY_REWARDS if self.is_binary else None
        size = 0 if columns is None else columns.n_features
        self._set_features(size)
        if not self.is_binary:
            self.model = UnknownNoiseModel((n_arms, 1 + size), 1.0)
        elif size:
            self.model = LogisticModel((n_arms, 1 + size), 0.0, [_INTERCEPT_VARIANCE] + [1] * size)
        else:
            self.model = BernoulliModel(n_arms)

    def link(self, scores: Array) -> Array:
        return logistics(scores) if isinstance(self.model, LogisticModel) else scores

    def outcome_chances(self, theta: Array, choices: Array, expected: Array) -> Array | None:
        return YesOrNo().outcome_chances(theta, choices, expected) if self.is_binary else None

    def with_arms(self, kept: list[int], added: NewArm | None = None) -> Self:
        return self.replace(arms=relabelled(self.arms, kept, added))
