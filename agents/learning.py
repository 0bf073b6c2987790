"""The loop behind `learn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from agents import binding, feedback
from agents.drivers import Driver, Transition

if TYPE_CHECKING:
    from agents.agent import Agent

# Takes the action and its result, and returns whether to go on.
AfterStep = Callable[[Any, Transition], bool]


class Episode(NamedTuple):
    """Where `learn` left off."""

    observation: Any
    ended: Any  # whether each sub-env's last step ended an episode
    position: list[list[int]]  # of our envs; any other use of the env since then changes it


def interact(agent: Agent, driver: Driver, steps: int, after_step: AfterStep | None) -> None:
    statuses = driver.statuses()
    resamples = any(status.resample_on_reset for status in statuses)
    compares_contexts = bool(statuses) and agent.problem.contextual
    has_masks = driver.has("action_masks")
    observation, ended, restarted = _resume(agent, driver)
    masks = None
    agent.episode = None  # if a step fails, the next call begins a new episode

    for _ in range(0, steps, driver.n_envs):
        if not driver.batched and ended:
            observation = driver.reset(None)
        if resamples and (restarted or np.any(ended)):
            agent.start(agent.rng)
        if has_masks:
            masks = np.reshape(driver.call("action_masks"), (driver.n_envs, -1))
        action, _ = agent.predict(observation, None, ended | restarted, False, masks)
        result = driver.step(action)
        following, reward, terminated, truncated, info, reached = result
        if driver.has_dummy_steps and ended.any():
            info = info | {"episode_start": ended}
        if compares_contexts:
            _check_same_context(observation, info, driver)
        agent.update(
            observation, action, reward, info,
            next_obs=reached, terminated=terminated, truncated=truncated,
        )  # fmt: skip
        observation, ended, restarted = following, terminated | truncated, False
        agent.num_timesteps += driver.n_envs
        if after_step is not None and not after_step(action, result):
            break
    if not restarted:
        agent.episode = Episode(observation, ended, _position(driver))


def _position(driver: Driver) -> list[list[int]]:
    return [status.position for status in driver.statuses()]


def _resume(agent: Agent, driver: Driver) -> tuple[Any, Any, bool]:
    """The observation to act on, the `ended` flags, and whether the env had to be reset."""
    episode = agent.episode
    if episode is not None and episode.position == _position(driver):
        return episode.observation, episode.ended, False
    seed = None
    if episode is None and agent.seed is not None:
        # As in SB3, the agent's seed seeds the env; but it must not replay noise already seen.
        later = np.random.SeedSequence([agent.seed, agent.n_updates]).generate_state(1)[0]
        seed = int(later if agent.n_updates else agent.seed)
    return driver.reset(seed), np.zeros(driver.n_envs, bool) if driver.batched else False, True


def _check_same_context(observation: Any, info: Any, driver: Driver) -> None:
    if driver.batched:
        raw, real = feedback.merged(info, driver.n_envs)
        if not real.any():
            return
        observation, context = observation[real], np.asarray(raw["context"])[real]
    else:
        context = info["context"]
    if np.asarray(observation, np.float32).tobytes() != np.asarray(context, np.float32).tobytes():
        raise binding.changed_observations()
