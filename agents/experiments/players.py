"""Playing a chunk of runs with one entry of a comparison."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.agent import Agent
from agents.experiments import baselines
from agents.experiments.fingerprint import describe, is_own
from agents.experiments.tally import Tally
from agents.interface import plain
from agents.interface.connection import Connection
from agents.saving.state import get_state
from ts_gym import BanditEnv, checks
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams
from ts_gym.simulator import Step

_CACHE_BYTES, _MOST_BYTES, _MOST_RUNS = 2**20, 2**28, 2048
_CONTAINERS = list | dict | set | deque | np.ndarray
_ONE_AT_A_TIME = threading.RLock()  # a Dask worker's threads would share SB3's global random state


class Concurrent(NamedTuple):
    """An entry for `compare`: `n` agents that act at once and share a posterior (§6.4)."""

    agent: Any
    n: int


class Moment(NamedTuple):
    """What a measure is given after each step. Arrays have a row for each run, or for each of its
    concurrent agents; `agent.belief` holds the posteriors of all the chunk's runs."""

    t: int  # the number of steps so far
    step: Step
    cumulative_regret: Array
    agent: Agent


@dataclass(frozen=True)
class Arena:
    """What all the entries of a comparison share."""

    env: BanditEnv
    horizon: int
    fixed_instance: bool
    measures: Mapping[str, Callable[[Moment], Array]]

    def instance_seeds(self, seeds: Array) -> Array:
        return (
            np.resize(self.env.simulator.instance_seeds, len(seeds))
            if self.fixed_instance
            else seeds
        )

    def env_for(self, seed: int) -> BanditEnv:
        env = copy.deepcopy(self.env)
        env.simulator.switch_instances(self.instance_seeds(np.array([seed])))
        env.action_space.seed(seed)
        return env


class Player:
    """Plays any agent through the Gymnasium loop, or any SB3 algorithm through its `learn`."""

    def __init__(self, arena: Arena, factory: Any, example: Any) -> None:
        self.arena, self.factory = arena, factory
        self.description = describe(example, factory)

    def chunk_runs(self, runs: int) -> int:
        """How many runs to play at a time. This must not depend on the machine."""
        return max(min(20_000 // self.arena.horizon, math.ceil(runs / 8)), 1)

    def play(self, seeds: Array, horizon: int) -> Tally:
        import scipy.linalg  # noqa: F401 (its BLAS must be loaded for the limit to reach it)
        from threadpoolctl import threadpool_limits

        with _ONE_AT_A_TIME, threadpool_limits(1):
            began = time.perf_counter()
            tally = Tally.empty(self.arena.env.problem, len(seeds), horizon)
            self._fill(tally, seeds)
            tally.seconds = time.perf_counter() - began
        return tally

    def _fill(self, tally: Tally, seeds: Array) -> None:
        horizon = len(tally.sums)
        for run, seed in enumerate(seeds.tolist()):
            env = _Recorder(self.arena.env_for(seed), seed, horizon)
            agent = plain.build(self.factory, env, seed)
            if hasattr(agent, "update"):
                deque(plain.play(agent, env, horizon, seed), maxlen=0)
            else:
                agent.learn(horizon, callback=lambda *_, env=env: env.steps < horizon)
            if env.steps < horizon:
                raise ValueError(f"{type(agent).__name__} took {env.steps} of its {horizon} steps")
            tally.add(env.tally, run)


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Tallies the first `horizon` steps, and gives an unseeded agent the run's noise."""

    def __init__(self, env: BanditEnv, seed: int, horizon: int) -> None:
        super().__init__(env)
        self.tally, self.steps, self._seed = Tally.empty(env.problem, 1, horizon), 0, seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=None if self.steps else self._seed, options=options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if self.steps < len(self.tally.sums):
            self.tally.record(self.steps, self.env.last_step)  # type: ignore[attr-defined]
        self.steps += 1
        return result


class BatchPlayer(Player):
    """Steps a whole chunk at once, with the same results as the Gymnasium loop."""

    def __init__(self, arena: Arena, agent: Agent, concurrent: int) -> None:
        self.arena, self.agent, self.concurrent = arena, agent, concurrent
        self.description = describe(agent) | ({"concurrent": concurrent} if concurrent > 1 else {})
        agent.connection = Connection(agent.problem, None)  # workers need no env

    def chunk_runs(self, runs: int) -> int:
        """Enough to hide Python's overhead, few enough to stay in cache, and several chunks."""
        simulator, problem = self.arena.env.simulator, self.agent.problem
        parameters = math.prod(problem.model.shape)
        state = sum(np.asarray(part).nbytes for part in get_state(self.agent).values())
        working = state + self.concurrent * 16 * (parameters + problem.actions.width)
        growth = self.agent.belief.bytes_per_step() * problem.actions.width * self.concurrent
        peak = (
            3 * working + growth * self.arena.horizon + self.concurrent * simulator.bytes_per_run()
        )
        worthwhile = max(math.ceil(runs / 8), 2**14 // (parameters * self.concurrent))
        return max(
            min(worthwhile, max(_CACHE_BYTES // working, 8), _MOST_BYTES // peak, _MOST_RUNS), 1
        )

    def _fill(self, tally: Tally, seeds: Array) -> None:
        arena, agent, n = self.arena, copy.deepcopy(self.agent), self.concurrent
        agent.start(Streams.seeded(seeds, Purpose.AGENT))
        rng, simulator = agent.rng.repeat(n), copy.copy(arena.env.simulator)
        simulator.switch_instances(arena.instance_seeds(seeds).repeat(n))
        simulator.seed((seeds[:, None] + (np.arange(n) << 32)).ravel())
        simulator.start_episode()
        problem, no_context = agent.problem, np.ones((len(rng), 1), np.float32)
        for t in range(len(tally.sums)):
            context = simulator.context if problem.contextual else no_context
            step = simulator.step(agent.choose(context, rng))
            if problem is not simulator.problem:
                problem.check_outcome(step.choices, step.outcome)
            agent.observe(context, step.choices, step.outcome, rng)
            tally.record(t, step)
            for name, measure in arena.measures.items():
                tally.measure(name, t, measure(Moment(t + 1, step, tally.totals, agent)), len(rng))
            if simulator.terminated or simulator.truncated:
                simulator.start_episode()


def player_for(arena: Arena, entry: Any, seeds: Array) -> Player:
    """The batched player, if it gives the same results as building an agent for each run."""
    factory, n = entry if isinstance(entry, Concurrent) else (entry, 1)
    checks.whole("the number of concurrent agents", n, 1, 10**5)
    factory = baselines.as_factory(factory)
    first = plain.build(factory, arena.env_for(int(seeds[0])), int(seeds[0]))
    if not hasattr(first, "predict") or not (hasattr(first, "update") or hasattr(first, "learn")):
        raise checks.refusal("an agent", "an object with predict(), and update() or learn()", first)
    if n > 1 and arena.env.simulator.drifts:
        raise ValueError("concurrent agents need one θ, and this env's would drift apart")
    if _can_batch(arena, first):
        others = (plain.build(factory, arena.env_for(seed), seed) for seed in seeds[1:3].tolist())
        if all(_are_alike(first, other) for other in others) and (
            is_own(type(first)) or _plays_alike(arena, factory, first, seeds[:3])
        ):
            return BatchPlayer(arena, first, n)
    if n > 1 or arena.measures:
        raise ValueError(
            "Concurrent and measures need an untrained agent with the built-in predict and update"
        )
    return Player(arena, factory, first)


def _can_batch(arena: Arena, agent: Any) -> bool:
    """The agent must be as new, and its problem must take the simulator's arrays as they are."""
    if not plain.is_batchable(agent) or (
        agent.env is not None and agent.env.unwrapped is not agent.env
    ):
        return False
    agent.set_env(arena.env)  # checks the spaces
    ours, theirs = agent.problem, arena.env.problem
    if (ours.itemised, ours.has_states) != (theirs.itemised, theirs.has_states):
        return False
    new = copy.copy(agent)
    new.start(Streams.seeded([agent.seed], Purpose.AGENT))
    containers = (name for name, value in vars(new).items() if isinstance(value, _CONTAINERS))
    if any(
        getattr(new, name) is vars(agent).get(name)
        for name in set(containers) - set(new.setting_names())
    ):
        return False  # state that `start` does not make anew would be shared by all the runs
    untouched = all(map(np.array_equal, get_state(agent).values(), get_state(new).values()))
    return untouched and ours.actions.matches(theirs.actions)


def _are_alike(first: Agent, other: Any) -> bool:
    """A factory might set an agent up differently for each instance or seed."""
    if not plain.is_batchable(other):
        return False
    shared = first.problem is other.problem
    return describe(first, skip_problem=shared) == describe(other, skip_problem=shared)


def _plays_alike(arena: Arena, factory: Any, agent: Agent, seeds: Array) -> bool:
    """A user's rule might mix the runs of a batch in some other way."""
    looped, batched = Player(arena, factory, agent), BatchPlayer(arena, agent, 1)
    steps = min(arena.horizon, 100)
    return np.allclose(looped.play(seeds, steps).totals, batched.play(seeds, steps).totals)
