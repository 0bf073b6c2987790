"""The loop behind `learn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from agents.interface import binding, feedback
from agents.interface.drivers import Driver, Transition
from ts_gym.numerics.compiled import Array
from ts_gym.problems.markov import MarkovProblem

if TYPE_CHECKING:
    from agents.agent import Agent

# Takes the action and its result, and returns whether to go on.
AfterStep = Callable[[Any, Transition], bool]


class Episode(NamedTuple):
    """Where `learn` left off."""

    observation: Any
    ended: Any  # whether each sub-env's last step ended an episode
    position: list[list[int]] | None  # the env's at that moment; None while `learn` still runs


def current_episode(agent: Agent) -> Episode | None:
    """The episode that `learn` can carry on with: none, if the env has been used since."""
    if agent.episode is None or agent.driver is None:
        return None
    position = agent.driver.position()
    if agent.episode.position not in (None, position):
        return None
    return agent.episode._replace(position=position)


def interact(agent: Agent, driver: Driver, steps: int, after_step: AfterStep | None) -> None:
    """Act and learn for `steps` steps, which the sub-envs add up to."""
    if not steps:
        return
    statuses = driver.statuses()
    resamples = any(status.resample_on_reset for status in statuses)
    compares_contexts = bool(statuses) and agent.problem.contextual
    has_states = isinstance(agent.problem, MarkovProblem)
    has_masks = driver.has("action_masks")
    single, has_dummy_steps, n_envs = not driver.batched, driver.has_dummy_steps, driver.n_envs
    observation, ended, starting = _resume(agent, driver)

    try:
        for _ in range(0, steps, n_envs):
            if single and ended:
                observation = driver.reset(None)
            if resamples and np.any(starting):
                agent.start(agent.rng)
            masks = _masks(driver, ended) if has_masks else None
            action = agent.predict(observation, None, starting, False, masks)[0]
            result = following, reward, terminated, truncated, info = driver.step(action)
            if has_dummy_steps and ended.any():
                info = info | {"episode_start": ended}  # which makes update() skip those rows
            if compares_contexts:
                _check_same_context(observation, info, driver)
            if has_states:
                reached = driver.reached(following, info)
                ending = {"next_obs": reached, "terminated": terminated, "truncated": truncated}
                agent.update(observation, action, reward, info, **ending)
            else:
                agent.update(observation, action, reward, info)
            observation = following
            starting = ended = terminated | truncated
            agent.num_timesteps += n_envs
            if after_step is not None:
                agent.episode = Episode(observation, ended, None)  # a callback may save the agent
                if not after_step(action, Transition(*result)):
                    break
    finally:
        agent.episode = None  # if a step failed, the next call begins a new episode
    agent.episode = Episode(observation, ended, driver.position())


def _resume(agent: Agent, driver: Driver) -> tuple[Any, Any, Any]:
    """The observation to act on, and whether each sub-env has just ended and is now starting."""
    if (episode := current_episode(agent)) is not None:
        return episode.observation, episode.ended, episode.ended
    observation = driver.reset(_seed_for_env(agent, driver))
    return observation, np.zeros(driver.n_envs, bool) if driver.batched else False, True


def _seed_for_env(agent: Agent, driver: Driver) -> int | None:
    """As in SB3, the agent's seed seeds the env. But a trained agent must not meet old noise."""
    if agent.seed is None or agent.episode is not None:
        return None
    if not agent.n_updates:
        return int(agent.seed)
    if any(any(status.position) for status in driver.statuses()):
        return None  # the env is under way, and a seed would restart its drift
    return int(np.random.SeedSequence([agent.seed, agent.n_updates]).generate_state(1)[0])


def _masks(driver: Driver, ended: Any) -> Array:
    masks = np.reshape(driver.call("action_masks"), (driver.n_envs, -1))
    if driver.has_dummy_steps:  # the action is ignored there, and a final state may allow none
        masks[ended] = True
    return masks


def _check_same_context(observation: Any, info: Any, driver: Driver) -> None:
    """Our envs report the raw context. The agent must have acted on that very one."""
    if isinstance(info, dict) and "episode_start" not in info:  # no sub-env has been reset
        context = info["context"]
    else:
        raw, real = feedback.merged(info, driver.n_envs)
        if not real.any():
            return
        observation, context = observation[real], np.asarray(raw["context"])[real]
    if np.asarray(observation, np.float32).tobytes() != np.asarray(context, np.float32).tobytes():
        raise ValueError(
            f"{binding.changed_observations('a wrapper')}. Or a callback has used this env: "
            "give it one of its own"
        )
