"""A rule: a belief about θ, and a way to turn it into actions."""

from typing import Any, ClassVar

from agents.posteriors import methods
from agents.posteriors.base import Method
from agents.posteriors.scores import ScoreBeliefs, Scores
from ts_gym import contracts
from ts_gym.actions.base import are_choices
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Streams
from ts_gym.problems import Problem
from ts_gym.problems.contracts import CONTRACTS


def _are_choices(rule: "Rule", choices: Any, context: Array, rng: Streams, *rest: Any) -> Array:
    return are_choices(rule.problem.actions, choices, len(rng), *rest[:1])


def _are_chances(rule: "Rule", chances: Any, *_: Any) -> Array | None:
    if chances is not None:
        chances = contracts.finite(chances, (rule.problem.actions.n_units,), "each arm's chance")
        sound = (chances >= 0) & (abs(chances.sum() - 1) < 1e-6)
        contracts.require(sound, chances, "chances that sum to 1")
    return chances


class Rule(contracts.Checked):
    """A subclass defines `choose`.

    Every method works on a batch, whose row i belongs to the run `rng.runs[i]`. So one rule can
    play many separate runs at once.
    """

    problem: Problem
    method: Method
    state_names: ClassVar[tuple[str, ...]] = ("belief", "n_updates")  # what `save` keeps
    chain_names: ClassVar[tuple[str, ...]] = ()  # those of them that `observe` never touches

    _contracts: ClassVar = {
        "choose": _are_choices,
        "exploit": _are_choices,
        "observe": lambda *_: None,
        "exact_probabilities": _are_chances,
    }

    def start(self, rng: Streams) -> None:
        """Go back to the prior, as a separate agent for each stream of `rng`."""
        self.rng = rng
        self.belief = self.method.start(self.problem.model, rng)
        self.n_updates = 0
        self._scores: Scores | None = None
        self._is_overridden = contracts.is_users(self, "observe")

    def choose(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        """The choices (rows, width), among the `allowed` arms if there is a mask."""
        raise NotImplementedError(f"{type(self).__name__} must define choose()")

    def observe(self, context: Array, choices: Array, outcome: Array, rng: Streams) -> None:
        """Learn from a step in each row."""
        evidence = self.problem.evidence(context, choices, outcome)
        if self._is_overridden:  # then the step may have been changed on its way here
            try:
                evidence = CONTRACTS["evidence"](self.problem, evidence, context, rng.runs)
            except contracts.Breach as breach:
                raise breach.by(f"{type(self).__name__}.observe must pass on") from None
        self.belief.update(evidence, rng)
        self.n_updates += len(choices) // len(rng.state)

    def exploit(self, context: Array, rng: Streams, allowed: Array | None = None) -> Array:
        """The repeatable greedy choices. They draw nothing from `rng`."""
        return self.problem.best(self.belief.estimate(rng.runs), context, None, allowed)

    # What a rule may use, or define.

    def score_beliefs(self, context: Array, rng: Streams) -> ScoreBeliefs | None:
        """The belief about each unit's score, where that has a closed form."""
        if self._scores is None:
            self._scores = Scores(self.problem)
        return self._scores.beliefs(self.belief, context, rng.runs)

    def exact_probabilities(self, context: Array, allowed: Array) -> Array | None:
        """The chance of each arm for one context, if the rule can work it out."""
        return None

    def end_episodes(self, ended: Any) -> None:
        """Told which rows are at the end of an episode, or at the start of a new one."""

    def choose_method(self, posterior: Any) -> Method:
        """The method that the argument `posterior` means. This is the place to refuse a problem."""
        return methods.resolve(posterior, self.problem)


def require_bandit(rule: Rule) -> None:
    """For a rule that weighs single steps."""
    if rule.problem.has_states:
        raise ValueError(
            f"{type(rule).__name__} is for bandits, and {type(rule.problem).__name__} has states: "
            "the valid agents are PSRL, ThompsonSampling, Greedy, EpsilonGreedy and Random"
        )
