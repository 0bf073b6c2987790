"""What every agent shares: Stable-Baselines3's interface around a posterior and a rule."""

from __future__ import annotations

import inspect
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np

from agents.interface import arms, binding, learning
from agents.interface.drivers import Driver, driver_for
from agents.interface.feedback import FeedbackReader
from agents.interface.monitoring import Monitoring
from agents.interface.observations import Observer, read_masks
from agents.interface.probabilities import probabilities
from agents.posteriors import methods
from agents.posteriors.base import Method
from agents.posteriors.view import PosteriorView
from agents.saving import archive
from ts_gym import checks
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams
from ts_gym.problems import Problem

_MOST_NUMBERS_AT_ONCE = 2**22


class Agent:
    """A posterior over θ, and a rule, `choose`, that turns it into actions.

    `problem` defaults to the env's own. `posterior` is a method's name or its settings object; the
    default is exact where that is possible. `verbose` and `tensorboard_log` are as in SB3.
    """

    state_names: ClassVar[tuple[str, ...]] = ("belief", "n_updates")  # what `save` keeps

    def __init__(
        self,
        env: Any = None,
        *,
        problem: Problem | None = None,
        posterior: str | Method | None = None,
        seed: int | None = None,
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            known = ", ".join([*self.setting_names(), "problem", "posterior", "seed"])
            raise ValueError(f"{type(self).__name__} has no setting {name!r}; it has: {known}")
        if problem is not None and not isinstance(problem, Problem):
            raise checks.refusal("problem", "an object from ts_gym.problems", problem)
        driver = None if env is None else driver_for(env)
        self.attach(self.default_problem(driver) if problem is None else problem, driver)
        self.method = self.choose_method(posterior)
        self.monitoring = Monitoring(verbose, tensorboard_log)
        self.num_timesteps = 0
        self.seed = seed
        self.start(Streams.seeded([checks.seed("seed", seed)], Purpose.AGENT))

    # What a rule defines. These work on batches, with a row for each entry of `rng.runs`.

    def choose(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        """The choices (rows, width), among the `allowed` arms if there is a mask."""
        raise NotImplementedError

    def exploit(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        """The repeatable greedy choices. They draw nothing from `rng`."""
        return self.problem.best(self.belief.estimate(rng.runs), context, None, allowed)

    def observe(self, context: Array, choices: Array, outcome: Array, rng: Streams) -> None:
        self.belief.update(self.problem.evidence(context, choices, outcome), rng)
        self.n_updates += len(choices) // len(rng.state)

    def start(self, rng: Streams) -> None:
        """Go back to the prior, as a separate agent for each stream of `rng`."""
        self.rng = rng
        self.belief = self.method.start(self.problem.model, rng)
        self.n_updates = 0

    def exact_probabilities(self, context: Array, allowed: Array) -> Array | None:
        """The chance of each arm for one context, if the rule can work it out."""
        return None

    def default_problem(self, driver: Driver | None) -> Problem:
        return binding.problem_of(driver)

    def choose_method(self, posterior: Any) -> Method:
        return methods.resolve(posterior, self.problem)

    @classmethod
    def setting_names(cls) -> list[str]:
        """The rule's own keyword arguments, each of which it keeps as an attribute."""
        rules = [rule for rule in cls.__mro__ if issubclass(rule, Agent) and rule is not Agent]
        signatures = [inspect.signature(rule.__init__).parameters for rule in rules]
        found = (p for parameters in signatures for p in list(parameters.values())[1:])
        common = inspect.signature(Agent.__init__).parameters
        named = (p.name for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        return [name for name in dict.fromkeys(named) if name not in common]

    # What users call.

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """An action for one observation, or an independent one for each of a batch."""
        context, single = self.observer.read(observation)
        rng = self.rng if single else self.rng.repeat(len(context))
        allowed = None if action_masks is None else read_masks(action_masks, self.problem, len(rng))
        choices = (self.exploit if deterministic else self.choose)(context, rng, allowed)
        return self.actions.to_action(choices) if single else self.actions.to_actions(choices), None

    def update(
        self,
        obs: Any,
        action: Any,
        reward: Any,
        info: Any = None,
        *,
        next_obs: Any = None,
        terminated: Any = None,
        truncated: Any = None,
    ) -> None:
        """Learn from one step or a batch, however late. Bad input raises and changes nothing."""
        feedback = self._feedback.read(obs, action, reward, info, next_obs, terminated)
        if feedback is not None and len(feedback[0]) == 1:
            self.observe(feedback[0], feedback[1], feedback[2], self.rng)
        elif feedback is not None:
            self.observe_batch(*feedback)

    def observe_batch(self, context: Array, choices: Array, outcome: Array) -> None:
        """A step of many units can expand into a matrix, so those go in a piece at a time."""
        width, piece = choices.shape[1], len(choices)
        if width > 1:
            piece = max(
                _MOST_NUMBERS_AT_ONCE // (width * int(np.prod(self.problem.model.shape))), 1
            )
        for start in range(0, len(choices), piece):
            parts = [part[start : start + piece] for part in (context, choices, outcome)]
            self.observe(parts[0], parts[1], parts[2], self.rng.repeat(len(parts[0])))

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        log_interval: int | None = 1,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Act in the env and learn from it, carrying on from where the agent was."""
        if isinstance(total_timesteps, float) and total_timesteps % 1 == 0:
            total_timesteps = int(total_timesteps)  # SB3's users write 1e4
        checks.whole("total_timesteps", total_timesteps, 0, 10**15)
        if self.driver is None:
            raise ValueError("learn() needs an env: pass one to the agent, or call set_env()")
        binding.check_one_instance(self.driver)
        if reset_num_timesteps:
            self.num_timesteps = 0
        settings = callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        with self.monitoring.watching(self, total_timesteps, *settings) as after_step:
            learning.interact(self, self.driver, total_timesteps, after_step)
        return self

    def fit(self, log: Any, **columns: Any) -> Self:
        """Learn from a `Log` of past decisions, or from a table and the `Log` arguments for it."""
        from agents.logs import Log

        if columns and isinstance(log, Log):
            raise ValueError(f"a Log already names its columns: leave out {', '.join(columns)}")
        log = log if isinstance(log, Log) else Log(log, **columns)
        self.observe_batch(*log.feedback(self.problem))
        return self

    @property
    def posterior(self) -> PosteriorView:
        """The belief about θ, with `mean()`, `std()`, `quantile(q)` and `sample(n)`."""
        return PosteriorView(self.belief)

    def action_probabilities(self, observation: Any = None, action_masks: Any = None) -> Array:
        """The chance that `predict` picks each arm: (n_arms,), or (rows, n_arms) for a batch."""
        context, single = self.observer.read(observation)
        chances = probabilities(self, context, action_masks)
        return chances[0] if single else chances

    def add_arm(self, label: Any = None, **prior: Any) -> Any:
        """Add an arm at the prior, and return its action. The agent lets go of its env."""
        return arms.add(self, label, prior)

    def remove_arm(self, arm: Any) -> None:
        """Remove an arm. Later arms that have no labels move down by one."""
        arms.remove(self, arm)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .zip of arrays and JSON. The suffix is added if it is missing."""
        archive.save(self, path)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        env: Any = None,
        *,
        problem: Problem | None = None,
        posterior: Method | None = None,
    ) -> Self:
        """Read a saved agent. A problem or posterior class of your own must be passed in again."""
        return archive.load(cls, path, env, problem, posterior)

    # The env, and what SB3's callbacks ask for.

    def attach(self, problem: Problem, driver: Driver | None) -> None:
        actions, observer = binding.actions_for(problem, driver), Observer(problem, driver)
        if driver is not None:
            binding.check_wrappers(problem, driver)
        self.problem, self.driver, self.actions, self.observer = problem, driver, actions, observer
        self._feedback = FeedbackReader(observer, actions)
        self.episode: learning.Episode | None = None
        self._vec_env: Any = None

    def set_env(self, env: Any) -> None:
        self.attach(self.problem, driver_for(env))

    @property
    def env(self) -> Any:
        return self.driver and self.driver.env

    def get_env(self) -> Any:
        """The env as an SB3 `VecEnv`."""
        if self._vec_env is None and self.driver is not None:
            self._vec_env = self.driver.vec_env()
        return self._vec_env

    def get_vec_normalize_env(self) -> Any:
        return self.driver and self.driver.normaliser

    @property
    def logger(self) -> Any:
        return self.monitoring.logger

    def set_logger(self, logger: Any) -> None:
        self.monitoring.set_logger(logger)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_vec_env": None}
