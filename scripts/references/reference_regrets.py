"""Mean cumulative regrets, from plain simulations that share no code with the library.

`python -m scripts.references.reference_regrets` runs them, and writes reference_regrets.json.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .plain_arms import arms, cascade
from .plain_binary_bridge import binary_bridge
from .plain_bridges import correlated_edges, independent_edges
from .plain_regressions import articles, assortment

FIGURES = Path(__file__).with_suffix(".json")


class Reference(NamedTuple):
    env_id: str
    arguments: dict
    agent: str
    horizon: int
    runs: int  # of the library, for the docs
    quick_runs: int  # of the library, for a test
    plain_runs: int
    simulate: Callable  # from (rng, runs, steps) to each run's regret

    @property
    def name(self):
        arguments = (f"{name}={value}" for name, value in self.arguments.items())
        return " ".join([self.env_id, *arguments, self.agent])

    @property
    def regret(self):
        return json.loads(FIGURES.read_text())[self.name]["regret"]

    @property
    def error(self):
        return json.loads(FIGURES.read_text())[self.name]["error"]

    def deviations(self, regret, error):
        return (regret - self.regret) / (error**2 + self.error**2) ** 0.5


ARMS, RARE = {"probs": [0.9, 0.8, 0.7]}, {"prior": (1, [50, 100, 200])}
# fmt: off
REFERENCES = [Reference(*row) for row in [
    ("BernoulliBandit-v0", ARMS, "ts", 1000, 20_000, 4000,
     30_000, partial(arms, rule="ts", **ARMS)),
    ("BernoulliBandit-v0", ARMS, "greedy", 1000, 20_000, 4000,
     30_000, partial(arms, rule="greedy", **ARMS)),
    ("BernoulliBandit-v0", {}, "ts", 1000, 20_000, 4000,
     30_000, partial(arms, rule="ts")),
    ("BernoulliBandit-v0", {}, "greedy", 1000, 20_000, 4000,
     30_000, partial(arms, rule="greedy")),
    ("BernoulliBandit-v0", {"n_arms": 10}, "ts", 1000, 1500, 1500,
     3000, partial(arms, rule="ts", n=10)),
    ("BernoulliBandit-v0", RARE, "ts", 1000, 20_000, 4000,
     30_000, partial(arms, rule="ts", **RARE)),
    ("BernoulliBandit-v0", RARE, "ts:problem.prior=(1,1)", 1000, 20_000, 4000,
     30_000, partial(arms, rule="ts", assumed=(1, 1), **RARE)),
    ("DriftingBandit-v0", {}, "ts", 1000, 20_000, 4000,
     15_000, partial(arms, rule="ts", drift=0.01, decay=0.01)),
    ("DriftingBandit-v0", {}, "ts:problem=BernoulliBandit", 1000, 20_000, 4000,
     15_000, partial(arms, rule="ts", drift=0.01)),
    ("BinomialBridge-v0", {}, "ts", 500, 10_000, 1000,
     4000, partial(independent_edges, rule="ts")),
    ("BinomialBridge-v0", {}, "greedy", 500, 10_000, 1000,
     4000, partial(independent_edges, rule="greedy")),
    ("CorrelatedBridge-v0", {}, "ts", 500, 1000, 80,
     120, correlated_edges),
    ("CorrelatedBridge-v0", {}, "ts:problem=BinomialBridge", 500, 10_000, 1000,
     4000, partial(independent_edges, rule="ts", correlated=True)),
    ("BinaryBridge-v0", {}, "ts", 1000, 777, 48,
     64, partial(binary_bridge, rule="laplace")),
    ("BinaryBridge-v0", {}, "ts:posterior=langevin", 1000, 777, 12,
     64, partial(binary_bridge, rule="hamiltonian")),
    ("BinaryBridge-v0", {}, "greedy", 1000, 777, 100,
     64, partial(binary_bridge, rule="greedy")),
    ("ArticleRecommendation-v0", {}, "ts", 5000, 2000, 300,
     1000, partial(articles, rule="ts")),
    ("ArticleRecommendation-v0", {}, "greedy", 5000, 2000, 300,
     1000, partial(articles, rule="greedy")),
    ("ProductAssortment-v0", {}, "ts", 500, 10_000, 2000,
     3000, assortment),
    ("CascadingBandit-v0", {}, "ts", 5000, 1000, 200,
     400, cascade),
    ("CascadingBandit-v0", {}, "ucb:optimism=0.1", 5000, 1000, 200,
     400, partial(cascade, optimism=0.1)),
    ("CascadingBandit-v0", {}, "ucb", 5000, 1000, 200,
     400, partial(cascade, optimism=1)),
    ("CascadingBandit-v0", {"n_items": 1000, "n_slots": 100}, "ts", 20_000, 100, 8,
     20, partial(cascade, items=1000, slots=100)),
]]
# fmt: on

if __name__ == "__main__":
    figures = {}
    for seed, row in enumerate(REFERENCES):
        began = time.process_time()
        totals = row.simulate(np.random.default_rng(seed), row.plain_runs, row.horizon)
        regret, error = totals.mean(), totals.std(ddof=1) / len(totals) ** 0.5
        figures[row.name] = {"regret": round(regret, 4), "error": round(error, 4)}
        seconds = time.process_time() - began
        print(f"{row.name}: {regret:.4g} ± {error:.2g}, in {seconds:.0f} s", flush=True)
    FIGURES.write_text(json.dumps(figures, indent=2) + "\n")
