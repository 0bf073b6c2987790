"""What is kept of a chunk of runs: sums for each step, and one total for each run."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ts_gym.actions import Arms
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.problems import Problem
from ts_gym.simulator import Step

_MOST_COUNTS = 10**6  # with more arms × steps than this, plays are counted in bins of steps


@dataclass
class Tally:
    totals: Array  # (runs,): the cumulative regret so far
    sums: Array  # (steps, 4): of the regret, its square, the cumulative regret and its square
    plays: Array  # (bins, arms), with no columns unless the actions are arms
    seconds: float = 0.0
    measures: dict[str, Array] = field(default_factory=dict)  # (steps, 2, k): sums and squares

    @classmethod
    def empty(cls, problem: Problem, runs: int, horizon: int) -> Tally:
        arms = problem.actions.n_units if isinstance(problem.actions, Arms) else 0
        bins = min(horizon, max(_MOST_COUNTS // arms, 1)) if arms else 1
        return cls(np.zeros(runs), np.zeros((horizon, 4)), np.zeros((bins, arms)))

    def record(self, t: int, step: Step) -> None:
        """A run with several rows, one for each concurrent agent, counts their mean."""
        _record(t, step.optimal, step.expected, step.choices, self.totals, self.sums, self.plays)

    def measure(self, name: str, t: int, values: Array, rows: int) -> None:
        values, runs = np.asarray(values, float), len(self.totals)
        if values.ndim == 0 or len(values) not in (runs, rows):
            raise ValueError(
                f"measure {name!r} must give a row for each of the chunk's {runs} runs, "
                f"got shape {values.shape}"
            )
        values = values.reshape(runs, len(values) // runs, -1).mean(axis=1)
        if name not in self.measures:
            self.measures[name] = np.zeros((len(self.sums), 2, values.shape[1]))
        self.measures[name][t] = values.sum(axis=0), (values**2).sum(axis=0)

    def add(self, chunk: Tally, first_run: int) -> None:
        self.totals[first_run : first_run + len(chunk.totals)] = chunk.totals
        self.sums += chunk.sums
        self.plays += chunk.plays
        self.seconds += chunk.seconds
        for name, sums in chunk.measures.items():
            self.measures[name] = self.measures.get(name, 0) + sums

    def arrays(self, prefix: str = "") -> dict[str, Array]:
        own = {
            "totals": self.totals,
            "sums": self.sums,
            "plays": self.plays,
            "seconds": self.seconds,
        }
        own |= {f"measure.{name}": sums for name, sums in self.measures.items()}
        return {prefix + name: np.asarray(value) for name, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str = "") -> Tally:
        own = {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }
        measures = {name[8:]: sums for name, sums in own.items() if name.startswith("measure.")}
        return cls(own["totals"], own["sums"], own["plays"], float(own["seconds"]), measures)


@kernel
def _record(
    t: int,
    optimal: Array,
    expected: Array,
    choices: Array,
    totals: Array,
    sums: Array,
    plays: Array,
) -> None:
    agents = len(expected) // len(totals)
    regrets = squares = cumulative = cumulative_squares = 0.0
    for run in range(len(totals)):
        regret = 0.0
        for row in range(run * agents, (run + 1) * agents):
            regret += max(optimal[row] - expected[row], 0.0) / agents
        totals[run] += regret
        regrets, squares = regrets + regret, squares + regret * regret
        cumulative, cumulative_squares = (
            cumulative + totals[run],
            cumulative_squares + totals[run] ** 2,
        )
    sums[t, 0], sums[t, 1], sums[t, 2], sums[t, 3] = (
        regrets,
        squares,
        cumulative,
        cumulative_squares,
    )
    counts = plays[t * len(plays) // len(sums)]
    for row in range(len(choices) if len(counts) else 0):
        counts[choices[row, 0]] += 1
