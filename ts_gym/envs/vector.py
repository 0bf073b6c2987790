"""Any problem as a native Gymnasium vector env: one simulator steps all the sub-envs at once."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ts_gym import checks
from ts_gym.actions.outcomes import spread
from ts_gym.envs.hosting import METADATA, Host, step_before_reset
from ts_gym.numerics.compiled import Array
from ts_gym.problems import Problem

MAX_ENVS = 10**6
_MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]


class BanditVectorEnv(Host, VectorEnv[Any, Any, Any]):
    """Gives the same results as a `SyncVectorEnv` of `BanditEnv`s, whose arguments it takes.

    `instance_seed` may also be a list, with a seed for each sub-env.
    """

    def __init__(
        self,
        problem: Problem | type[Problem] | str,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = -1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        instance_seed: Any = 0,
        resample_on_reset: bool = False,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = checks.whole("num_envs", num_envs, 1, MAX_ENVS)
        super().__init__(
            num_envs, problem, instance_seed, resample_on_reset, render_mode, arguments
        )
        self.max_episode_steps = -1
        if max_episode_steps not in (None, -1):
            self.max_episode_steps = checks.whole("max_episode_steps", max_episode_steps, 1, 2**62)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        mode = AutoresetMode(checks.one_of("autoreset_mode", mode, [m.value for m in _MODES]))
        self.metadata = METADATA | {"autoreset_mode": mode}
        self.single_action_space = self.problem.action_space
        self.single_observation_space = self.problem.observation_space
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    @property
    def theta(self) -> Array:
        """The true parameters of each sub-env, for inspection. No agent reads them."""
        return self.simulator.theta.copy()

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observations = self._start_episode(seed, options)
        return observations, self._with_masks({"episode_start": self._flags(True)})

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if not self._seeded:
            raise step_before_reset()
        if not self._running:  # the dummy step of next-step autoreset
            observations, info = self.reset()
            rewards = np.zeros(self.num_envs)
            return observations, rewards, self._flags(False), self._flags(False), info

        problem, simulator = self.problem, self.simulator
        step = self.last_step = simulator.step(problem.actions.to_choices(actions, self.num_envs))
        if self.allowed_actions is not None:
            step = self.last_step = self._against_allowed(step)
        observations = problem.observation(simulator.context)
        info = {
            "context": step.context.copy(),
            "action": problem.actions.to_actions(step.choices.copy()),
            "regret": np.maximum(step.optimal - step.expected, 0),
            "expected_reward": step.expected.copy(),
            "optimal_reward": step.optimal.copy(),
            "outcome": step.outcome.copy(),
        }
        if problem.itemised:
            info["outcome"], info["observed"] = spread(
                step.choices, step.outcome, problem.actions.n_units
            )
        if self._instance_tags:
            info["instance"] = np.array(self._instance_tags)
        info = self._with_masks(info)
        self._elapsed += 1
        terminated = simulator.terminated
        truncated = simulator.truncated or self._elapsed == self.max_episode_steps
        self._running = not (terminated or truncated)
        if not self._running and self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            final = {"final_obs": np.fromiter(observations, object), "final_info": info}
            observations, info = self.reset()
            info |= self._with_masks(final)
        rewards = problem.reward(step.choices, step.outcome).copy()
        return observations, rewards, self._flags(terminated), self._flags(truncated), info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(self._picture(row) for row in range(self.num_envs))

    def _flags(self, value: bool) -> Array:
        flags = np.empty(self.num_envs, bool)
        flags.fill(value)
        return flags

    def _with_masks(self, info: dict[str, Any]) -> dict[str, Any]:
        """Gymnasium pairs each key with a mask of the sub-envs that have it."""
        return info | {f"_{key}": self._flags(True) for key in info}
