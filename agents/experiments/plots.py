"""Curves with confidence bands."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agents.experiments.tally import bin_ends
from agents.saving.files import atomically
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.intervals import half_width

Curve = tuple[Array, Array, Array]  # x, the mean, and its standard error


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
    """A long curve is drawn through some of its points, so each band is that of its line.

    A mean of several points would have a band of its own, which only the single runs can give.
    """
    lines = []
    marker = "o" * all(len(x) <= 20 for x, _, _ in curves.values())
    for number, curve in enumerate(curves.values()):
        x, mean, error = (part[bin_ends(len(part), runs) - 1] for part in curve)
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


def curves_of(table: Any, column: str) -> dict[str, Curve]:
    """From the table of `Result.curves`."""
    return {
        name: (own["step"].to_numpy(), own[column].to_numpy(), own[f"{column}_se"].to_numpy())
        for name, own in table.groupby("agent", sort=False)
    }


def save(figure: Figure, path: str | PathLike[str]) -> None:
    with atomically(Path(path)) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=110)


def regret(result: Any, path: str | PathLike[str] | None) -> Figure:
    subtitle = f"Mean of {result.runs:,} runs, with 95% bands. {result.settings['note']}"
    figure, panels = new_figure(2, result.settings["env"], subtitle.strip(), on_screen=path is None)
    curves = {
        "regret per step": curves_of(result.binned_regret(), "regret"),
        "cumulative regret": curves_of(result.curves(), "cumulative_regret"),
    }
    for axes, (label, own) in zip(panels, curves.items(), strict=True):
        bands(axes, own, result.runs, "step", label)
    if path is not None:
        save(figure, path)
    return figure
