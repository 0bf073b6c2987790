"""Estimates of policies' rewards, and what they can and cannot tell apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents.intervals import half_width

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Report:
    """`summary` has the mean reward per decision, with a 95% interval. `differences` has a row for
    each pair of policies, with intervals wide enough that all of them hold at once."""

    summary: pd.DataFrame
    differences: pd.DataFrame
    notes: tuple[str, ...]

    def verdicts(self) -> list[str]:
        lines = []
        for (first, second), row in self.differences.iterrows():
            if row["separated"]:
                better, worse = (first, second) if row["difference"] > 0 else (second, first)
                lines.append(
                    f"{better} earns more than {worse}, by {abs(row['difference']):.3g} a decision."
                )
            else:
                interval = f"{row['low']:.3g} to {row['high']:.3g}"
                lines.append(
                    f"The data cannot separate {first} from {second}: the difference is {interval}."
                )
        return lines

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(), *self.notes, *self.verdicts()])


def interval(
    estimate: float, error: float, degrees: float, bounds: tuple[float, float]
) -> dict[str, Any]:
    reach = half_width(error, degrees)
    low, high = (
        min(max(end, bounds[0]), bounds[1]) for end in (estimate - reach, estimate + reach)
    )
    return {"reward": estimate, "reward_se": error, "low": low, "high": high}


def difference_table(
    pairs: dict[tuple[str, str], tuple[float, float]], degrees: float
) -> pd.DataFrame:
    """From the difference and its standard error, for each pair."""
    import pandas as pd

    rows = []
    for names, (difference, error) in pairs.items():
        reach = half_width(error, degrees, len(pairs))
        rows.append(
            [
                *names,
                difference,
                error,
                difference - reach,
                difference + reach,
                abs(difference) > reach,
            ]
        )
    columns = ["policy", "versus", "difference", "difference_se", "low", "high", "separated"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2])


def reward_bounds(log: Any) -> tuple[float, float]:
    return (0.0, 1.0) if log.problem.is_binary else (-float("inf"), float("inf"))
