"""Posteriors take evidence and give draws. These are the settings objects that select one."""

from agents.posteriors.base import ConvergenceError, ConvergenceWarning, Method, Posterior
from agents.posteriors.bootstrap import Bootstrap
from agents.posteriors.ensemble import Ensemble
from agents.posteriors.exact import Exact
from agents.posteriors.gibbs import Gibbs
from agents.posteriors.incremental import OnlineNewton
from agents.posteriors.langevin import Langevin
from agents.posteriors.laplace import Laplace

__all__ = [
    "Bootstrap",
    "ConvergenceError",
    "ConvergenceWarning",
    "Ensemble",
    "Exact",
    "Gibbs",
    "Langevin",
    "Laplace",
    "Method",
    "OnlineNewton",
    "Posterior",
]
