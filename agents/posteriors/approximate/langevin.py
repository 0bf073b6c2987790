"""Langevin Monte Carlo (§5.3), preconditioned at the mode and Metropolis-adjusted.

The step is φ ← φ + εH⁻¹∇ln p + √(ε(2 − ε))·H^−½·W. The noise agrees with the tutorial's √(2ε) for
small ε, and makes a step of any size exact on a Gaussian. Where ε has to be small, a chain with
fresh noise at every step only diffuses, so by default W is carried on for a few steps, as momentum.
"""

import math
import warnings

import numpy as np

from agents.posteriors.approximate.laplace import LaplacePosterior, NewtonMethod
from agents.posteriors.base import ConvergenceWarning, Posterior
from agents.posteriors.regression import GAMMA, GAUSSIAN, NORMAL, Regression, as_regression
from agents.posteriors.solvers.density import Density, log_density
from agents.posteriors.solvers.newton import Fit
from ts_gym import checks
from ts_gym.models import Model
from ts_gym.numerics import draws
from ts_gym.numerics.compiled import Array, allocating_kernel, kernel
from ts_gym.numerics.streams import Streams
from ts_gym.numerics.triangular import solve, solve_transposed

# A step size is held as an angle, with ε = 1 − cos(angle). On a Gaussian, a step turns the position
# toward the noise by that angle, so a quarter turn leaves no trace of where it began.
_QUARTER_TURN = math.pi / 2
_TARGET_ACCEPTANCE = 0.8
_WARM_UP_ROUNDS = 15


class Langevin(NewtonMethod):
    """A persistent chain, which tunes its own step size and number of steps.

    Between draws it takes enough steps to bring their correlation down to about `correlation`, and
    warns if that needs more than `max_steps`. Without `momentum`, every step has fresh noise.
    """

    name = "langevin"

    def __init__(
        self,
        correlation: float = 0.04,
        momentum: bool = True,
        max_steps: int = 2000,
        tolerance: float = 0.25,
        max_iterations: int = 500,
    ) -> None:
        super().__init__(tolerance, max_iterations)
        self.correlation = checks.number("correlation", correlation, 1e-9, 0.9)
        self.momentum = checks.flag("momentum", momentum)
        self.max_steps = checks.whole("max_steps", max_steps, 1, 10**6)

    def start(self, model: Model, rng: Streams) -> Posterior:
        return LangevinPosterior(as_regression(model).with_interior_mode(for_chain=True), rng, self)


class LangevinPosterior(LaplacePosterior):
    """The chain's `position` is u = R(φ − mode), so it follows the posterior as that moves."""

    def __init__(self, regression: Regression, rng: Streams, method: Langevin) -> None:
        super().__init__(regression, rng, method)
        self._settings = method.correlation, method.momentum, method.max_steps
        self.position = np.zeros(self.fit.mode.shape)
        # For each chain: its angle, its acceptance rate, and the warm-up rounds still to do.
        self.tuning = np.tile([_QUARTER_TURN, 1.0, _WARM_UP_ROUNDS], (*self.fit.value.shape, 1))

    def sample(self, rng: Streams) -> Array:
        phi = np.empty((len(rng.runs), *self.regression.shape))
        chains = self.position, self.tuning, rng.state, rng.runs
        if not _sample(self._density, self.fit, *chains, *self._settings, phi):
            message = f"the Langevin chain did not mix in max_steps={self._settings[2]}"
            warnings.warn(message, ConvergenceWarning, stacklevel=1)
        return self.regression.theta(phi)

    def marginals(self, runs: Array, features: Array | None = None) -> None:
        return None  # the Gaussian fit only guides the chain


@allocating_kernel
def _sample(
    density: Density,
    fit: Fit,
    position: Array,
    tuning: Array,
    state: Array,
    runs: Array,
    correlation: float,
    momentum: bool,
    max_steps: int,
    out: Array,
) -> bool:
    mixed, work = True, np.empty((6, out.shape[2]))
    gaussian = density.prior == GAUSSIAN and density.likelihood == NORMAL
    # A random step size frees a chain that one size would leave stuck in a tail. Few dimensions
    # have the least even acceptance, above all near a boundary, and get spare moves.
    spread = 0.0 if gaussian else 0.5
    fewest = (
        1 if gaussian else math.ceil((20 if density.prior == GAMMA else 8) / out.shape[2] ** 0.4)
    )
    for row, run in enumerate(runs):
        for block in range(out.shape[1]):
            angle, acceptance, warm_up = tuning[run, block]
            while True:
                typical = angle * (1 - spread / 2)
                steps = min(int(_QUARTER_TURN / typical + 0.7), max_steps) if momentum else 1
                left = 1 - acceptance * (1 - math.cos(min(steps * typical, _QUARTER_TURN)))
                needed = math.log(correlation) / math.log(min(max(left, 1e-12), 1 - 1e-9))
                moves = min(max(math.ceil(needed), fewest), max(max_steps // steps, 1))
                u, phi = position[run, block], out[row, block]
                rate = _walk(
                    density, fit, run, block, u, angle, spread, steps, moves, state, phi, work
                )
                gain = 0.5 if warm_up > 0 or rate < 0.001 else 0.03
                angle = min(
                    max(angle * math.exp(gain * (rate - _TARGET_ACCEPTANCE)), 1e-4), _QUARTER_TURN
                )
                acceptance += gain * (rate - acceptance)
                if warm_up <= 0:
                    break
                warm_up -= 1
            tuning[run, block, 0], tuning[run, block, 1], tuning[run, block, 2] = (
                angle,
                acceptance,
                0,
            )
            mixed &= needed <= moves
    return mixed


@kernel
def _walk(
    density: Density,
    fit: Fit,
    run: int,
    block: int,
    u: Array,
    largest: float,
    spread: float,
    steps: int,
    moves: int,
    state: Array,
    phi: Array,
    work: Array,
) -> float:
    """Make `moves` of `steps` each from `u`, ending at `phi`. Returns the acceptance rate."""
    gradient, noise, new_u, new_gradient, new_phi = work[0], work[1], work[2], work[3], work[4]
    value = _evaluate(density, fit, run, block, u, phi, gradient, work[5:])
    for _ in range(500):
        if value > -np.inf:
            break
        # The posterior has moved, and left the chain beyond a boundary.
        for i in range(len(u)):
            u[i] *= 0.9
        value = _evaluate(density, fit, run, block, u, phi, gradient, work[5:])
    accepted = 0.0
    for _ in range(moves):
        angle = largest * (1 - spread * draws.uniform(state, run))
        pull, push, log_ratio, new_value = math.tan(angle / 2), math.sin(angle), -value, value
        for i in range(len(u)):
            noise[i], new_u[i], new_gradient[i] = draws.normal(state, run), u[i], gradient[i]
            log_ratio += noise[i] ** 2 / 2
        for _ in range(steps):
            for i in range(len(u)):
                noise[i] += pull * new_gradient[i]
                new_u[i] += push * noise[i]  # pull × push = ε, and push² = ε(2 − ε)
            new_value = _evaluate(density, fit, run, block, new_u, new_phi, new_gradient, work[5:])
            if not new_value > -np.inf:
                break
            for i in range(len(u)):
                noise[i] += pull * new_gradient[i]
        log_ratio += new_value
        for i in range(len(u)):
            log_ratio -= noise[i] ** 2 / 2
        chance = math.exp(min(log_ratio, 0.0)) if log_ratio > -np.inf else 0.0
        accepted += chance
        if draws.uniform(state, run) < chance:
            value = new_value
            for i in range(len(u)):
                u[i], gradient[i], phi[i] = new_u[i], new_gradient[i], new_phi[i]
    return accepted / moves


@kernel
def _evaluate(
    density: Density,
    fit: Fit,
    run: int,
    block: int,
    u: Array,
    phi: Array,
    gradient: Array,
    work: Array,
) -> float:
    """The log density at u. Fills in φ, and the gradient with respect to u."""
    for i in range(len(u)):
        phi[i] = u[i]
    solve(fit.factor[run, block], phi)
    for i in range(len(u)):
        phi[i] += fit.mode[run, block, i]
    value = log_density(density, run, block, phi, gradient, work[:0], work[0])
    solve_transposed(fit.factor[run, block], gradient)
    return value
