"""Working with any object that has `predict` and `update`, whichever optional arguments it takes."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from agents.agent import Agent
from ts_gym import checks
from ts_gym.immutable import named_parameters
from ts_gym.streams import Purpose, Streams

_FOR_EVALUATION_ONLY = ("regret", "expected_reward", "optimal_reward")


def accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = named_parameters(function)
    return name in parameters or "**" in parameters


def build(factory: Any, env: Any, seed: int, **arguments: Any) -> Any:
    """A new agent from a class or function of (env, seed=...), or as a copy of a given agent."""
    if hasattr(factory, "predict") and not isinstance(factory, type):
        agent = copy.deepcopy(factory)
        if env is not None and hasattr(agent, "set_env"):
            agent.set_env(env)
    elif callable(factory):
        agent = factory(env, **arguments, **({"seed": seed} if accepts(factory, "seed") else {}))
    else:
        raise checks.refusal("an agent", "a class, a function of (env, seed), or an agent", factory)
    if isinstance(agent, Agent) and agent.seed != seed:
        agent.seed, rng = seed, Streams.seeded([seed], Purpose.AGENT)
        if agent.n_updates:
            agent.rng = rng
        else:
            agent.start(rng)
    return agent


def is_batchable(agent: Any) -> bool:
    """Whether one batched copy of the agent behaves as many separate ones would."""
    if not isinstance(agent, Agent) or agent.n_updates:
        return False
    return all(
        getattr(agent, name).__module__.startswith("agents.") for name in ("predict", "update")
    )


def play(agent: Any, env: Any, steps: int, seed: int) -> Iterator[Any]:
    """Drive the Gymnasium loop, and yield each action. The agent never sees its regret."""
    observation, _ = env.reset(seed=seed)
    is_first, tell_start = True, accepts(agent.predict, "episode_start")
    extras = [
        name for name in ("next_obs", "terminated", "truncated") if accepts(agent.update, name)
    ]
    takes_info = len(named_parameters(agent.update)) > 3 or accepts(agent.update, "info")
    for _ in range(steps):
        result = agent.predict(observation, **({"episode_start": is_first} if tell_start else {}))
        if not isinstance(result, tuple) or len(result) != 2:
            raise checks.refusal(
                "the result of predict", "a pair (action, state), as in SB3", result
            )
        following, reward, terminated, truncated, info = env.step(result[0])
        for key in _FOR_EVALUATION_ONLY:
            info.pop(key, None)
        known = {"next_obs": following, "terminated": terminated, "truncated": truncated}
        step = (observation, result[0], reward, info)[: 3 + takes_info]
        agent.update(*step, **{name: known[name] for name in extras})
        is_first = terminated or truncated
        observation = env.reset()[0] if is_first else following
        yield result[0]
