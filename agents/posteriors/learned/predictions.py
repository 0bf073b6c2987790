"""The three features that an arm's regression gets from the forests.

They are its own forest's fine and coarse estimates, and the mean estimate of its rivals' forests.
The rivals' weight is learned like any other: it is positive where some contexts suit every arm, and
negative where one arm's gain is another's loss.

The regression is fitted on predictions by trees that never saw the row, so a forest that has merely
memorised noise gets no weight.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.posteriors.learned import trees
from agents.posteriors.learned.forest import N_TREES, Forests, add_row, learns
from agents.posteriors.learned.reservoir import NOT_KEPT, Rows
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.vectors import assign

_LIGHT, _HEAVY = 0.5, 60.0  # in rows: how hard the fine and the coarse estimates are shrunk
_SURE = 0.003  # no forest's chance comes nearer than this to 0 or 1
_NEW_ROW = -1


class Voters(NamedTuple):
    """What a prediction needs."""

    nodes: Array
    walkers: Array
    units: Array  # (runs, 2): the centre and the unit of the trees' targets
    is_binary: bool
    n_arms: int


@kernel
def fill_enriched(voters: Voters, runs: Array, contexts: Array, out: Array) -> None:
    """Each context, and then the three features of each arm in turn."""
    size, n_arms = contexts.shape[1], voters.n_arms
    for i, run in enumerate(runs):
        x, learned, everyone = contexts[i], out[i, size:], 0.0
        assign(out[i, :size], x)
        for arm in range(n_arms):
            fine, coarse = _vote(voters, run, arm, False, x, _NEW_ROW)
            learned[3 * arm], learned[3 * arm + 1] = fine, coarse
            everyone += (fine + coarse) / 2
        for arm in range(n_arms):
            own = learned[3 * arm : 3 * arm + 3]
            own[2] = (everyone - (own[0] + own[1]) / 2) / (n_arms - 1) if n_arms > 1 else 0
            _to_scores(voters, run, own)


@kernel
def learn_rows(
    voters: Voters,
    forests: Forests,
    rows: Rows,
    runs: Array,
    arms: Array,
    features: Array,
    slots: Array,
    out: Array,
) -> None:
    """Predict each row that `admit` has just taken, and then add it to the trees if it is kept."""
    for i, run in enumerate(runs):
        if slots[i] >= NOT_KEPT:
            _fill_one(voters, run, arms[i, 0], features[i, 1:], _NEW_ROW, out[i])
        if slots[i] >= 0:
            add_row(forests, rows, voters.units, run, slots[i])


@kernel
def fill_held_out(
    voters: Voters, rows: Rows, used: Array, runs: Array, slots: Array, out: Array
) -> None:
    for i, run in enumerate(runs):
        for j, slot in enumerate(slots):
            if slot < used[run] and rows.arms[run, slot] >= 0:
                arm, x = rows.arms[run, slot], rows.contexts[run, slot]
                _fill_one(voters, run, arm, x, slot, out[i, j])


@kernel
def _fill_one(voters: Voters, run: int, arm: int, x: Array, slot: int, out: Array) -> None:
    out[0], out[1] = _vote(voters, run, arm, False, x, slot)
    fine, coarse = _vote(voters, run, arm, True, x, slot) if voters.n_arms > 1 else (0.0, 0.0)
    out[2] = (fine + coarse) / 2
    _to_scores(voters, run, out)


@kernel
def _vote(
    voters: Voters, run: int, arm: int, by_rivals: bool, x: Array, slot: int
) -> tuple[float, float]:
    """The estimates of an arm's trees that never saw this slot's row, or of its rivals'.

    Rivals take turns to lend a tree, so that their number costs nothing.
    """
    count, rival = 0, slot % max(voters.n_arms - 1, 1)
    for number in range(N_TREES):
        walker, root = voters.walkers[count], rival + (rival >= arm) if by_rivals else arm
        walker.tree, walker.node, walker.fine, walker.coarse = number, root, 0, 0
        votes = slot == _NEW_ROW or not learns(number, slot)
        count, rival = count + votes, rival + votes
        rival = 0 if rival >= voters.n_arms - 1 else rival
    # Where clicks are rare, it takes more rows to tell anything.
    chance = voters.units[run, 0] if voters.is_binary else 0.5
    light, heavy = np.float32(_LIGHT), np.float32(_HEAVY / (4 * chance * (1 - chance)))
    return trees.predict(voters.nodes[run], voters.walkers[:count], x, light, heavy)


@kernel
def _to_scores(voters: Voters, run: int, estimates: Array) -> None:
    """Binary targets are differences of chances, where the regression adds up probits."""
    level = voters.units[run, 0]
    for j in range(len(estimates) if voters.is_binary else 0):
        estimates[j] = _probit(level + estimates[j]) - _probit(level)


@kernel
def _probit(chance: float) -> float:
    """Roughly: the logit, divided by 1.7."""
    return math.log((chance + _SURE) / (1 - chance + _SURE)) / 1.7
