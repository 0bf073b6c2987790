"""Which posterior is exact for which model."""

from collections.abc import Callable
from typing import TypeVar

from agents.posteriors.base import Posterior
from ts_gym import checks
from ts_gym.models import Model
from ts_gym.models.base import matches_density

Kind = TypeVar("Kind", bound=type[Posterior])


def conjugate_to(model: type[Model]) -> Callable[[Kind], Kind]:
    """A class decorator: this posterior, built from (model, rng), is the exact one for `model`.

    It serves the model's subclasses too, unless they change its prior or likelihood.
    """
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise checks.refusal("the argument of conjugate_to", "a subclass of Model", model)

    def register(posterior: Kind) -> Kind:
        model.conjugate = posterior  # on the class, so that it travels with it to workers
        return posterior

    return register


def conjugate_of(model: Model) -> type[Posterior] | None:
    return model.conjugate if matches_density(model, "conjugate") else None
