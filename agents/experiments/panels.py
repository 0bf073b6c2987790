"""The kinds of plot in a study. Each turns the study's results into named curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from agents.experiments.plots import Curve, curves_of
from agents.experiments.result import Result


@dataclass(frozen=True)
class Panel:
    """A column of `Result.curves` against the step, for agents whose names begin with `only`."""

    column: str = "regret"
    y_label: str = "regret per step"
    title: str = ""
    only: str = ""
    x_label: str = "step"
    log_y: bool = False

    def curves(self, results: Sequence[Result], smooth: bool) -> dict[str, Curve]:
        """With `smooth`, the regret per step is averaged in bins."""
        is_binned = smooth and self.column == "regret"
        table = results[0].binned_regret() if is_binned else results[0].curves()
        found = curves_of(table, self.column)
        return {name: curve for name, curve in found.items() if name.startswith(self.only)}


class Shares(Panel):
    """How often the agent `only` plays each arm."""

    def curves(self, results: Sequence[Result], smooth: bool) -> dict[str, Curve]:
        shares, runs = results[0].action_shares().loc[self.only], results[0].runs
        errors = np.sqrt(shares * (1 - shares) / max(runs - 1, 1))
        steps = shares.index.to_numpy()
        return {
            f"arm {arm}": (steps, shares[arm].to_numpy(), errors[arm].to_numpy()) for arm in shares
        }


class ByArm(Panel):
    """A measure with a value for each arm, for the agent `only`."""

    def curves(self, results: Sequence[Result], smooth: bool) -> dict[str, Curve]:
        table, arms = results[0].curves(), results[0].action_shares().columns
        return {f"arm {arm}": curves_of(table, f"{self.column}_{arm}")[self.only] for arm in arms}


class ByAction(Panel):
    """Against the number of actions taken, for concurrent agents."""

    def curves(self, results: Sequence[Result], smooth: bool) -> dict[str, Curve]:
        curves, most = {}, 10 * results[0].horizon
        for name, (steps, mean, error) in super().curves(results, smooth).items():
            actions = steps * results[0].settings["agents"][name].get("concurrent", 1)
            curves[name] = actions[actions <= most], mean[actions <= most], error[actions <= most]
        return curves


class Totals(Panel):
    """Cumulative regret against the env argument `column`, which the study varies."""

    def curves(self, results: Sequence[Result], smooth: bool) -> dict[str, Curve]:
        values = np.array([result.settings["problem"][1][self.column] for result in results])
        summary = pd.concat([result.summary() for result in results]).reset_index()
        return curves_of(summary.assign(step=values.repeat(len(summary) // len(values))), "regret")
