"""The tutorial's figures, as data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.experiments.arena import Moment
from agents.experiments.entries import Concurrent
from agents.experiments.panels import ByAction, ByArm, Panel, Shares, Totals
from ts_gym.numerics.compiled import Array


@dataclass(frozen=True)
class Study:
    """`runs` is the tutorial's number and `quick_runs` the default. Agents are named as in the CLI.

    Each of the `cases` is the env's arguments and the number of steps.
    """

    title: str
    env: str
    agents: dict[str, Any]
    cases: list[tuple[dict[str, Any], int]]
    runs: int
    quick_runs: int
    panels: tuple[Panel, ...] = (Panel(),)
    measures: Mapping[str, Callable[[Moment], Array]] = field(default_factory=dict)


def _time_over_optimal(moment: Moment) -> Array:
    return 1 - moment.cumulative_regret / (moment.t * moment.step.optimal)


def _posterior_mean(moment: Moment) -> Array:
    return moment.agent.belief.estimate(moment.agent.rng.runs)


def _epsilons(*rates: float) -> dict[str, str]:
    return {f"ε = {rate}": f"egreedy:epsilon={rate}" for rate in rates}


def _annealed(*constants: int) -> dict[str, str]:
    return {f"annealed ε = {k}/({k}+t)": f"egreedy:anneal={k}" for k in constants}


def _posteriors(*names: str) -> dict[str, str]:
    return {f"{name} TS": f"ts:posterior={name.lower()}" for name in names}


def _bounds(*optimisms: float) -> dict[str, str]:
    return {f"UCB, c = {c}": f"ucb:optimism={c}" for c in optimisms}


_TS, _GREEDY = {"TS": "ts"}, {"greedy": "greedy"}
_THREE_ARMS = [({"probs": [0.9, 0.8, 0.7]}, 1000)]
_TRAVEL = Panel(), Panel("time_over_optimal", "cumulative travel time ÷ optimal")
_TRAVEL_MEASURES = {"time_over_optimal": _time_over_optimal}

# fmt: off
STUDIES = {
    "3.1": Study(
        "Arms of 0.9, 0.8 and 0.7: which is played", "BernoulliBandit-v0", _TS | _GREEDY,
        _THREE_ARMS, 10_000, 4000,
        tuple(Shares(y_label="share of runs", title=name, only=name) for name in ("greedy", "TS")),
    ),
    "3.2a": Study(
        "Arms of 0.9, 0.8 and 0.7", "BernoulliBandit-v0", _TS | _GREEDY, _THREE_ARMS, 10_000, 4000,
    ),
    "3.2b": Study(
        "Three arms from the prior", "BernoulliBandit-v0", _TS | _GREEDY,
        [({}, 1000)], 10_000, 4000,
    ),
    "4.1": Study(
        "The binomial bridge", "BinomialBridge-v0", _TS | _GREEDY | _epsilons(0.01, 0.05, 0.1),
        [({}, 500)], 10_000, 2000, _TRAVEL, _TRAVEL_MEASURES,
    ),
    "4.3": Study(
        "The correlated bridge", "CorrelatedBridge-v0",
        _TS | {"TS that assumes independence": "ts:problem=BinomialBridge"},
        [({}, 500)], 10_000, 500, _TRAVEL, _TRAVEL_MEASURES,
    ),
    "5.1": Study(
        "The bridge with binary feedback", "BinaryBridge-v0",
        _posteriors("Langevin", "Laplace", "bootstrap") | _GREEDY, [({}, 1000)], 1000, 48,
    ),
    "5.2a": Study(
        "Approximations on three arms", "BernoulliBandit-v0",
        _posteriors("exact", "Laplace", "Langevin", "bootstrap"), [({}, 1000)], 10_000, 2000,
        (Panel(log_y=True),),
    ),
    "5.2b": Study(
        "Approximations on the correlated bridge", "CorrelatedBridge-v0",
        _posteriors("exact", "Gibbs", "Langevin", "bootstrap"), [({}, 500)], 1000, 100,
        (Panel(log_y=True),),
    ),
    "6.2": Study(
        "An informed prior and a uniform one", "BernoulliBandit-v0",
        {"true prior": "ts", "uniform prior": "ts:problem.prior=(1,1)"},
        [({"prior": (1, [50, 100, 200])}, 1000)], 10_000, 4000,
        (
            Panel(),
            ByArm("mean", "posterior mean", "true prior", "true prior", log_y=True),
            ByArm("mean", "posterior mean", "uniform prior", "uniform prior", log_y=True),
        ),
        {"mean": _posterior_mean},
    ),
    "6.3": Study(
        "Drifting arms", "DriftingBandit-v0",
        {"TS that knows the drift": "ts", "TS that assumes none": "ts:problem=BernoulliBandit"},
        [({}, 1000)], 10_000, 4000,
    ),
    "6.4": Study(
        "Concurrent agents that share a posterior", "BinomialBridge-v0",
        {f"{n} at once": Concurrent("ts", n) for n in (1, 10, 20, 50, 100)}, [({}, 100)], 1000, 200,
        (
            Panel(y_label="regret per action"),
            ByAction(y_label="regret per action", x_label="actions taken"),
        ),
    ),
    "7.1": Study(
        "Article recommendation", "ArticleRecommendation-v0",
        _posteriors("Laplace", "Langevin") | _GREEDY | _epsilons(0.01, 0.05),
        [({}, 5000)], 2000, 250, (Panel(log_y=True),),
    ),
    "7.2": Study(
        "Product assortment", "ProductAssortment-v0",
        _TS | _GREEDY | _epsilons(0.07) | _annealed(9), [({}, 500)], 20_000, 4000,
        (Panel(log_y=True),),
    ),
    "7.3": Study(
        "A cascade of 100 from 1,000 items", "CascadingBandit-v0", _TS | _bounds(1, 0.05),
        [({"n_items": 1000, "n_slots": 100}, 20_000)], 1000, 24, (Panel(log_y=True),),
    ),
    "7.4": Study(
        "A cascade of 10 from 50 items", "CascadingBandit-v0", _TS | _bounds(1, 0.1),
        [({}, 5000)], 1000, 400,
    ),
    "7.5": Study(
        "The neural bandit", "NeuralBandit-v0",
        _epsilons(0.01, 0.05, 0.1, 0.2, 0.3) | _annealed(10, 20, 30, 40, 50)
        | {f"ensemble of {n}": f"ts:posterior.size={n}" for n in (3, 10, 30, 100, 300)},
        [({}, 500)], 100, 24,
        (
            Panel(title="fixed ε", only="ε"),
            Panel(title="annealed ε", only="annealed"),
            Panel(title="ensemble sampling", only="ensemble"),
        ),
    ),
    "chain": Study(
        "Deep exploration on a chain", "DeepChain-v0",
        {"a draw for each episode": "psrl", "a draw for each step": "psrl:redraw=step"},
        # Ten times the episodes that drawing at each step needs on average.
        [({"length": n}, 10 * n * 2 ** (n - 1)) for n in range(2, 11)], 1000, 200,
        (Totals("length", "episodes lost while learning", x_label="length N", log_y=True),),
    ),
}
# fmt: on
