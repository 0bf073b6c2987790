"""The 20-stage bridge with observed times, in plain NumPy (§4)."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from .plain_arms import with_ties_broken

SIDE = 10
STAGES, EDGES = 2 * SIDE, 2 * SIDE * (SIDE + 1)
RIGHT = np.arange(EDGES // 2).reshape(SIDE, SIDE + 1)  # the edge from (x, y) to (x + 1, y)
UP = EDGES // 2 + np.arange(EDGES // 2).reshape(SIDE + 1, SIDE)  # and to (x, y + 1)
HALF = np.array(  # 1 for an edge above the diagonal from start to goal
    [y > x for x, y in np.ndindex(RIGHT.shape)] + [y >= x for x, y in np.ndindex(UP.shape)], int
)


def shortest_path(times):
    """The edges (runs, STAGES) of each run's quickest way, by dynamic programming."""
    runs, times = len(times), np.ascontiguousarray(times.T)
    to_goal = np.zeros((SIDE + 1, SIDE + 1, runs))
    goes_up = np.zeros(to_goal.shape, bool)
    for x, y in list(np.ndindex(SIDE + 1, SIDE + 1))[-2::-1]:
        right = times[RIGHT[x, y]] + to_goal[x + 1, y] if x < SIDE else np.inf
        up = times[UP[x, y]] + to_goal[x, y + 1] if y < SIDE else np.inf
        to_goal[x, y], goes_up[x, y] = np.minimum(right, up), up < right
    path, (x, y) = [], np.zeros((2, runs), int)
    for _ in range(STAGES):
        up = goes_up[x, y, np.arange(runs)]
        path.append(np.where(up, UP[x, y % SIDE], RIGHT[x % SIDE, y]))
        x, y = x + ~up, y + up
    return np.column_stack(path)


def along(values, path):
    return np.take_along_axis(values, path, axis=1)


def noise(rng, path, correlated):
    """What ln(time) + ½ adds to ln θ. It has variance 1, in three equal parts if correlated."""
    own = rng.standard_normal(path.shape)
    if not correlated:
        return own
    day, halves = rng.standard_normal((len(path), 1)), rng.standard_normal((len(path), 2))
    return (own + day + along(halves, HALF[path])) / np.sqrt(3)


def independent_edges(rng, runs, steps, rule, correlated=False):
    """An agent that takes the edges' noise to be independent, whether or not it is."""
    theta = rng.lognormal(-0.5, 1, (runs, EDGES))
    best = along(theta, shortest_path(theta)).sum(axis=1)
    precision, shift = np.ones((runs, EDGES)), np.full((runs, EDGES), -0.5)  # of ln θ
    run, regret = np.arange(runs)[:, None], np.zeros(runs)
    for _ in range(steps):
        if rule == "ts":
            guess = np.exp((shift + rng.standard_normal(shift.shape) * precision**0.5) / precision)
        else:
            guess = with_ties_broken(rng, np.exp((shift + 0.5) / precision))
        path = shortest_path(guess)
        regret += along(theta, path).sum(axis=1) - best
        precision[run, path] += 1
        shift[run, path] += np.log(along(theta, path)) + noise(rng, path, correlated)
    return regret


def correlated_edges(rng, runs, steps):
    """Thompson sampling with the full Gaussian posterior of ln θ (example 4.2)."""
    theta = rng.lognormal(-0.5, 1, (runs, EDGES))
    best = along(theta, shortest_path(theta)).sum(axis=1)
    precision, shift = np.tile(np.eye(EDGES), (runs, 1, 1)), np.full((runs, EDGES), -0.5)
    run, regret = np.arange(runs)[:, None], np.zeros(runs)
    for _ in range(steps):
        draws = [gaussian(rng, *posterior) for posterior in zip(precision, shift, strict=True)]
        path = shortest_path(np.exp(draws))
        regret += along(theta, path).sum(axis=1) - best
        seen = np.log(along(theta, path)) + noise(rng, path, correlated=True)
        same_half = HALF[path][:, :, None] == HALF[path][:, None, :]
        inverse = np.linalg.inv((np.eye(STAGES) + 1 + same_half) / 3)
        precision[run[:, None], path[:, :, None], path[:, None, :]] += inverse
        shift[run, path] += np.matvec(inverse, seen)
    return regret


def gaussian(rng, precision, shift):
    """A draw from N(precision⁻¹ shift, precision⁻¹)."""
    upper = cholesky(precision.T, check_finite=False)
    spread = solve_triangular(upper, rng.standard_normal(EDGES), check_finite=False)
    return cho_solve((upper, False), shift, check_finite=False) + spread
