"""Upper confidence bounds on Bernoulli arms and cascades (§7.3)."""

import math
from typing import Any

import numpy as np

from agents.posteriors.base import Method
from agents.posteriors.exact.method import Exact
from agents.rules.greedy import PointAgent
from ts_gym import checks
from ts_gym.models import BernoulliModel
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


class UCB(PointAgent):
    """Act on α/(α+β) + `optimism` · √(1.5 ln t / (α+β)). An optimism of 1 is UCB1."""

    def __init__(self, env: Any = None, *, optimism: float = 1.0, **common: Any) -> None:
        self.optimism = checks.number("optimism", optimism, 0, 1e6)
        super().__init__(env, **common)

    def point(self, context: Array, rng: Streams) -> tuple[Array, Array]:
        belief: Any = self.belief.current
        per_count = 1 / (belief.alpha + belief.beta)
        width = self.optimism * math.sqrt(1.5 * math.log(self.n_updates + 1))
        return (belief.alpha * per_count + width * np.sqrt(per_count)).take(
            rng.runs, axis=0
        ), context

    def choose_method(self, posterior: Any) -> Method:
        if not isinstance(self.problem.model, BernoulliModel):
            raise ValueError(
                f"UCB counts successes, which {type(self.problem).__name__} has not: the valid "
                "problems are Bernoulli arms and cascades, and BayesUCB works on the others"
            )
        if not isinstance(method := super().choose_method(posterior), Exact):
            raise ValueError("UCB needs counts, so the only valid posterior is: exact")
        return method
