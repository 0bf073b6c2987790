"""The problems of *A Tutorial on Thompson Sampling* as Gymnasium envs. Importing registers them."""

from ts_gym import problems, wrappers
from ts_gym.envs.single import BanditEnv
from ts_gym.envs.vector import BanditVectorEnv
from ts_gym.registry import env_ids, register, register_built_in

__version__ = "0.1.0"
__all__ = ["BanditEnv", "BanditVectorEnv", "env_ids", "problems", "register", "wrappers"]

register_built_in()
