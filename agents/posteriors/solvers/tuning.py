"""How a Langevin chain chooses its step size, and how many steps to take between draws.

A step size is held as an angle, with ε = 1 − cos(angle). On a Gaussian, a step turns the position
toward the noise by that angle, so a quarter turn leaves no trace of where it began. A chain's
*pace* is three numbers: its largest angle, its acceptance rate, and its rounds of warm-up to come.
"""

import math
from typing import NamedTuple

from ts_gym.models.coordinates import Coordinates
from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, kernel

ANGLE, ACCEPTANCE, WARM_UP = range(3)
_QUARTER_TURN, _SMALLEST_ANGLE = math.pi / 2, 1e-4
_TARGET_ACCEPTANCE = 0.8
FIRST_PACE = _QUARTER_TURN, 1.0, 15.0


class Aims(NamedTuple):
    correlation: float  # between successive draws
    momentum: bool
    max_steps: int
    jitter: float  # the largest share by which a move's angle falls short
    fewest_moves: int


def aims(coordinates: Coordinates, correlation: float, momentum: bool, max_steps: int) -> Aims:
    """A random step size frees a chain that one size would leave stuck in a tail.

    Few dimensions have the least even acceptance, above all near a boundary, and get spare moves.
    """
    if coordinates.is_gaussian:
        return Aims(correlation, momentum, max_steps, 0.0, 1)
    spare = (20 if coordinates.has_boundary else 8) / coordinates.shape[1] ** 0.4
    return Aims(correlation, momentum, max_steps, 0.5, math.ceil(spare))


@kernel
def plan(pace: Array, aims: Aims) -> tuple[int, int, bool]:
    """The steps in a move, the moves before a draw, and whether those are enough."""
    typical = pace[ANGLE] * (1 - aims.jitter / 2)
    steps = min(int(_QUARTER_TURN / typical + 0.5), aims.max_steps) if aims.momentum else 1
    # A turn past a quarter leaves a trace too, of the opposite sign.
    left = 1 - pace[ACCEPTANCE] * (1 - abs(math.cos(steps * typical)))
    needed = math.log(aims.correlation) / math.log(min(max(left, 1e-12), 1 - 1e-9))
    moves = min(max(math.ceil(needed), aims.fewest_moves), max(aims.max_steps // steps, 1))
    return steps, moves, needed <= moves


@kernel
def angle(pace: Array, aims: Aims, state: Array, run: int) -> float:
    return pace[ANGLE] * (1 - aims.jitter * draws.uniform(state, run))


@kernel
def adapt(pace: Array, acceptance: float) -> bool:
    """Learn from a round of moves. Returns whether the warm-up was over before it."""
    is_warm = pace[WARM_UP] <= 0
    gain = 0.03 if is_warm and acceptance >= 0.001 else 0.5
    wider = pace[ANGLE] * math.exp(gain * (acceptance - _TARGET_ACCEPTANCE))
    pace[ANGLE] = min(max(wider, _SMALLEST_ANGLE), _QUARTER_TURN)
    pace[ACCEPTANCE] += gain * (acceptance - pace[ACCEPTANCE])
    pace[WARM_UP] = max(pace[WARM_UP] - 1, 0.0)
    return is_warm


def are_possible(paces: Array) -> Array:
    return (paces >= (_SMALLEST_ANGLE, 0, 0)) & (paces <= [1.001 * most for most in FIRST_PACE])
