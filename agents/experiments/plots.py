"""Curves with confidence bands."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agents.saving.files import atomically
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.intervals import half_width

if TYPE_CHECKING:
    from agents.experiments.result import Result

Curve = tuple[Array, Array, Array]  # x, the mean, and its standard error
_MOST_POINTS = 250


def new_figure(
    panels: int, title: str, subtitle: str, on_screen: bool = False
) -> tuple[Figure, Any]:
    settings: dict[str, Any] = {"figsize": (max(5 * panels, 6.5), 4.3), "layout": "constrained"}
    if on_screen:
        from matplotlib import pyplot

    figure = pyplot.figure(**settings) if on_screen else Figure(**settings)
    figure.suptitle(title, parse_math=False)
    figure.supxlabel(subtitle, fontsize=9, color="dimgrey", parse_math=False)
    return figure, figure.subplots(1, panels, squeeze=False)[0]


def bands(axes: Axes, curves: Mapping[str, Curve], runs: int, x_label: str, y_label: str) -> None:
    lines, points = [], min(max(runs // 2, 40), _MOST_POINTS)  # few runs need more smoothing
    marker = "o" * all(len(x) <= 20 for x, _, _ in curves.values())
    for number, curve in enumerate(curves.values()):
        x, mean, error = (_thinned(part, points) for part in curve)
        colour, style = colormaps["tab10"](number % 10), ["-", "--", ":"][number // 10 % 3]
        lines += axes.plot(x, mean, style, color=colour, linewidth=1.4, marker=marker)
        reach = half_width(error, runs - 1)
        axes.fill_between(x, mean - reach, mean + reach, color=colour, alpha=0.15, linewidth=0)
    legend = axes.legend(lines, ["-"] * len(lines), fontsize=9, framealpha=0.7, loc="best")
    for text, name in zip(legend.get_texts(), curves, strict=True):
        text.set(text=name, parse_math=False)  # a name is shown as it is, even "_a" or "$b$"
    axes.set(xlabel=x_label, ylabel=y_label)
    if axes.get_ylim()[0] < 0:
        axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _thinned(values: Array, points: int) -> Array:
    """Means over bins of steps, which start narrow, where curves change quickly, and widen."""
    if len(values) <= points:
        return np.asarray(values)
    edges = np.unique((np.linspace(0, 1, points) ** 1.5 * len(values)).astype(int))
    return np.add.reduceat(np.asarray(values, float), edges[:-1]) / np.diff(edges)


def curves_of(table: Any, column: str) -> dict[str, Curve]:
    """From the table of `Result.curves`."""
    return {
        name: (own["step"].to_numpy(), own[column].to_numpy(), own[f"{column}_se"].to_numpy())
        for name, own in table.groupby("agent", sort=False)
    }


def save(figure: Figure, path: str | PathLike[str]) -> None:
    with atomically(Path(path)) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=110)


def regret(result: Result, path: str | PathLike[str] | None) -> Figure:
    subtitle = f"Mean of {result.runs:,} runs, with 95% bands. {result.settings['note']}"
    figure, panels = new_figure(2, result.settings["env"], subtitle.strip(), on_screen=path is None)
    table, labels = (
        result.curves(),
        {"regret": "regret per step", "cumulative_regret": "cumulative regret"},
    )
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        bands(axes, curves_of(table, column), result.runs, "step", label)
    if path is not None:
        save(figure, path)
    return figure
