"""What all the entries of a comparison share, and the two ways to play in it."""

import copy
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.agent import Agent
from agents.experiments.tally import Tally, bin_ends
from agents.interface import plain
from ts_gym import BanditEnv
from ts_gym.numerics.compiled import Array
from ts_gym.simulator import Simulator, Step


class Moment(NamedTuple):
    """What a measure is given after each step. Arrays have a row for each run, or for each of its
    concurrent agents; `agent.belief` holds the posteriors of all the chunk's runs."""

    t: int  # the number of steps so far
    step: Step
    cumulative_regret: Array
    agent: Agent


@dataclass(frozen=True)
class Arena:
    env: BanditEnv
    runs: int
    horizon: int
    fixed_instance: bool
    measures: Mapping[str, Callable[[Moment], Array]]

    def tally(self, runs: int, horizon: int | None = None) -> Tally:
        return Tally.empty(self.env.problem, runs, bin_ends(horizon or self.horizon, self.runs))

    def instance_seeds(self, seeds: Array) -> Array:
        own = self.env.simulator.instance_seeds
        return np.resize(own, len(seeds)) if self.fixed_instance else seeds

    def env_for(self, seed: int) -> BanditEnv:
        env = copy.deepcopy(self.env)
        env.simulator.switch_instances(self.instance_seeds(np.array([seed])))
        env.action_space.seed(seed)
        return env

    def play_env(self, build: Callable[[Any, int], Any], seed: int, horizon: int) -> Tally:
        """One run of any agent through the Gymnasium loop, or of any learner through `learn`."""
        env = _Recorder(self.env_for(seed), seed, self.tally(1, horizon))
        with suppress(_PastTheHorizon):
            agent = build(env, seed)
            if hasattr(agent, "update"):
                deque(plain.play(agent, env, horizon, seed), maxlen=0)
            elif plain.accepts(agent.learn, "callback"):
                agent.learn(horizon, callback=lambda *_: env.steps < horizon)
            else:
                agent.learn(horizon)
        if env.steps < horizon:
            raise ValueError(f"{type(agent).__name__} took {env.steps} of its {horizon} steps")
        return env.tally

    def play_batch(
        self, agent: Agent, simulator: Simulator, seeds: Array, n: int, horizon: int
    ) -> Tally:
        """All the runs that `agent` was started for, at once, with `n` concurrent agents each."""
        tally, rng = self.tally(len(seeds), horizon), agent.rng.repeat(n)
        simulator.switch_instances(self.instance_seeds(seeds).repeat(n))
        simulator.seed((seeds[:, None] + (np.arange(n) << 32)).ravel())
        simulator.start_episode()
        problem, no_context = agent.problem, np.ones((len(rng), 1), np.float32)
        for t in range(horizon):
            context = seen = no_context
            if problem.contextual:
                seen = agent.belief.enriched(context := simulator.context, rng.runs)
            step = simulator.step(agent.choose(seen, rng))
            if problem is not simulator.problem:
                problem.check_outcome(step.choices, step.outcome)
            agent.observe(context, step.choices, step.outcome, rng)
            tally.record(t, step)
            for name, measure in self.measures.items():
                tally.measure(name, t, measure(Moment(t + 1, step, tally.totals, agent)), len(rng))
            if simulator.terminated or simulator.truncated:
                simulator.start_episode()
        return tally


class _PastTheHorizon(BaseException):
    """Stops a learner that ignores its callback, even through an `except Exception`."""


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Tallies the steps up to the horizon, and gives an unseeded agent the run's noise."""

    def __init__(self, env: BanditEnv, seed: int, tally: Tally) -> None:
        super().__init__(env)
        self.tally, self.steps, self._seed = tally, 0, seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=None if self.steps else self._seed, options=options)

    def step(self, action: Any) -> Any:
        if self.steps == len(self.tally.sums):
            raise _PastTheHorizon
        result = self.env.step(action)
        self.tally.record(self.steps, self.env.last_step)  # type: ignore[attr-defined]
        self.steps += 1
        return result
