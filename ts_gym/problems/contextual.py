"""Arms whose expected reward is a function of (the arm's weights) · (the context)."""

import numpy as np

from ts_gym.numerics.compiled import Array, kernel
from ts_gym.problems.base import Problem

MAX_FEATURES = 5000


class ContextualProblem(Problem):
    """θ has a row of weights for each arm. If it is longer than the context, an intercept leads."""

    contextual = True

    def _set_features(self, n_features: int) -> None:
        """With none, only the intercept is left, and the observation is the constant [1]."""
        self.contextual, self.n_features = n_features > 0, max(n_features, 1)

    def features(self, context: Array) -> Array:
        """The context, after a 1 for the intercept if the model has one."""
        if self.model.shape[1:] != (1 + context.shape[1],):
            return context
        features = np.empty((len(context), 1 + context.shape[1]), np.float32)
        features[:, 0], features[:, 1:] = 1, context
        return features

    def scores(self, theta: Array, context: Array) -> Array:
        scores = np.empty(theta.shape[:2])
        _fill_scores(theta, context, scores)
        return scores

    def expected_reward(self, theta: Array, context: Array, choices: Array) -> Array:
        scores = np.empty(len(theta))
        _fill_chosen_scores(theta, context, choices, scores)
        return self.link(scores)

    def expected_and_optimal(
        self, theta: Array, context: Array, choices: Array
    ) -> tuple[Array, Array]:
        scores = np.empty((2, len(theta)))
        _fill_chosen_and_top_scores(theta, context, choices, scores)
        rewards = self.link(scores)
        return rewards[0], rewards[1]


@kernel
def _score(theta: Array, context: Array, row: int, arm: int) -> float:
    first = theta.shape[2] - context.shape[1]
    score, weights = theta[row, arm, 0] if first else 0.0, theta[row, arm, first:]
    for i in range(len(weights)):
        score += weights[i] * context[row, i]
    return score


@kernel
def _fill_scores(theta: Array, context: Array, out: Array) -> None:
    for row in range(len(theta)):
        for arm in range(theta.shape[1]):
            out[row, arm] = _score(theta, context, row, arm)


@kernel
def _fill_chosen_scores(theta: Array, context: Array, choices: Array, out: Array) -> None:
    for row in range(len(theta)):
        out[row] = _score(theta, context, row, choices[row, 0])


@kernel
def _fill_chosen_and_top_scores(theta: Array, context: Array, choices: Array, out: Array) -> None:
    for row in range(len(theta)):
        out[1, row] = -np.inf
        for arm in range(theta.shape[1]):
            score = _score(theta, context, row, arm)
            out[0, row] = score if arm == choices[row, 0] else out[0, row]
            out[1, row] = max(out[1, row], score)
