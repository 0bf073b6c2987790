"""What every posterior offers, and the settings objects that create them."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from ts_gym.immutable import Immutable
from ts_gym.models import Evidence, Model
from ts_gym.numerics.compiled import Array
from ts_gym.numerics.streams import Purpose, Streams


class ConvergenceError(RuntimeError):
    """A solver gave up before it found the answer."""


class ConvergenceWarning(RuntimeWarning):
    """A Markov chain mixes too slowly for its draws to be trusted."""


class Marginals(NamedTuple):
    """A Gaussian belief about each of some quantities: arrays of shape (rows, n)."""

    mean: Array
    std: Array
    noise_variance: Any  # of one observation of a quantity
    to_theta: Callable[[Array], Array] | None = None  # where the quantities are not θ itself


class Posterior:
    """The separate beliefs about θ of a batch of runs. Row i of a call belongs to `rng.runs[i]`.

    Its state is its attributes: arrays whose first axis is the run, numbers, and nested state.
    """

    def __init__(self, model: Model, rng: Streams) -> None:
        self.model = model

    def update(self, evidence: Evidence, rng: Streams) -> None:
        raise NotImplementedError

    def sample(self, rng: Streams) -> Array:
        """A draw of θ for each row: (rows, *model.shape)."""
        raise NotImplementedError

    def estimate(self, runs: Array) -> Array:
        """The θ that a greedy agent acts on: the mean where that is known, otherwise the mode."""
        raise NotImplementedError

    def moments(self, runs: Array) -> tuple[Array, Array] | None:
        """The mean and standard deviation of θ, where they have a closed form."""
        return None

    def marginals(self, runs: Array, features: Array | None = None) -> Marginals | None:
        """If the belief is Gaussian: of each parameter or, given `features`, each arm's score."""
        return None

    @property
    def current(self) -> "Posterior":
        """What draws come from, for a posterior that wraps another."""
        return self

    def bytes_per_step(self) -> int:
        """The most that one run's state can grow in a step."""
        return 0

    def restored(self) -> None:
        """Check state that was read from a file, and rebuild what is derived from it."""


class Conjugate(Posterior):
    """A posterior whose natural parameters are the prior's plus a term for each observation."""

    def natural(self) -> list[Array]:
        """Those parameters, as new arrays."""
        raise NotImplementedError

    def set_natural(self, parameters: list[Array]) -> None:
        raise NotImplementedError


class Method(Immutable):
    """A way to represent the posterior, with its settings."""

    name: ClassVar[str]

    def supports(self, model: Model) -> bool:
        raise NotImplementedError

    def start(self, model: Model, rng: Streams) -> Posterior:
        """The prior, for each of the runs of `rng`."""
        raise NotImplementedError

    def for_estimates(self) -> "Method":
        """The form of this default that suits an agent which never draws."""
        return self


class PriorOnly(Method):
    """Stays at the prior, for an agent that has no use for evidence."""

    name = "prior"

    def supports(self, model: Model) -> bool:
        return True

    def start(self, model: Model, rng: Streams) -> Posterior:
        return _Prior(model, rng)


class _Prior(Posterior):
    def estimate(self, runs: Array) -> Array:
        fixed = Streams.seeded([0], Purpose.INSPECTION)
        return self.model.sample(fixed).repeat(len(runs), axis=0)  # any repeatable θ will do

    def update(self, evidence: Evidence, rng: Streams) -> None:
        pass

    def sample(self, rng: Streams) -> Array:
        return self.model.sample(rng)
