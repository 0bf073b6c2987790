"""Stable-Baselines3's algorithms as entries in a comparison, with presets that suit bandits."""

import copy
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from agents.interface.drivers import driver_for
from ts_gym import checks
from ts_gym.extras import require
from ts_gym.immutable import check_keywords, named_parameters
from ts_gym.wrappers import DiscreteActions

# A few thousand steps are all that there is, so updates come early and often.
PRESETS: dict[str, dict[str, Any]] = {
    "PPO": {
        "n_steps": 32,
        "batch_size": 32,
        "n_epochs": 4,
        "learning_rate": 3e-3,
        "ent_coef": 0.03,
    },
    "A2C": {"n_steps": 16, "normalize_advantage": True, "learning_rate": 2e-3},
    "DQN": {
        "learning_starts": 32,
        "learning_rate": 5e-4,
        "batch_size": 64,
        "buffer_size": 100_000,
        "exploration_final_eps": 0.01,
    },
    "SAC": {
        "learning_starts": 64,
        "learning_rate": 1e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "train_freq": 4,
        "ent_coef": 0.02,
        "policy_kwargs": {"net_arch": [64, 64]},
    },
}
# Paths and lists have no context, so hidden layers would only slow the scores' learning down.
_PPO_FOR_SCORES = {
    "n_steps": 16,
    "batch_size": 16,
    "learning_rate": 2e-2,
    "ent_coef": 0.0,
    "policy_kwargs": {"net_arch": []},
}


def baseline(algorithm: str, env: Any, seed: int | None = None, **settings: Any) -> Any:
    """An SB3 model for `env`, with the preset for `algorithm` under any `settings` of your own."""
    checks.one_of("algorithm", algorithm, PRESETS)
    cls = getattr(require("stable_baselines3", "sb3"), algorithm)
    check_keywords(named_parameters(cls), settings, algorithm)
    driver = driver_for(env)
    has_scores = isinstance(driver.action_space, spaces.Box)
    if algorithm == "SAC" and not has_scores:
        raise ValueError(f"SAC needs Box actions, not {driver.action_space}: use PPO, A2C or DQN")
    env = driver.vec_env() if driver.batched else driver.env
    if algorithm == "DQN" and not isinstance(driver.action_space, spaces.Discrete):
        if not isinstance(env, gym.Env):
            raise ValueError("DQN needs Discrete actions: wrap each sub-env in DiscreteActions")
        env = DiscreteActions(env)

    # In a bandit an action never affects later rewards, so none of them is counted.
    has_states = isinstance(driver.observation_space, spaces.Discrete)
    preset = {"policy": "MlpPolicy", "device": "cpu", "gamma": 0.99 if has_states else 0.0}
    preset |= PRESETS[algorithm] | (_PPO_FOR_SCORES if algorithm == "PPO" and has_scores else {})
    return cls(env=env, seed=seed, **copy.deepcopy(preset | settings))  # SB3 edits policy_kwargs


def with_policy(entry: Any) -> Any:
    """An SB3 class stands for its preset, or else its first policy. Other entries are unchanged."""
    entry_has_no_policy = isinstance(entry, partial) and not entry.args
    cls, settings = (entry.func, entry.keywords) if entry_has_no_policy else (entry, {})
    if not (isinstance(cls, type) and hasattr(cls, "policy_aliases")):
        return entry
    if cls.__name__ in PRESETS and cls.__module__.startswith("stable_baselines3."):
        return partial(baseline, cls.__name__, **settings)
    others = {name: value for name, value in settings.items() if name != "policy"}
    return partial(cls, settings.get("policy", next(iter(cls.policy_aliases))), **others)
