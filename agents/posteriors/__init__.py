"""Posteriors take evidence and give draws. These are the settings objects that select one."""

from agents.posteriors.approximate.bootstrap import Bootstrap
from agents.posteriors.approximate.ensemble import Ensemble
from agents.posteriors.approximate.gibbs import Gibbs
from agents.posteriors.approximate.incremental import OnlineNewton
from agents.posteriors.approximate.langevin import Langevin
from agents.posteriors.approximate.laplace import Laplace
from agents.posteriors.base import ConvergenceError, ConvergenceWarning, Method, Posterior
from agents.posteriors.exact.method import Exact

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
