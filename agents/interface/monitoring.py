"""Callbacks, logging and the progress bar of `learn`, by Stable-Baselines3's conventions."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.interface.connection import Episode
from agents.interface.drivers import Driver, Transition
from agents.interface.learning import AfterStep
from ts_gym import checks
from ts_gym.extras import require

if TYPE_CHECKING:
    from agents.agent import Agent


class Monitoring:
    """SB3 is imported only once a logger or one of its callbacks is used."""

    def __init__(self, verbose: int, tensorboard_log: str | None) -> None:
        self.verbose, self.tensorboard_log = verbose, tensorboard_log
        self._logger: Any = None
        self._is_users_logger = False
        self._episodes = _EpisodeLog()

    @property
    def logger(self) -> Any:
        if self._logger is None:
            self._logger = require("stable_baselines3.common.logger", "sb3").Logger(None, [])
        return self._logger

    def set_logger(self, logger: Any) -> None:
        self._logger, self._is_users_logger = logger, True

    def __reduce__(self) -> tuple[Any, ...]:
        return Monitoring, (self.verbose, self.tensorboard_log)  # a logger holds open files

    @contextmanager
    def watching(
        self,
        agent: Agent,
        connection: Any,
        steps: int,
        callback: Any,
        log_interval: int | None,
        tb_log_name: str | None,
        reset_num_timesteps: bool,
        progress_bar: bool,
    ) -> Iterator[AfterStep | None]:
        """Yields what `learn` must call after each step, if anything."""
        listed = callback if isinstance(callback, list | tuple) else [callback]
        callbacks = [one for one in listed if one is not None]
        for one in callbacks:
            if isinstance(one, type) or not (hasattr(one, "on_step") or callable(one)):
                raise checks.refusal("callback", "an SB3 callback, a function, or a list", one)
        if log_interval is not None:
            checks.whole("log_interval", log_interval, 1, 10**15)
        if (self.verbose or self.tensorboard_log) and not self._is_users_logger:
            self._logger = require("stable_baselines3.common.utils", "sb3").configure_logger(
                self.verbose,
                None if self.tensorboard_log is None else str(self.tensorboard_log),
                tb_log_name or type(agent).__name__,
                reset_num_timesteps,
            )
        hooks: list[AfterStep] = []
        with ExitStack() as stack:
            if self._logger is not None and log_interval is not None:
                if reset_num_timesteps:
                    self._episodes.forget_finished()
                hooks.append(
                    stack.enter_context(self._episodes.logging(agent, connection, log_interval))
                )
            if progress_bar:
                hooks.append(stack.enter_context(_progress_bar(agent, steps)))
            hooks += [
                stack.enter_context(_calling(one, agent, connection.driver, steps))
                for one in callbacks
            ]

            def after_step(action: Any, result: Transition) -> bool:
                return all([hook(action, result) for hook in hooks])  # noqa: C419 (all must run)

            yield after_step if hooks else None


@contextmanager
def _calling(callback: Any, agent: Agent, driver: Driver, steps: int) -> Iterator[AfterStep]:
    """An SB3 callback, or a function of (locals, globals) that returns False to stop."""
    is_sb3 = hasattr(callback, "on_step")
    variables: dict[str, Any] = {"self": agent, "total_timesteps": agent.num_timesteps + steps}

    def after_step(action: Any, result: Transition) -> bool:
        variables.update(
            actions=np.asarray(action if driver.batched else [action]),
            new_obs=np.asarray(result.observation if driver.batched else [result.observation]),
            rewards=np.atleast_1d(result.reward),
            dones=np.atleast_1d(result.terminated | result.truncated),
            infos=driver.infos(result.info),
        )
        if not is_sb3:
            answer = callback(variables, globals())
            return answer is None or bool(answer)
        callback.update_locals(variables)
        return bool(callback.on_step())

    if is_sb3:
        callback.init_callback(agent)
        callback.on_training_start(variables, globals())
        callback.on_rollout_start()
    yield after_step
    if is_sb3:
        callback.on_rollout_end()
        callback.on_training_end()


@contextmanager
def _progress_bar(agent: Agent, steps: int) -> Iterator[AfterStep]:
    from rich.progress import Progress

    with Progress() as progress:
        task, first = progress.add_task("learning", total=steps), agent.num_timesteps

        def after_step(action: Any, result: Transition) -> bool:
            progress.update(task, completed=agent.num_timesteps - first)
            return True

        yield after_step


class _EpisodeLog:
    """The mean return and length of the last 100 episodes, under SB3's keys."""

    def __init__(self) -> None:
        self.finished: deque[tuple[float, int]] = deque(maxlen=100)
        self.count = 0
        self.left_off: Episode | None = None  # where the last step that was logged led

    def forget_finished(self) -> None:
        self.finished.clear()
        self.count = 0

    def _pick_up(self, connection: Any) -> None:
        """A return of NaN marks an episode whose start was not logged, and which is left out."""
        driver, episode = connection.driver, connection.current_episode()
        if episode is not None and connection.episode is self.left_off:
            return
        ended = np.atleast_1d(episode.ended) if episode else np.zeros(driver.n_envs, bool)
        self.returns = np.where(ended | (episode is None), 0.0, np.nan)
        self.lengths = np.zeros(driver.n_envs, int)
        self.is_dummy = ended & driver.has_dummy_steps

    @contextmanager
    def logging(self, agent: Agent, connection: Any, interval: int) -> Iterator[AfterStep]:
        driver, began, first = connection.driver, time.perf_counter(), agent.num_timesteps
        self._pick_up(connection)
        last_written = first

        def write() -> None:
            nonlocal last_written
            logger, elapsed = agent.logger, max(time.perf_counter() - began, 1e-9)
            if self.finished:
                mean_return, mean_length = np.mean(self.finished, axis=0)
                logger.record("rollout/ep_rew_mean", mean_return)
                logger.record("rollout/ep_len_mean", mean_length)
            logger.record("time/episodes", self.count, exclude="tensorboard")
            logger.record("time/fps", int((agent.num_timesteps - first) / elapsed))
            logger.record("time/total_timesteps", agent.num_timesteps, exclude="tensorboard")
            logger.dump(last_written := agent.num_timesteps)

        def after_step(action: Any, result: Transition) -> bool:
            ended, before = np.atleast_1d(result.terminated | result.truncated), self.count
            self.returns += result.reward
            self.lengths += ~self.is_dummy
            self.is_dummy = ended & driver.has_dummy_steps
            for row in ended.nonzero()[0]:
                if not np.isnan(self.returns[row]):
                    self.finished.append((self.returns[row], self.lengths[row]))
                self.returns[row] = self.lengths[row] = 0
                self.count += 1
            if self.count // interval > before // interval:
                write()
            return True

        yield after_step
        self.left_off = connection.episode
        if last_written != agent.num_timesteps:
            write()
