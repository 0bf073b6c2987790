"""Thompson sampling (algorithm 4.2)."""

from typing import Any

from agents.agent import Agent
from ts_gym import checks
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams


class ThompsonSampling(Agent):
    """Draw θ from the posterior, and take the action that is best for it.

    A `temperature` below 1 shrinks each draw to that share of its spread, and so explores less.

    >>> import gymnasium as gym
    >>> env = gym.make("ts_gym:BernoulliBandit-v0", probs=[0.2, 0.8])
    >>> agent = ThompsonSampling(env, seed=0).learn(1000)
    >>> int(agent.posterior.mean().argmax())
    1
    """

    def __init__(self, env: Any = None, *, temperature: float = 1.0, **common: Any) -> None:
        self.temperature = checks.number("temperature", temperature, 0, 10)
        super().__init__(env, **common)

    def choose(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        theta = self.belief.sample(rng)
        if self.temperature != 1:
            theta = self.problem.model.shrink(
                theta, self.belief.estimate(rng.runs), self.temperature
            )
        return self.problem.best(theta, context, rng, allowed)

    def exact_probabilities(self, context: Array, allowed: Array) -> Array | None:
        found = self.score_beliefs(context, self.rng) if self.temperature == 1 else None
        if found is None or not found.are_scores:
            return None
        return found.marginals.chance_of_the_largest(allowed[0])
