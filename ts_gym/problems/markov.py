"""Problems with states, in which an action also decides where the agent goes next (§7.5)."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ts_gym import checks
from ts_gym.actions.arms import Arms
from ts_gym.models import Evidence, TabularModel
from ts_gym.numerics.compiled import Array
from ts_gym.problems.base import Problem


class MarkovProblem(Problem):
    """The context is the state's index. An outcome is (reward, next state, terminated)."""

    contextual = True
    has_states = True
    n_states: int

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_states)

    def observation(self, context: Array) -> Array:
        return context[:, 0].astype(int)

    def action_values(self, theta: Array) -> Array:
        """Solve each MDP: the value of every action in every state, (rows, states, actions)."""
        raise NotImplementedError

    def scores(self, theta: Array, context: Array) -> Array:
        return self.action_values(theta)[np.arange(len(theta)), self.observation(context)]

    def check_outcome(self, choices: Array, outcome: Array) -> None:
        super().check_outcome(choices, outcome[:, :1])
        if not (known := (outcome[:, 1] >= 0) & (outcome[:, 1] < self.n_states)).all():
            row = known.argmin()
            raise checks.refusal(f"the next state in row {row}", "a state", outcome[row, 1])


class TabularMDP(MarkovProblem):
    """The general prior over MDPs, for agents: Dirichlet transitions and Gaussian rewards.

    Each state and action has a Dirichlet of total mass `concentration` over the next states and
    termination, which is worth 0. Plans maximise the return under `discount`.
    """

    def __init__(
        self, n_states: int, n_actions: int, discount: float = 0.99, concentration: float = 1.0
    ) -> None:
        self.n_states = checks.whole("n_states", n_states, 1, 2500)
        self.actions = Arms(checks.whole("n_actions", n_actions, 1, 1000))
        self.discount = checks.number("discount", discount, 0, 0.99999)
        self.model = TabularModel(self.n_states, self.actions.n_units, concentration)

    def action_values(self, theta: Array) -> Array:
        """By policy iteration."""
        moves, rewards = self.discount * theta[..., :-2], theta[..., -1]
        rows, states = np.ogrid[: len(theta), : self.n_states]
        policy = rewards.argmax(axis=2)
        for _ in range(10 * self.n_states):
            flow = np.eye(self.n_states) - moves[rows, states, policy]
            worth = np.linalg.solve(flow, rewards[rows, states, policy, None])
            values = rewards + (moves @ worth[:, None])[..., 0]
            gain = values.max(axis=2) - values[rows, states, policy]
            if not (better := gain > 1e-9 * abs(values).max(axis=(1, 2))[:, None]).any():
                return values
            policy = np.where(better, values.argmax(axis=2), policy)
        raise RuntimeError("policy iteration did not converge")

    def evidence(self, context: Array, choices: Array, outcome: Array) -> Evidence:
        units = self.observation(context)[:, None] * self.actions.n_units + choices
        reached = np.where(outcome[:, 2:], self.n_states, outcome[:, 1:2]).astype(np.float32)
        return Evidence(units, outcome[:, :1].copy(), reached)
