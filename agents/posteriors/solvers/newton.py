"""Newton's method with backtracking, for the mode of a density.

A `Fit` is the density's quadratic expansion at an anchor. A new observation is added to the
expansion directly, and the history is read again only once the mode has moved away from the anchor.
That happens ever more rarely, so the average cost of a step stays flat.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.posteriors.base import ConvergenceError
from agents.posteriors.regression import Design
from agents.posteriors.solvers.density import Density, bend, log_density, log_likelihood
from ts_gym.numerics.arrays import zeros
from ts_gym.numerics.compiled import Array, allocating_kernel, kernel
from ts_gym.numerics.triangular import factorise, rotate_in, solve, solve_transposed


class Fit(NamedTuple):
    mode: Array  # (runs, blocks, d)
    anchor: Array  # (runs, blocks, d)
    value: Array  # (runs, blocks): the log density at the anchor
    gradient: Array  # (runs, blocks, d), at the anchor
    factor: Array  # (runs, blocks, d, d): R, where RᵀR is the negative Hessian at the anchor


def empty_fit(n_runs: int, blocks: int, size: int) -> Fit:
    factor = zeros(n_runs, blocks, size, size)
    mode, anchor, gradient = (zeros(n_runs, blocks, size) for _ in range(3))
    return Fit(mode, anchor, zeros(n_runs, blocks), gradient, factor)


def fit_from(
    start: Array, density: Density, fit: Fit, runs: Array, tolerance: float, max_iterations: int
) -> None:
    """Find the mode of every block of `runs`, beginning at `start`."""
    fit.anchor[runs] = start
    _require(_fit_all(density, fit, runs, tolerance, max_iterations), max_iterations)


def refit(
    design: Design, density: Density, fit: Fit, runs: Array, tolerance: float, max_iterations: int
) -> None:
    """Follow the mode after the observations in `design` have joined the density."""
    _require(_refit(density, fit, runs, *design, tolerance, max_iterations), max_iterations)


def _require(converged: bool, max_iterations: int) -> None:
    if not converged:
        raise ConvergenceError(
            f"Newton's method did not find the posterior mode in max_iterations={max_iterations}; "
            "raise it, or rescale the features"
        )


@allocating_kernel
def _fit_all(density: Density, fit: Fit, runs: Array, tolerance: float, iterations: int) -> bool:
    converged, work = True, np.empty((3, fit.mode.shape[2]))
    for run in runs:
        for block in range(fit.mode.shape[1]):
            _expand(density, fit, run, block, work[0])
            factorise(fit.factor[run, block])
            converged &= _climb(density, fit, run, block, tolerance, iterations, work)
    return converged


@allocating_kernel
def _refit(
    density: Density,
    fit: Fit,
    runs: Array,
    blocks: Array,
    features: Array,
    values: Array,
    tolerance: float,
    iterations: int,
) -> bool:
    converged, work = True, np.empty((3, fit.mode.shape[2]))
    _absorb(density, fit, runs, blocks, features, values, work)
    for row, run in enumerate(runs):
        for j in range(blocks.shape[1]):
            block = blocks[row, j]
            if not math.isnan(values[row, j]) and math.isnan(fit.mode[run, block, 0]):
                converged &= _climb(density, fit, run, block, tolerance, iterations, work)
    return converged


@kernel
def _absorb(
    density: Density,
    fit: Fit,
    runs: Array,
    blocks: Array,
    features: Array,
    values: Array,
    work: Array,
) -> None:
    """Add observations to the expansions, and mark the modes of their blocks as unknown."""
    for row, run in enumerate(runs):
        for j, block in enumerate(blocks[row]):
            if math.isnan(values[row, j]):
                continue
            x, anchor = features[row, min(j, features.shape[1] - 1)], fit.anchor[run, block]
            eta = density.offset
            for i in range(len(x)):  # work[0] is the gradient of η
                work[0, i] = x[i] * anchor[i] ** (density.power - 1) if density.power > 1 else x[i]
                eta += work[0, i] * anchor[i]
                work[0, i] *= density.power
            value, slope, curvature = log_likelihood(density.likelihood, eta, 1.0, values[row, j])
            fit.value[run, block] += value
            for i in range(len(x)):
                fit.gradient[run, block, i] += slope * work[0, i]
                work[0, i] *= math.sqrt(curvature)
            rotate_in(fit.factor[run, block], work[:1])
            fit.mode[run, block, 0] = np.nan


@kernel
def _expand(density: Density, fit: Fit, run: int, block: int, work: Array) -> None:
    """Read the history at the anchor. This leaves the Hessian, not yet factorised, in `factor`."""
    anchor, gradient = fit.anchor[run, block], fit.gradient[run, block]
    value = log_density(density, run, block, anchor, gradient, fit.factor[run, block], work)
    fit.value[run, block] = value


@kernel
def _step_to_mode(fit: Fit, run: int, block: int, step: Array) -> None:
    """The Newton step H⁻¹·gradient, which leads from the anchor to the expansion's own mode."""
    for i in range(len(step)):
        step[i] = fit.gradient[run, block, i]
    solve_transposed(fit.factor[run, block], step)
    solve(fit.factor[run, block], step)
    for i in range(len(step)):
        fit.mode[run, block, i] = fit.anchor[run, block, i] + step[i]


@allocating_kernel
def _climb(
    density: Density, fit: Fit, run: int, block: int, tolerance: float, iterations: int, work: Array
) -> bool:
    """Move the anchor until the curvature there holds at the mode too, within `tolerance`."""
    anchor, step, start = fit.anchor[run, block], work[1], work[2]
    for _ in range(iterations):
        _step_to_mode(fit, run, block, step)
        distance = bend(density, run, block, anchor, step)
        if distance <= tolerance:
            return True
        before, promised = fit.value[run, block], 0.0
        for i in range(len(step)):
            start[i] = anchor[i]
            promised += step[i] * fit.gradient[run, block, i]
        size = 1.0
        while True:
            for i in range(len(step)):
                anchor[i] = start[i] + size * step[i]
            _expand(density, fit, run, block, work[0])
            if size == 0 or fit.value[run, block] > before + 0.1 * size * promised:
                break
            size = size / 2 if size * distance > 1e-6 else 0.0
        factorise(fit.factor[run, block])
        if size == 0:  # no step gains anything: the summit, if rounding explains that
            break
    else:
        promised = np.inf
    for i in range(len(step)):
        fit.mode[run, block, i] = anchor[i]
    return promised < 1e-6 * max(1.0, abs(fit.value[run, block]))
