"""Past observations of a regression. Identical rows of features are kept once, with counts."""

import math

import numpy as np

from agents.posteriors.base import require_sound
from agents.posteriors.solvers.density import END, Density, Scratch, Terms, fill_log_densities
from ts_gym.models import Evidence
from ts_gym.models.regression import Design, Regression, check_design
from ts_gym.numerics import draws
from ts_gym.numerics.arrays import grown, zeros
from ts_gym.numerics.compiled import Array, kernel

_PIECE = 2**14


# What a history made of some evidence: where each observation is kept (rows, width), with END for
# none; and, if the model is a regression, the observations in its terms.
News = tuple[Array, Design | None]


class RegressionHistory:
    state_names = ("terms", "used")

    def __init__(self, regression: Regression, n_runs: int) -> None:
        blocks, size = regression.shape
        rows = (n_runs, 0)
        self.terms = Terms(
            first=np.full((n_runs, blocks), END),
            reach=zeros(n_runs, blocks, size),
            following=np.zeros(rows, int),
            length=np.zeros(rows, int),
            column=np.zeros((*rows, regression.width), np.uint32),
            feature=np.zeros((*rows, regression.width)),
            times=np.zeros(rows),
            total=np.zeros(rows),
        )
        self.used = np.zeros(n_runs, int)
        self._regression, self._room = regression, 0
        scratch = Scratch(zeros(1, size), zeros(2, size), zeros(n_runs, blocks, dtype=bool))
        self.density = Density(regression.prior, regression.likelihood, self.terms, scratch)

    @property
    def capacity(self) -> int:
        return self.terms.total.shape[1]

    def record(self, evidence: Evidence, runs: Array) -> News:
        design = self._regression.design(evidence)
        return self._terms_of(design, runs), design

    def _terms_of(self, design: Design, runs: Array) -> Array:
        if len(self.used) == 1 and len(runs) > _PIECE:  # a long log may hold few distinct rows
            pieces = (slice(start, start + _PIECE) for start in range(0, len(runs), _PIECE))
            return np.concatenate(
                [
                    self._terms_of(Design(*(part[rows] for part in design)), runs[rows])
                    for rows in pieces
                ]
            )
        new = design.blocks.size // len(self.used)
        if new > self._room:
            self._make_room(new)
        self._room -= new
        found = np.empty(design.blocks.shape, int)
        _record(self.terms, self.used, self._table, runs, *design, found)
        return found

    def log_densities(self, phi: Array, runs: Array) -> Array:
        out = np.empty(phi.shape[:2])
        fill_log_densities(self.density, phi, runs, out)
        return out

    def bytes_per_term(self) -> int:
        return 2 * (12 * self.terms.column.shape[2] + 48)  # the capacity doubles

    def restored(self) -> None:
        """Kernels index with these arrays unchecked, so a damaged file must not get that far."""
        first, reach, following, length, index, *_ = self.terms
        capacity = following.shape[1]
        live = np.arange(capacity) < self.used[:, None]
        sound = (
            all(part.shape[1] == capacity for part in self.terms[2:])
            and index.shape == self.terms.feature.shape
            and ((self.used >= 0) & (self.used <= capacity)).all()
            and ((first >= END) & (first < self.used[:, None])).all()
            and ((following >= END) & (following < np.arange(capacity)))[live].all()
            and ((length >= 0) & (length <= index.shape[2])).all()
            and (index < reach.shape[2]).all()
        )
        require_sound("history", holds=sound)
        for sums in self.terms.times, self.terms.total:
            sums[~live] = 0
        *_, features, times, total = self.terms
        counts = self._regression.is_gaussian | ((total >= 0) & (total <= times))
        require_sound("history", reach, features, times, total, holds=counts & (times >= 0))
        self._index_terms()
        self._room = 0

    def _make_room(self, new: int) -> None:
        used, capacity = int(self.used.max()), self.capacity
        if used + new >= capacity:
            capacity = 1 << max(used + new, 8).bit_length()
            self.terms = Terms(*self.terms[:2], *(grown(part, capacity) for part in self.terms[2:]))
            self._index_terms()
        self._room = capacity - used - 1

    def _index_terms(self) -> None:
        """Rebuild the hash table that finds a term from its features."""
        self._table = np.full((len(self.used), 2 * self.capacity, 2), END, np.int32)
        _fill_table(self.terms, self._table)
        self.density = self.density._replace(terms=self.terms)


@kernel
def _find(terms: Terms, table: Array, run: int, block: int, term: int) -> int:
    """The block's term with the same features as `term`, which is entered if it is the first."""
    length, index, feature = terms.length[run], terms.column[run], terms.feature[run]
    key = draws.scramble(np.uint64(block + 1))
    for k in range(length[term]):
        key = draws.scramble(key + index[term, k] + np.float64(feature[term, k]).view(np.uint64))
    slot = int(np.int64((key >> np.uint64(32)) * np.uint64(table.shape[1]) >> np.uint64(32)))
    while table[run, slot, 0] != END:
        other = table[run, slot, 0]
        same = table[run, slot, 1] == block and length[other] == length[term]
        for k in range(length[term]):
            same &= (index[other, k] == index[term, k]) & (feature[other, k] == feature[term, k])
        if same:
            return other
        slot = slot + 1 if slot + 1 < table.shape[1] else 0
    table[run, slot, 0], table[run, slot, 1] = term, block
    return term


@kernel
def _fill_table(terms: Terms, table: Array) -> None:
    for run in range(len(table)):
        for block in range(terms.first.shape[1]):
            term = terms.first[run, block]
            while term != END:
                _find(terms, table, run, block, term)
                term = terms.following[run, term]


@kernel
def _record(
    terms: Terms,
    used: Array,
    table: Array,
    runs: Array,
    blocks: Array,
    features: Array,
    values: Array,
    found: Array,
) -> None:
    check_design(blocks, features, values, len(runs), terms.reach.shape[1], terms.reach.shape[2])
    for row, run in enumerate(runs):
        for j, block in enumerate(blocks[row]):
            found[row, j] = END
            if math.isnan(values[row, j]):
                continue
            spare, length = used[run], 0
            if spare >= terms.total.shape[1]:
                raise ValueError("a posterior's update needs as many rows for each of its runs")
            for i, x in enumerate(features[row, min(j, features.shape[1] - 1)]):
                if x != 0:
                    if length == terms.column.shape[2]:
                        raise ValueError(
                            "evidence has more nonzero features than the model's width"
                        )
                    terms.column[run, spare, length], terms.feature[run, spare, length] = i, x
                    terms.reach[run, block, i] = max(terms.reach[run, block, i], abs(x))
                    length += 1
            terms.length[run, spare] = length
            found[row, j] = term = _find(terms, table, run, block, spare)
            if term == spare:
                terms.following[run, term], terms.first[run, block] = terms.first[run, block], term
                used[run] += 1
            terms.times[run, term] += 1
            terms.total[run, term] += values[row, j]
