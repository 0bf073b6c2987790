"""Each arm's forest, and the features that its regression gets from the forests.

A row is kept from a quarter of the trees, and only those predict it when the regression is fitted.
So a forest that has merely memorised noise gets no weight.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.posteriors.learned import trees
from agents.posteriors.learned.reservoir import NOT_KEPT, Counts, Rows
from agents.posteriors.learned.trees import Sample, Tree
from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, kernel

N_TREES = 32
_LIGHT, _HEAVY = 0.5, 40.0  # in rows: how hard the fine and the coarse estimates are shrunk
_SURE = 0.003  # no forest's chance comes nearer than this to 0 or 1
_ALL_TREES = -1


class Forests(NamedTuple):
    """The arrays of each run's `Tree`s and `Sample`."""

    nodes: Array  # (runs, trees, nodes)
    next_row: Array  # (runs, trees, slots)
    sizes: Array  # (runs, trees, 1)
    targets: Array  # (runs, slots)
    members: Array
    pending: Array
    state: Array


def empty_forests(runs: int, n_arms: int, slots: int) -> Forests:
    return Forests(
        np.empty((runs, N_TREES, n_arms + 2 * slots), trees.NODE),  # a leaf has at least one row
        np.empty((runs, N_TREES, slots), np.int32),
        np.empty((runs, N_TREES, 1), np.int64),
        np.empty((runs, slots), np.float32),
        np.empty(slots + 1, np.uint32),
        np.empty((trees.MAX_DEPTH + 2, 4), np.int64),
        np.empty(1, np.uint64),
    )


def plant(forests: Forests, rows: Rows, counts: Counts, units: Array, runs: Array) -> None:
    """Grow the trees on the rows of the last refit, and then add the later rows one by one."""
    numbers = np.arange(counts.plays.shape[1] + 1)
    for run in runs:
        arms = rows.arms[run, : counts.fitted[run]]
        by_arm = arms.argsort(kind="stable")
        _plant(
            forests, rows, units, run, by_arm, arms[by_arm].searchsorted(numbers), counts.used[run]
        )


@kernel
def _plant(
    forests: Forests, rows: Rows, units: Array, run: int, by_arm: Array, starts: Array, used: int
) -> None:
    sample, n_arms = _sample(forests, rows, run), len(starts) - 1
    for slot in by_arm:
        sample.targets[slot] = _target(units[run], rows.rewards[run, slot])
    for number in range(N_TREES):
        tree = _tree(forests, run, number)
        tree.size[0] = n_arms
        for arm in range(n_arms):
            n_members = 0
            for slot in by_arm[starts[arm] : starts[arm + 1]]:
                sample.members[n_members] = slot
                n_members += _learns(number, slot)
            trees.grow(tree, sample, arm, n_members, 0)
    for slot in range(len(by_arm), used):
        _insert(forests, rows, units, run, slot)


@kernel
def learn_rows(
    forests: Forests,
    rows: Rows,
    units: Array,
    is_binary: bool,
    n_arms: int,
    runs: Array,
    arms: Array,
    features: Array,
    slots: Array,
    out: Array,
) -> None:
    """Predict each row that `admit` has just taken, and then add it to the trees if it is kept."""
    for i, run in enumerate(runs):
        if slots[i] >= NOT_KEPT:
            nodes, x = forests.nodes[run], features[i, 1:]
            _fill_one(nodes, units[run], is_binary, n_arms, arms[i, 0], x, _ALL_TREES, out[i])
        if slots[i] >= 0:
            _insert(forests, rows, units, run, slots[i])


@kernel
def fill_held_out(
    nodes: Array,
    rows: Rows,
    counts: Counts,
    units: Array,
    is_binary: bool,
    runs: Array,
    slots: Array,
    out: Array,
) -> None:
    n_arms = counts.plays.shape[1]
    for i, run in enumerate(runs):
        for j, slot in enumerate(slots):
            if slot < counts.used[run] and rows.arms[run, slot] >= 0:
                arm, x = rows.arms[run, slot], rows.contexts[run, slot]
                _fill_one(nodes[run], units[run], is_binary, n_arms, arm, x, slot, out[i, j])


@kernel
def fill_enriched(
    nodes: Array, units: Array, is_binary: bool, runs: Array, contexts: Array, out: Array
) -> None:
    """Each context, and then the three features of each arm in turn."""
    size = contexts.shape[1]
    n_arms = (out.shape[1] - size) // 3
    for i, run in enumerate(runs):
        x, own, everyone = contexts[i], out[i, size:], 0.0
        for j in range(size):
            out[i, j] = x[j]
        for arm in range(n_arms):
            fine, coarse = _vote(nodes[run], units[run], is_binary, arm, 0, n_arms, x, _ALL_TREES)
            own[3 * arm], own[3 * arm + 1], everyone = fine, coarse, everyone + (fine + coarse) / 2
        for arm in range(n_arms):
            three = own[3 * arm : 3 * arm + 3]
            three[2] = (everyone - (three[0] + three[1]) / 2) / (n_arms - 1) if n_arms > 1 else 0
            _to_scores(units[run], is_binary, three)


@kernel
def _fill_one(
    nodes: Array,
    units: Array,
    is_binary: bool,
    n_arms: int,
    arm: int,
    x: Array,
    unseen: int,
    out: Array,
) -> None:
    """One arm's features. Its rivals take turns to lend a tree, so their number costs nothing."""
    out[0], out[1] = _vote(nodes, units, is_binary, arm, 0, n_arms, x, unseen)
    fine, coarse = _vote(nodes, units, is_binary, arm, n_arms - 1, n_arms, x, unseen)
    out[2] = (fine + coarse) / 2 if n_arms > 1 else 0
    _to_scores(units, is_binary, out)


@kernel
def _vote(
    nodes: Array,
    units: Array,
    is_binary: bool,
    arm: int,
    n_rivals: int,
    n_arms: int,
    x: Array,
    unseen: int,
) -> tuple[float, float]:
    """The mean estimates of an arm's trees, or its rivals', that never saw the row `unseen`."""
    # Where clicks are rare, it takes more rows to tell anything.
    heavy = np.float32(_HEAVY / (4 * units[0] * (1 - units[0])) if is_binary else _HEAVY)
    fine = coarse = 0.0
    voters = 0
    for number in range(N_TREES):
        if unseen == _ALL_TREES or not _learns(number, unseen):
            root = (arm + 1 + (voters + max(unseen, 0)) % n_rivals) % n_arms if n_rivals else arm
            estimates = trees.predict(nodes[number], root, x, np.float32(_LIGHT), heavy)
            fine, coarse, voters = fine + estimates[0], coarse + estimates[1], voters + 1
    return fine / max(voters, 1), coarse / max(voters, 1)


@kernel
def _to_scores(units: Array, is_binary: bool, estimates: Array) -> None:
    """Binary targets are differences of chances, where the regression adds up probits."""
    for j in range(len(estimates) if is_binary else 0):
        estimates[j] = _probit(units[0] + estimates[j]) - _probit(units[0])


@kernel
def _probit(chance: float) -> float:
    """Roughly: the logit, divided by 1.7."""
    return math.log((chance + _SURE) / (1 - chance + _SURE)) / 1.7


@kernel
def _insert(forests: Forests, rows: Rows, units: Array, run: int, slot: int) -> None:
    sample, arm = _sample(forests, rows, run), rows.arms[run, slot]
    sample.targets[slot] = _target(units[run], rows.rewards[run, slot])
    for number in range(N_TREES):
        if arm >= 0 and _learns(number, slot):
            trees.insert(_tree(forests, run, number), sample, arm, slot)


@kernel
def _target(units: Array, reward: float) -> float:
    """In standard units. One that is beyond the limits is about to cause a refit."""
    return min(max((reward - units[0]) / units[1], -1e6), 1e6) if units[1] else 0.0


@kernel
def _learns(number: int, slot: int) -> bool:
    """Two bits of the slot's hash for each tree, which are both 0 a quarter of the time."""
    return (draws.scramble(np.uint64(slot + 1)) >> np.uint64(2 * number)) & np.uint64(3) != 0


@kernel
def _tree(forests: Forests, run: int, number: int) -> Tree:
    own = run, number
    return Tree(forests.nodes[own], forests.next_row[own], forests.sizes[own], number)


@kernel
def _sample(forests: Forests, rows: Rows, run: int) -> Sample:
    contexts, targets = rows.contexts[run], forests.targets[run]
    return Sample(contexts, targets, forests.members, forests.pending, forests.state)
