"""The seed of each run of a comparison."""

import numpy as np

from ts_gym.numerics.compiled import Array

_BLOCK = 2**16


def run_seeds(seed: int, runs: int) -> Array:
    """Numbers that no other `seed` uses, and that more `runs` only extend.

    SB3 and `np.random.seed` take just 32 bits, so those are shared out in blocks, one for each
    small seed. All other runs count up from a scrambled start above 2⁶², where two comparisons of
    10⁸ runs meet with a chance of 10⁻¹⁰.
    """
    start = 2**62 + (int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 3)
    seeds = start + np.arange(runs)
    if seed + 1 < _BLOCK:  # block 0 has the seeds that people choose, and may have trained on
        seeds[:_BLOCK] = (seed + 1) * _BLOCK + np.arange(min(runs, _BLOCK))
    return seeds


def format_1_run_seeds(seed: int, runs: int) -> Array:
    """What the results of format 1 were made with."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1) + np.arange(runs)
