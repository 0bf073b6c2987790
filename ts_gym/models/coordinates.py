"""The coordinates φ in which samplers work, and the way back from them to θ."""

import math
from typing import Any

import numpy as np

from ts_gym.models.base import Model
from ts_gym.numerics.compiled import Array, kernel
from ts_gym.numerics.streams import Purpose, Streams

_PRIOR_DRAWS = 2000


class Coordinates:
    """φ falls into `shape[0]` blocks of `shape[1]` numbers, whose posteriors are independent."""

    shape: tuple[int, int]
    are_weights = False  # whether φ = θ, with a block for each unit
    is_logarithm = False  # whether φ = ln θ
    is_gaussian = False  # whether the posterior of φ is exactly Gaussian
    has_boundary = False  # whether its density ends somewhere

    def __init__(self, model: Any) -> None:
        self.model = model

    def __deepcopy__(self, memo: dict[int, Any]) -> "Coordinates":
        return self  # they never change

    def theta(self, phi: Array) -> Array:
        """From (rows, blocks, d) to (rows, *model.shape)."""
        shape = self.model.shape
        return phi if self.shape == shape == phi.shape[1:] else phi.reshape((-1, *shape))

    def prior_draws(self, rng: Streams) -> Array:
        """(rows, blocks, d)."""
        raise NotImplementedError

    def prior_moments(self) -> tuple[Array, Array]:
        """The mean and variance of φ: (blocks, d) each."""
        raise NotImplementedError

    def prior_centre(self) -> Array:
        """Where to start looking for a mode."""
        return self.prior_moments()[0]

    def with_interior_mode(self, for_chain: bool) -> "Coordinates":
        """Coordinates that keep the mode off any boundary, for a method that works around it."""
        return self

    def noise_variance(self, mean: Array) -> Any:
        """Of one observation, on the scale of φ. Where that is unknown, the prior's variance."""
        return self.prior_moments()[1].ravel()

    def theta_moments(self, mean: Array, std: Array) -> tuple[Array, Array] | None:
        """The mean and standard deviation of θ when φ is Gaussian, if they have a closed form."""
        return None


class Unbounded(Coordinates):
    """For any model: one block, with a logarithm for θ's one bound, or a logit for its two."""

    def __init__(self, model: Model) -> None:
        self.model, self.shape = model, (1, math.prod(model.shape))
        model.sample(Streams.seeded([0], Purpose.INSPECTION))  # which checks the bounds too
        self.low, self.high = (np.full(model.shape, b, float).ravel() for b in model.bounds)
        if not (self.low < self.high).all():
            raise ValueError(f"{type(model).__name__}.bounds must be (low, high), with low < high")
        draws = self.prior_draws(Streams.seeded([0], Purpose.INSPECTION).repeat(_PRIOR_DRAWS))
        self._moments = draws.mean(axis=0), draws.var(axis=0)
        if not self._moments[1].all():
            raise ValueError(
                f"{type(model).__name__}.sample must return a θ whose entries all vary"
            )

    def theta(self, phi: Array) -> Array:
        return self.mapped(phi.reshape(len(phi), -1))[0]

    def mapped(self, phi: Array) -> tuple[Array, Array, Array, Array]:
        """For rows of φ: θ, dθ/dφ, the logarithm of that, and the logarithm's own slope."""
        out = np.empty((4, *phi.shape))
        _map(phi, self.low, self.high, out)
        return super().theta(out[0]), out[1], out[2], out[3]

    def prior_draws(self, rng: Streams) -> Array:
        theta = self.model.sample(rng).reshape(len(rng), -1)
        above, below = (
            np.log(np.where(np.isinf(gap), 1.0, gap).clip(1e-100))
            for gap in (theta - self.low, self.high - theta)
        )
        return np.where(np.isinf(self.low) & np.isinf(self.high), theta, above - below)[:, None]

    def prior_moments(self) -> tuple[Array, Array]:
        return self._moments


@kernel
def _map(phi: Array, low: Array, high: Array, out: Array) -> None:
    for row in range(len(phi)):
        for i in range(len(low)):
            x = min(max(phi[row, i], -300.0), 300.0)  # whose exponential is an ordinary number
            if math.isinf(low[i]) and math.isinf(high[i]):
                theta, slope, bend = phi[row, i], 1.0, 0.0
            elif math.isinf(high[i]):
                theta, slope, bend = low[i] + math.exp(x), math.exp(x), 1.0
            elif math.isinf(low[i]):
                theta, slope, bend = high[i] - math.exp(-x), math.exp(-x), -1.0
            else:
                up, down, width = 1 / (1 + math.exp(-x)), 1 / (1 + math.exp(x)), high[i] - low[i]
                theta, slope, bend = low[i] + width * up, width * up * down, down - up
            out[0, row, i], out[1, row, i] = theta, slope
            out[2, row, i], out[3, row, i] = math.log(slope), bend
