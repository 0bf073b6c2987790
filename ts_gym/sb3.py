"""A Gymnasium vector env as a Stable-Baselines3 `VecEnv`. Importing this needs the `sb3` extra."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from ts_gym import vector_info
from ts_gym.compiled import Array
from ts_gym.extras import require
from ts_gym.vector import BanditVectorEnv

require("stable_baselines3", "sb3")
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402


class SB3VecEnv(VecEnv):
    """Adapts the result of `gym.make_vec`, in either autoreset mode.

    SB3 has no dummy steps, so under next-step autoreset the adapter resets finished sub-envs itself.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self.vector_env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Array:
        seeds: Any = None if self._seeds[0] is None else list(self._seeds)
        options = self._options[0] or None
        if options and all("instance_seed" in own for own in self._options):
            instances = [own["instance_seed"] for own in self._options]
            options = options | {"instance_seed": instances} if len(set(instances)) > 1 else options
        observations, info = self.vector_env.reset(seed=seeds, options=options)
        self.reset_infos = vector_info.split(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        infos, dones = vector_info.split(info, self.num_envs), terminated | truncated
        for own, cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            own["TimeLimit.truncated"] = cut_short
        if dones.any() and self.vector_env.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            for row in np.flatnonzero(dones):
                infos[row]["terminal_observation"] = observations[row].copy()
            options = None if dones.all() else {"reset_mask": dones}
            observations, _ = self.vector_env.reset(options=options)
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Any:
        return self.vector_env.render()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        env: Any = self.vector_env.unwrapped
        if isinstance(env, BanditVectorEnv):
            return [getattr(env, attr_name) for _ in self._get_indices(indices)]
        values = env.get_attr(attr_name)
        return [values[row] for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(list(self._get_indices(indices))) < self.num_envs:
            raise ValueError("the sub-envs of a native vector env share their attributes")
        setattr(self.vector_env.unwrapped, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        env: Any = self.vector_env.unwrapped
        if isinstance(env, BanditVectorEnv):
            results = [getattr(env, method_name)(*args, **kwargs)] * self.num_envs
        else:
            results = env.call(method_name, *args, **kwargs)
        return [results[row] for row in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
