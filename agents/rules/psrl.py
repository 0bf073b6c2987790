"""Posterior sampling for reinforcement learning (§7.5)."""

from typing import Any

import numpy as np
from gymnasium import spaces

from agents.agent import Agent
from agents.drivers import Driver
from agents.posteriors.base import Method
from ts_gym import checks
from ts_gym.compiled import Array
from ts_gym.problems import Problem, TabularMDP
from ts_gym.problems.markov import MarkovProblem
from ts_gym.streams import Streams


class PSRL(Agent):
    """Draw an MDP from the posterior, solve it, and follow that plan for a whole episode.

    With `redraw="step"` it draws anew at every step, which fails to explore deeply. An env that has
    no problem of its own gets the general prior, `TabularMDP`.
    """

    problem: MarkovProblem
    state_names = (*Agent.state_names, "plans", "expired")

    def __init__(self, env: Any = None, *, redraw: str = "episode", **common: Any) -> None:
        self.redraw = checks.one_of("redraw", redraw, ["episode", "step"])
        super().__init__(env, **common)

    def start(self, rng: Streams) -> None:
        super().start(rng)
        self._expect(0)

    def _expect(self, rows: int) -> None:
        """Each row of a batch is in an episode of its own, and follows a plan of its own."""
        self.plans = np.zeros((rows, self.problem.n_states, self.problem.actions.n_units))
        self.expired = np.ones(rows, bool)

    def choose(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        if not len(rng) == len(self.plans) == len(self.expired):
            self._expect(len(rng))
        if self.expired.any():
            theta = self.belief.sample(rng.select(self.expired))
            self.plans[self.expired] = self.problem.action_values(theta)
            self.expired[:] = self.redraw == "step"
        values = self.plans[np.arange(len(rng)), self.problem.observation(context)]
        return self.problem.actions.best(values, rng, allowed)

    def exploit(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        if (
            self._greedy is None
            or self._greedy[0] is not self.belief
            or self._greedy[1] != self.n_updates
        ):
            values = self.problem.action_values(self.belief.estimate(rng.runs[:1]))[0]
            self._greedy = self.belief, self.n_updates, values
        return self.problem.actions.best(
            self._greedy[2][self.problem.observation(context)], None, allowed
        )

    _greedy: Any = None  # the last greedy plan, and the posterior that it was for

    def end_episodes(self, ended: Any) -> None:
        if np.size(ended) in (1, len(self.expired)):
            self.expired |= np.asarray(ended, bool).ravel()

    def observe(self, context: Array, choices: Array, outcome: Array, rng: Streams) -> None:
        super().observe(context, choices, outcome, rng)
        self.end_episodes(outcome[:, 2])

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        if episode_start is not None and not deterministic:
            self.end_episodes(episode_start)
        return super().predict(observation, state, episode_start, deterministic, action_masks)

    def update(self, *step: Any, truncated: Any = None, **more: Any) -> None:  # type: ignore[override]
        super().update(*step, **more)
        if truncated is not None:
            self.end_episodes(truncated)

    def default_problem(self, driver: Driver | None) -> Problem:
        if driver is None or driver.statuses():
            return super().default_problem(driver)
        states, actions = driver.observation_space, driver.action_space
        if not (isinstance(states, spaces.Discrete) and isinstance(actions, spaces.Discrete)):
            raise ValueError(
                f"PSRL needs Discrete observations and actions, not {states} and {actions}"
            )
        return TabularMDP(int(states.n), int(actions.n))

    def choose_method(self, posterior: Any) -> Method:
        if not isinstance(self.problem, MarkovProblem):
            raise ValueError(
                f"PSRL plans over states, which {type(self.problem).__name__} has not: the valid "
                "problems are DeepChain and TabularMDP, and ThompsonSampling works on the others"
            )
        return super().choose_method(posterior)
