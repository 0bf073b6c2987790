"""One interface to the three kinds of env: Gymnasium's single and vector ones, and SB3's VecEnv."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from ts_gym import vector_info
from ts_gym.compiled import Array
from ts_gym.extras import require
from ts_gym.hosting import Status


class Unnormalised(np.ndarray):
    """An observation taken from beneath `VecNormalize`, which must not be undone a second time."""


class Transition(NamedTuple):
    observation: Any  # to act on next
    reward: Any
    terminated: Any
    truncated: Any
    info: Any
    reached: Any  # differs from `observation` where the env has reset itself


class Driver:
    """Drives a single env. Subclasses drive the vector ones, in batches."""

    n_envs = 1
    batched = False
    has_dummy_steps = False  # next-step autoreset spends a step on each reset
    normaliser: Any = None

    def __init__(self, env: Any) -> None:
        self.env = env
        self.action_space, self.observation_space = env.action_space, env.observation_space

    def layers(self) -> Iterator[Any]:
        """The env's wrappers, from the outside in, and then the env."""
        layer = self.env
        while layer is not None:
            yield layer
            layer = vars(layer).get("env", vars(layer).get("venv"))

    def has(self, method: str) -> bool:
        return bool(self.env.has_wrapper_attr(method))

    def call(self, method: str) -> list[Any]:
        """The result of a method of each sub-env."""
        return [self.env.get_wrapper_attr(method)()]

    def statuses(self) -> list[Status]:
        """Empty for an env that is not one of ours."""
        return self.call("bandit_status") if self.has("bandit_status") else []

    def reset(self, seed: int | None) -> Any:
        return self.env.reset(seed=seed)[0]

    def step(self, action: Any) -> Transition:
        result = self.env.step(action)
        return Transition(*result, result[0])

    def infos(self, info: Any) -> list[dict[str, Any]]:
        return [info]

    def vec_env(self) -> Any:
        sb3 = require("stable_baselines3", "sb3").common
        return sb3.vec_env.DummyVecEnv([lambda: sb3.monitor.Monitor(self.env)])


class GymVectorDriver(Driver):
    batched = True

    def __init__(self, env: Any) -> None:
        self.env, self.n_envs = env, env.num_envs
        self.action_space = env.single_action_space
        self.observation_space = env.single_observation_space
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.has_dummy_steps = mode is AutoresetMode.NEXT_STEP
        if mode is AutoresetMode.DISABLED:
            raise ValueError("env must reset itself: use next-step or same-step autoreset")

    def _owner(self, method: str) -> Any:
        return next((layer for layer in self.layers() if hasattr(type(layer), method)), None)

    def has(self, method: str) -> bool:
        if self._owner(method) is not None:
            return True
        base = self.env.unwrapped
        return hasattr(base, "call") and all(base.call("has_wrapper_attr", method))

    def call(self, method: str) -> list[Any]:
        if (owner := self._owner(method)) is not None:
            return [getattr(owner, method)()]
        return list(self.env.unwrapped.call(method))

    def step(self, action: Any) -> Transition:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reached = observation
        if "final_obs" in info:
            reached, ended = observation.copy(), info["_final_obs"]
            reached[ended] = np.stack(info["final_obs"][ended])
        return Transition(observation, reward, terminated, truncated, info, reached)

    def infos(self, info: Any) -> list[dict[str, Any]]:
        return vector_info.split(info, self.n_envs)

    def vec_env(self) -> Any:
        from ts_gym.sb3 import SB3VecEnv

        return SB3VecEnv(self.env)


class SB3Driver(Driver):
    batched = True

    def __init__(self, env: Any) -> None:
        from stable_baselines3.common.vec_env import unwrap_vec_normalize

        super().__init__(env)
        self.n_envs, self.normaliser = env.num_envs, unwrap_vec_normalize(env)

    def has(self, method: str) -> bool:
        return bool(self.env.has_attr(method))

    def call(self, method: str) -> list[Any]:
        return list(self.env.env_method(method))

    def statuses(self) -> list[Status]:
        native = getattr(self.env.unwrapped, "vector_env", None)
        return super().statuses() if native is None else GymVectorDriver(native).statuses()

    def reset(self, seed: int | None) -> Any:
        if seed is not None:
            self.env.seed(seed)
        return self._raw(self.env.reset())

    def step(self, action: Any) -> Transition:
        observation, reward, done, infos = self.env.step(action)
        observation, truncated = self._raw(observation), np.zeros(self.n_envs, bool)
        reached = observation.copy()
        for row in np.flatnonzero(done):
            truncated[row] = infos[row].get("TimeLimit.truncated", False)
            reached[row] = infos[row]["terminal_observation"]
        if self.normaliser is not None:
            reward = self.normaliser.get_original_reward()
        return Transition(observation, reward, done & ~truncated, truncated, infos, reached)

    def _raw(self, observation: Array) -> Array:
        if self.normaliser is None:
            return observation
        return self.normaliser.get_original_obs().view(Unnormalised)

    def infos(self, info: Any) -> list[dict[str, Any]]:
        return list(info)

    def vec_env(self) -> Any:
        return self.env


def driver_for(env: Any) -> Driver:
    if isinstance(env, str):
        env = gym.make(env)
    if isinstance(env, gym.Env):
        return Driver(env)
    if isinstance(env, VectorEnv):
        return GymVectorDriver(env)
    sb3 = sys.modules.get("stable_baselines3.common.vec_env")  # loaded, if `env` is one of its
    if sb3 is not None and isinstance(env, sb3.VecEnv):
        return SB3Driver(env)
    raise ValueError(
        "env must be an env id, a Gymnasium env or vector env, or an SB3 VecEnv, "
        f"got {type(env).__name__}; a problem goes in problem="
    )
