"""Estimates of policies' rewards, and what they can and cannot tell apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from agents.agent import Agent
from agents.logs.log import Log
from ts_gym.numerics.intervals import half_width

FEW_ROWS = 30  # under this many, an interval from the normal approximation is not to be trusted
_FALSE_ALARMS = 1e-4


@dataclass(frozen=True, eq=False)
class Report:
    """`summary` has the mean reward per decision, with a 95% interval.

    `differences` has a row for each pair of policies, with intervals that all hold at once.
    """

    summary: pd.DataFrame
    differences: pd.DataFrame
    notes: tuple[str, ...]

    def verdicts(self) -> list[str]:
        """A sentence for each pair of policies."""
        lines = []
        for row in self.differences.itertuples():
            first, second = row.Index
            if row.separated:
                better, worse = (first, second) if row.difference > 0 else (second, first)
                gain = abs(row.difference)
                lines.append(f"{better} earns more than {worse}, by {gain:.3g} a decision.")
            else:
                lines.append(
                    f"The data cannot separate {first} from {second}: "
                    f"the difference is {row.low:.3g} to {row.high:.3g}."
                )
        return lines

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(), *self.notes, *self.verdicts()])


def interval(log: Log, estimate: float, error: float, degrees: float) -> dict[str, float]:
    """The columns of a summary's row."""
    reach = half_width(error, degrees)
    ends = np.array([estimate - reach, estimate + reach])
    low, high = ends.clip(0, 1) if log.problem.is_binary else ends
    return {"reward": estimate, "reward_se": error, "low": low, "high": high}


def unseen_error(log: Log, rows: float) -> float:
    """How far one more extreme reward would move a mean of so many rows.

    It is part of every standard error, so that a policy that met no rare reward is not certain.
    """
    return (1.0 if log.problem.is_binary else float(np.ptp(log.rewards))) / rows


def difference_table(
    pairs: dict[tuple[str, str], tuple[float, float]], degrees: float
) -> pd.DataFrame:
    """From the difference and its standard error, for each pair."""
    rows = [(*names, difference, error) for names, (difference, error) in pairs.items()]
    table = pd.DataFrame(rows, columns=["policy", "versus", "difference", "difference_se"])
    reach = half_width(table.difference_se.astype(float), degrees, max(len(pairs), 1))
    table["low"], table["high"] = table.difference - reach, table.difference + reach
    table["separated"] = table.difference.abs() > reach
    return table.set_index(["policy", "versus"])


def warnings(log: Log, policies: Mapping[str, Any]) -> list[str]:
    """What could make the estimates wrong, beyond their intervals."""
    trained = [name for name, p in policies.items() if isinstance(p, Agent) and p.n_updates]
    return _propensity_warnings(log) + [
        f"{name} has already learned: if that was from these rows, its estimate is too high."
        for name in trained
    ]


def _propensity_warnings(log: Log) -> list[str]:
    """A warning if the propensities contradict how often the actions were taken.

    If each action was possible in every row, its 1 / propensity adds up to the number of rows on
    average. Bernstein's inequality bounds how far from that chance can take it.
    """
    weights, n_arms = 1 / log.propensities, len(log.arms)
    totals, largest = np.bincount(log.codes, weights), np.zeros(n_arms)
    np.maximum.at(largest, log.codes, weights)
    slack = largest * np.log(2 * n_arms / _FALSE_ALARMS)
    excess = abs(totals - len(log)) / (np.sqrt(2 * len(log) * slack) + 2 * slack / 3)
    worst = int(excess.argmax())
    if excess[worst] <= 1:
        return []
    return [
        f"Distrust these estimates: action {log.arms[worst]!r} was taken "
        f"{totals[worst] / len(log):.2g} times as often as its propensities imply. Either they "
        "are wrong, or some actions were not possible in every row."
    ]
