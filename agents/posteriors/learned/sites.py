"""Expectation propagation for a probit likelihood (Minka, 2001).

A click is not Gaussian evidence about its score η. It is replaced by a *site*: the Gaussian
measurement of η, with some precision and value, that would leave the belief about η with the same
mean and variance as the click does. A regression on the sites is then an ordinary Gaussian one.
"""

import math

from ts_gym.numerics.compiled import Array, kernel

_STEP = 0.7  # all the sites are revised at once, so each goes only part of the way


@kernel
def probit_site(mean: float, variance: float, reward: float) -> tuple[float, float]:
    """The precision and value that stand for `reward`, if η was N(`mean`, `variance`) before."""
    sign, spread = 2 * reward - 1, math.sqrt(1 + variance)
    z = sign * mean / spread
    ratio, excess = _mills(z)
    shrinkage = ratio * excess  # of the variance of η + N(0, 1), once its sign is known
    return shrinkage / (1 + variance * (1 - shrinkage)), mean + sign * spread / excess


@kernel
def revise(site: Array, mean: float, variance: float, reward: float) -> None:
    """Match a site again, given a belief about η that already includes it."""
    precision, value = site[0], site[1]
    others = 1 - precision * variance  # the share of the belief's precision that is not the site's
    if others > 1e-3:
        without = (mean - precision * variance * value) / others
        new_precision, new_value = probit_site(without, variance / others, reward)
        site[0] = (1 - _STEP) * precision + _STEP * new_precision
        site[1] = new_value + (value - new_value) * (1 - _STEP) * precision / (site[0] + 1e-300)


@kernel
def probit_noise(score: float) -> float:
    """The variance of the Gaussian measurement that tells as much as one reward: Φ(1 − Φ) / φ²."""
    z = min(abs(score), 6.0)
    return 1 / (_mills(z)[0] * _mills(-z)[0])


@kernel
def _mills(z: float) -> tuple[float, float]:
    """φ(z) / Φ(z), and that plus z."""
    if z < -25:  # both would soon underflow
        excess = 1 / (-z - 2 / z)
        return excess - z, excess
    ratio = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
    return ratio, ratio + z
