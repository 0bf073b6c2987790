"""`check_agent`: does an agent keep the contract that `compare` and RL tooling rely on?"""

import copy
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from agents.agent import Agent
from agents.plain import accepts, build, play


def check_agent(
    factory: Callable[..., Any],
    env_id: str = "BernoulliBandit-v0",
    steps: int = 20,
    **env_kwargs: Any,
) -> None:
    """Raise an AssertionError that says what is wrong with the agents that `factory` builds.

    `factory(env, seed=...)` is usually a class. Every agent needs `predict` and `update`; the
    optional parts of the contract are checked if they are there.
    """

    def fresh() -> tuple[Any, Any]:
        env = gym.make(env_id, **env_kwargs)
        return build(factory, env, seed=0), env

    agent, env = fresh()
    for method in "predict", "update":
        _require(callable(getattr(agent, method, None)), f"an agent needs a {method}() method")
    observation, _ = env.reset(seed=0)
    result = agent.predict(observation)
    _require(isinstance(result, tuple) and len(result) == 2, "predict must return (action, state)")
    _require(env.action_space.contains(result[0]), f"{result[0]!r} is not in {env.action_space}")

    agent, env = fresh()
    actions = _actions(agent, env, steps)
    for action in actions:
        _require(env.action_space.contains(action), f"{action!r} is not in {env.action_space}")
    repeated = _actions(*fresh(), steps)
    _require(np.array_equal(actions, repeated), "the same seed must give the same actions")
    if accepts(agent.predict, "deterministic"):
        greedy = [agent.predict(observation, deterministic=True)[0] for _ in range(10)]
        _require(np.array_equal(greedy, greedy[:1] * 10), "deterministic=True must be repeatable")
    if isinstance(agent, Agent):
        _check_full_contract(agent, fresh()[1], observation, steps)


def _check_full_contract(agent: Agent, env: Any, observation: Any, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(path := Path(folder) / "agent")
        loaded = type(agent).load(path, env, problem=agent.problem, posterior=agent.method)
    twins = {"deepcopy": copy.deepcopy(agent), "save and load": loaded}
    if "<locals>" not in type(agent).__qualname__:
        twins["pickle"] = pickle.loads(pickle.dumps(agent))
    twins["a refused update"] = refused = copy.deepcopy(agent)
    try:
        refused.update(observation, env.action_space.sample(), float("nan"))
    except ValueError:
        pass
    else:
        raise AssertionError("update must refuse a reward of NaN")
    expected = _actions(agent, env, steps)
    for name, twin in twins.items():
        _require(np.array_equal(_actions(twin, env, steps), expected), f"{name} changed the agent")

    before = agent.posterior.sample(2, seed=0)
    estimate = agent.predict(observation, deterministic=True)[0]
    batch, _ = agent.predict(np.stack([observation] * 3))
    _require(len(batch) == 3, "a batch of observations must give a batch of actions")
    _require(all(map(env.action_space.contains, batch)), f"{batch!r} are not all valid actions")
    after = agent.predict(observation, deterministic=True)[0]
    _require(np.array_equal(estimate, after), "predict must not change the posterior")
    _require(np.isfinite(before).all(), "the posterior's draws must be finite")
    _require(agent.learn(3) is agent and agent.num_timesteps == 3, "learn must count its steps")


def _actions(agent: Any, env: Any, steps: int) -> list[Any]:
    return list(play(agent, env, steps, seed=1))


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)
