"""The outcome of a comparison, as tables, a plot and files."""

from __future__ import annotations

import json
import zipfile
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.experiments.tally import Tally
from agents.saving.files import atomically, write_csv
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.intervals import half_width, standard_error

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_MOST_COLUMNS = 1000  # of shares.csv
SETTINGS_FILE, RESULT_FILE = "settings.json", "result.npz"
OUTPUTS = (
    SETTINGS_FILE,
    RESULT_FILE,
    "summary.csv",
    "curves.csv",
    "differences.csv",
    "shares.csv",
    "regret.png",
)


def run_seeds(seed: int, runs: int) -> Array:
    """Consecutive, from a scrambled start, and small enough for SB3."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1) + np.arange(runs)


class Result:
    """Regret is always expected regret, and every interval is a 95% one."""

    def __init__(self, settings: dict[str, Any], tallies: dict[str, Tally]) -> None:
        self.settings, self._tallies = settings, tallies
        self.runs: int = settings["runs"]
        self.horizon: int = settings["horizon"]

    @property
    def run_seeds(self) -> Array:
        """Run i used this number as its `instance_seed`, its `reset` seed and its agent's seed."""
        return run_seeds(self.settings["seed"], self.runs)

    def totals(self) -> pd.DataFrame:
        """The cumulative regret of each run, with a column for each agent."""
        return _frame({name: tally.totals for name, tally in self._tallies.items()}).rename_axis(
            "run"
        )

    def summary(self) -> pd.DataFrame:
        """The mean cumulative regret, and the regret per step over the last tenth of the steps."""
        last = max(self.horizon // 10, 1)
        rows = [
            {
                "agent": name,
                **self._estimate("regret", tally.totals),
                "final_regret_per_step": tally.sums[-last:, 0].mean() / self.runs,
                "runs": self.runs,
                "horizon": self.horizon,
            }
            for name, tally in self._tallies.items()
        ]
        return _frame(rows).set_index("agent")

    def differences(self) -> pd.DataFrame:
        """The regret of `agent` less that of `versus`, paired by instance."""
        rows = [
            {
                "agent": name,
                "versus": other,
                **self._estimate("difference", ours.totals - theirs.totals),
            }
            for (name, ours), (other, theirs) in combinations(self._tallies.items(), 2)
        ]
        columns = ["agent", "versus", *self._estimate("difference", np.zeros(self.runs))]
        return _frame(rows, columns=columns).set_index(["agent", "versus"])

    def curves(self) -> pd.DataFrame:
        """A row for each agent and step: the regret, the cumulative regret, and any measures."""
        import pandas as pd

        frames = []
        for name, tally in self._tallies.items():
            series = {"regret": tally.sums[:, :2], "cumulative_regret": tally.sums[:, 2:]}
            for measure, sums in tally.measures.items():
                names = (
                    [f"{measure}_{i}" for i in range(sums.shape[2])]
                    if sums.shape[2] > 1
                    else [measure]
                )
                series |= dict(zip(names, sums.transpose(2, 0, 1), strict=True))
            columns: dict[str, Any] = {"agent": name, "step": np.arange(1, self.horizon + 1)}
            for column, (total, squares) in ((key, sums.T) for key, sums in series.items()):
                columns[column] = total / self.runs
                columns[f"{column}_se"] = standard_error(total, squares, self.runs)
            frames.append(_frame(columns))
        return pd.concat(frames, ignore_index=True)

    def action_shares(self) -> pd.DataFrame:
        """The share of runs that played each arm, by agent and step.

        With very many arms, steps are pooled into bins, each listed under its last step.
        """
        import pandas as pd

        frames = {}
        for name, tally in self._tallies.items():
            bins, arms = tally.plays.shape
            if not arms:
                raise ValueError(
                    f"action shares need Discrete actions, unlike {self.settings['env']}'s"
                )
            steps = -(-np.arange(1, bins + 1) * self.horizon // bins)
            shares = tally.plays / tally.plays.sum(axis=1, keepdims=True)
            frames[name] = _frame(shares, index=steps, columns=self.settings["arms"] or None)
        return pd.concat(frames, names=["agent", "step"])

    def timing(self) -> pd.DataFrame:
        """Wall time on one core, for agent and env together. Unlike the rest, it varies."""
        seconds = _frame(
            {"seconds": {name: tally.seconds for name, tally in self._tallies.items()}}
        )
        per_step = 1e6 * seconds["seconds"] / (self.runs * self.horizon)
        return seconds.assign(microseconds_per_step=per_step).rename_axis("agent")

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Regret per step and cumulative regret, with bands. Without a `path`, a pyplot figure."""
        from agents.experiments import plots

        return plots.regret(self, path)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the tables, the plot and what `load` needs."""
        from agents.experiments.store import Store

        Store(Path(folder), self.settings, overwrite).claim()
        self.write(Path(folder))

    def write(self, folder: Path) -> None:
        """As `save`, into a folder that is already known to be this result's."""
        arrays = {"settings": np.array(json.dumps(self.settings))}
        for entry, tally in enumerate(self._tallies.values()):
            arrays |= tally.arrays(f"{entry}.")
        with atomically(folder / RESULT_FILE) as file:
            np.savez(file, allow_pickle=False, **arrays)
        write_csv(self.summary().reset_index(), folder / "summary.csv")
        write_csv(self.curves(), folder / "curves.csv")
        write_csv(self.differences().reset_index(), folder / "differences.csv")
        if all(0 < tally.plays.shape[1] <= _MOST_COLUMNS for tally in self._tallies.values()):
            write_csv(self.action_shares().reset_index(), folder / "shares.csv")
        self.plot(folder / "regret.png")

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Result:
        path = Path(folder) / RESULT_FILE
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            settings = json.loads(arrays["settings"].item())
            if settings["format_version"] <= FORMAT_VERSION:
                names = enumerate(settings["agents"])
                return cls(
                    settings, {name: Tally.from_arrays(arrays, f"{i}.") for i, name in names}
                )
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise ValueError(f"{path} is not a ts-gym result, or is damaged") from None
        raise ValueError(f"{path} has a newer format than this ts-gym reads: upgrade ts-gym")

    def _estimate(self, name: str, values: Array) -> dict[str, float]:
        mean = float(values.mean())
        error = float(standard_error(0.0, ((values - mean) ** 2).sum(), self.runs))
        reach = half_width(error, self.runs - 1)
        return {
            name: mean,
            f"{name}_se": error,
            f"{name}_low": mean - reach,
            f"{name}_high": mean + reach,
        }

    def __repr__(self) -> str:
        return f"{self.settings['env']}\n{self.summary()}\n{self.settings['note']}".rstrip()


def _frame(data: Any, **arguments: Any) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(data, **arguments)
