"""From what callers pass to `update` to checked (context, choices, outcome) arrays.

Where `info` has the raw context, action and outcome, they are used in place of the observation,
action and reward, which a wrapper may have changed.
"""

import math
from typing import Any

import numpy as np

from agents.interface.drivers import Unnormalised
from agents.interface.observations import Observer
from ts_gym import checks
from ts_gym.actions import outcomes
from ts_gym.actions.base import ActionSet
from ts_gym.numerics.compiled import Array

_RAW_KEYS = ("context", "action", "outcome", "observed")
Feedback = tuple[Array, Array, Array]


class FeedbackReader:
    def __init__(self, observer: Observer, actions: ActionSet) -> None:
        self.observer, self.problem, self.actions = observer, observer.problem, actions

    def read(
        self, obs: Any, action: Any, reward: Any, info: Any, next_obs: Any, terminated: Any
    ) -> Feedback | None:
        """None if there was only the dummy step with which a vector env resets."""
        if type(reward) is not float and np.ndim(reward) > 0:
            return self._batch(obs, action, reward, info, next_obs, terminated)
        try:
            finite = math.isfinite(reward)
        except TypeError:
            finite = False
        if not finite:
            raise checks.refusal("reward", "a finite number", reward)
        if info is None or not self._is_raw(info):
            context = self._contexts(obs, 1)
            outcome = self._outcome_from(np.array([reward], float), next_obs, terminated)
            return self._checked(context, self.actions.to_choice(action), outcome)
        problem = self.problem
        choices = problem.actions.to_choice(info.get("action", action))
        outcome = self._outcome(choices, info, 1)
        problem.check_outcome(choices, outcome)
        return self._raw_contexts(info, obs, 1), choices, outcome

    def _batch(
        self, obs: Any, actions: Any, reward: Any, info: Any, next_obs: Any, terminated: Any
    ) -> Feedback | None:
        rewards = _checked_rewards(reward)
        rows = len(rewards)
        raw, real = merged(info, rows)
        if not real.any():
            return None
        keep = slice(None) if real.all() else real
        if not self._is_raw(raw):
            context, choices = self._contexts(obs, rows), self.actions.to_choices(actions, rows)
            outcome = self._outcome_from(rewards, next_obs, terminated)
            return self._checked(context[keep], choices[keep], outcome[keep])
        if "action" not in raw:
            raw["action"] = actions
        if not real.all():
            raw = {key: np.asarray(value)[real] for key, value in raw.items()}
            rows = int(real.sum())
        choices = self.problem.actions.to_choices(raw["action"], rows)
        context = self._raw_contexts(raw, obs, rows)
        return self._checked(context, choices, self._outcome(choices, raw, rows))

    def _is_raw(self, info: Any) -> bool:
        """Another library's env may have an "outcome" that means something else."""
        if not isinstance(info, dict):
            raise checks.refusal("info", "the dict that step() returned", info)
        return "outcome" in info and ("context" in info or self.problem.itemised)

    def _contexts(self, obs: Any, rows: int) -> Array:
        if self.observer.normaliser is not None and not isinstance(obs, Unnormalised):
            raise ValueError(
                "under VecNormalize, update() needs the raw values in info; or use learn()"
            )
        if not self.problem.contextual:
            return self.observer.constant(rows)
        return _as_many(self.observer.read(obs)[0], rows, "obs")

    def _raw_contexts(self, raw: Any, obs: Any, rows: int) -> Array:
        if not self.problem.contextual:
            return self.observer.constant(rows)
        if "context" not in raw:
            return self._contexts(obs, rows)
        return self.observer.raw_contexts(raw["context"], rows)

    def _outcome_from(self, rewards: Array, next_obs: Any, terminated: Any) -> Array:
        if self.observer.states is not None and next_obs is not None:
            next_obs = _as_many(
                self.observer.contexts(next_obs, "next_obs")[0], len(rewards), "next_obs"
            )
        return self.problem.outcome_from(rewards, next_obs, terminated)

    def _outcome(self, choices: Array, raw: Any, rows: int) -> Array:
        problem = self.problem
        if not problem.itemised:
            return _shaped(raw, "outcome", rows, problem.outcome_size, float)
        size = problem.actions.n_units
        full, observed = (
            _shaped(raw, "outcome", rows, size, float),
            _shaped(raw, "observed", rows, size, bool),
        )
        return outcomes.collect(choices, full, observed)

    def _checked(self, context: Array, choices: Array, outcome: Array) -> Feedback:
        self.problem.check_outcome(choices, outcome)
        return context, choices, outcome


def _checked_rewards(reward: Any) -> Array:
    try:
        rewards = np.asarray(reward, float).reshape(len(reward))
    except (TypeError, ValueError):
        raise checks.refusal("reward", "a number, or one for each row", reward) from None
    if not (finite := np.isfinite(rewards)).all():
        row = finite.argmin()
        raise checks.refusal(f"reward in row {row}", "a finite number", rewards[row])
    return rewards


def _as_many(contexts: Array, rows: int, name: str) -> Array:
    if len(contexts) != rows:
        raise ValueError(f"{name} has {len(contexts)} rows, but there are {rows} rewards")
    return contexts


def _shaped(raw: Any, key: str, rows: int, size: int, dtype: type) -> Array:
    try:
        return np.asarray(raw[key], dtype, order="C").reshape(rows, size)
    except (KeyError, TypeError, ValueError):
        allowed = f"an array of {size} for each step"
        raise checks.refusal(f"info[{key!r}]", allowed, raw.get(key)) from None


def merged(info: Any, rows: int) -> tuple[dict[str, Any], Array]:
    """The raw entries of a batch's `info`, and the mask of the rows that are real steps."""
    if info is None:
        return {}, np.ones(rows, bool)
    if isinstance(info, dict):
        return _merged_from_vector_env(info, rows)
    if len(info) != rows or not all(isinstance(own, dict) for own in info):
        raise checks.refusal("info", f"a vector env's dict, or a list of {rows} dicts", info)
    real = np.array(["outcome" in own or not own.get("episode_start") for own in info])
    steps = [
        own if is_real else info[real.argmax()] for own, is_real in zip(info, real, strict=True)
    ]
    shared = [key for key in _RAW_KEYS if all(key in own for own in steps)]
    return {key: [own[key] for own in steps] for key in shared}, real


def _merged_from_vector_env(info: dict[str, Any], rows: int) -> tuple[dict[str, Any], Array]:
    raw = {key: info[key] for key in _RAW_KEYS if key in info}
    if "final_info" not in info:  # next-step autoreset, or no episode has ended
        return raw, ~np.asarray(info.get("episode_start", np.zeros(rows)), bool)
    for key in _RAW_KEYS:
        if key in info["final_info"]:
            last, ended = info["final_info"][key], info["_final_info"]
            raw[key] = np.array(raw.get(key, last))
            raw[key][ended] = last[ended]
    return raw, np.ones(rows, bool)
