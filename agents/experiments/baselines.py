"""Stable-Baselines3's algorithms as entries in a comparison, with presets that suit bandits."""

from functools import partial
from typing import Any

from gymnasium import spaces

from ts_gym.extras import require
from ts_gym.immutable import check_keywords, named_parameters
from ts_gym.problems.markov import MarkovProblem
from ts_gym.wrappers import DiscreteActions

# An action never affects later rewards, so nothing is discounted in; and a few thousand steps are
# all that there is, so updates come early and often.
PRESETS: dict[str, dict[str, Any]] = {
    "PPO": {"gamma": 0.0, "n_steps": 32, "batch_size": 32, "n_epochs": 4, "learning_rate": 3e-3},
    "A2C": {"gamma": 0.0, "n_steps": 16, "normalize_advantage": True, "learning_rate": 2e-3},
    "DQN": {
        "gamma": 0.0,
        "learning_starts": 32,
        "learning_rate": 2e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.01,
    },
    "SAC": {
        "gamma": 0.0,
        "learning_starts": 64,
        "learning_rate": 3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "train_freq": 4,
        "ent_coef": 0.02,
        "policy_kwargs": {"net_arch": [64, 64]},
    },
}


def baseline(algorithm: str, env: Any, seed: int | None = None, **settings: Any) -> Any:
    """An SB3 model for `env`, with the preset for `algorithm` under any `settings` of your own."""
    cls = getattr(require("stable_baselines3", "sb3"), algorithm)
    check_keywords(named_parameters(cls), settings, algorithm)
    problem = env.unwrapped.problem
    if algorithm == "SAC" and not isinstance(env.action_space, spaces.Box):
        raise ValueError(
            f"SAC needs Box actions, unlike {type(problem).__name__}'s: use PPO, A2C or DQN"
        )
    if algorithm == "DQN" and not isinstance(env.action_space, spaces.Discrete):
        env = DiscreteActions(env)
    preset = PRESETS[algorithm] | ({"gamma": 0.99} if isinstance(problem, MarkovProblem) else {})
    return cls(env=env, seed=seed, **{"policy": "MlpPolicy", "device": "cpu", **preset, **settings})


def as_factory(entry: Any) -> Any:
    """An SB3 class stands for its preset, and a name such as "ts" for what it means in the CLI."""
    if isinstance(entry, str):
        from agents.experiments.specs import parse_agent

        return parse_agent(entry)[1]
    cls, settings = (entry.func, entry.keywords) if isinstance(entry, partial) else (entry, {})
    if not isinstance(cls, type) or "policy" not in named_parameters(cls):
        return entry
    if isinstance(entry, partial) and entry.args:  # the policy
        return entry
    if cls.__name__ in PRESETS and cls.__module__.startswith("stable_baselines3."):
        return partial(baseline, cls.__name__, **settings)
    return partial(
        cls,
        settings.get("policy", "MlpPolicy"),
        **{k: v for k, v in settings.items() if k != "policy"},
    )
