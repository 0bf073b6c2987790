"""The three features that an arm's regression gets from the forests.

Each says how much better than usual this context is: by the arm's own fine estimate, by its coarse
one, and by its rivals' forests. The arm's level is left to its intercept. The rivals' weight comes
out positive where some contexts suit every arm, and negative where one's gain is another's loss.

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
    size, rivals = contexts.shape[1], max(voters.n_arms - 1, 1)
    for i, run in enumerate(runs):
        assign(out[i, :size], contexts[i])
        all_here = all_usual = 0.0
        for arm in range(voters.n_arms):  # the features' places hold the votes at first
            own = out[i, size + 3 * arm :]
            own[0], own[1], own[2] = _vote(voters, run, arm, False, contexts[i], _NEW_ROW)
            all_here, all_usual = all_here + (own[0] + own[1]) / 2, all_usual + own[2]
        for arm in range(voters.n_arms):
            own = out[i, size + 3 * arm :]
            fine, coarse, usual = own[0], own[1], own[2]
            here = (all_here - (fine + coarse) / 2) / rivals
            own[0], own[1] = _lift(voters, run, fine, usual), _lift(voters, run, coarse, usual)
            own[2] = _lift(voters, run, here, (all_usual - usual) / rivals)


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
    fine, coarse, usual = _vote(voters, run, arm, False, x, slot)
    out[0], out[1], out[2] = _lift(voters, run, fine, usual), _lift(voters, run, coarse, usual), 0
    if voters.n_arms > 1:
        fine, coarse, usual = _vote(voters, run, arm, True, x, slot)
        out[2] = _lift(voters, run, (fine + coarse) / 2, usual)


@kernel
def _vote(
    voters: Voters, run: int, arm: int, by_rivals: bool, x: Array, slot: int
) -> tuple[float, float, float]:
    """The estimates of an arm's trees that never saw this slot's row, or of its rivals'.

    Rivals take turns to lend a tree, so that their number costs nothing.
    """
    count, rival = 0, slot % max(voters.n_arms - 1, 1)
    for number in range(N_TREES):
        walker, root = voters.walkers[count], rival + (rival >= arm) if by_rivals else arm
        walker.tree, walker.node = number, root
        votes = slot == _NEW_ROW or not learns(number, slot)
        count, rival = count + votes, rival + votes
        rival = 0 if rival >= voters.n_arms - 1 else rival
    # Where clicks are rare, it takes more rows to tell anything.
    chance = voters.units[run, 0] if voters.is_binary else 0.5
    light, heavy = np.float32(_LIGHT), np.float32(_HEAVY / (4 * chance * (1 - chance)))
    return trees.predict(voters.nodes[run], voters.walkers[:count], x, light, heavy)


@kernel
def _lift(voters: Voters, run: int, here: float, usual: float) -> float:
    """On the scale of the regression's scores, which for binary rewards are probits."""
    level = voters.units[run, 0]
    return _probit(level + here) - _probit(level + usual) if voters.is_binary else here - usual


@kernel
def _probit(chance: float) -> float:
    """Roughly: the logit, divided by 1.7."""
    return math.log((chance + _SURE) / (1 - chance + _SURE)) / 1.7
