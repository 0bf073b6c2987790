"""Mean cumulative regrets ± standard errors, from plain independent simulations of the models."""

from typing import NamedTuple


class Reference(NamedTuple):
    env_id: str
    arguments: dict
    agent: str
    horizon: int
    runs: int
    regret: float
    error: float
    quick_runs: int  # enough for a test

    def deviations(self, regret, error):
        return (regret - self.regret) / (error**2 + self.error**2) ** 0.5


ARMS, RARE = {"probs": [0.9, 0.8, 0.7]}, {"prior": (1, [50, 100, 200])}
# fmt: off
REFERENCES = [Reference(*row) for row in [
    ("BernoulliBandit-v0", ARMS, "ts", 1000, 20_000, 11.08, 0.06, 4000),
    ("BernoulliBandit-v0", ARMS, "greedy", 1000, 20_000, 74.6, 0.5, 4000),
    ("BernoulliBandit-v0", {}, "ts", 1000, 20_000, 10.32, 0.06, 4000),
    ("BernoulliBandit-v0", {}, "greedy", 1000, 20_000, 35.1, 0.6, 4000),
    ("BernoulliBandit-v0", {"n_arms": 10}, "ts", 1000, 1500, 28.1, 0.4, 1500),
    ("BernoulliBandit-v0", RARE, "ts", 1000, 20_000, 2.82, 0.02, 4000),
    ("BernoulliBandit-v0", RARE, "ts:problem.prior=(1,1)", 1000, 20_000, 5.21, 0.02, 4000),
    ("DriftingBandit-v0", {}, "ts", 1000, 20_000, 36.74, 0.09, 4000),
    ("DriftingBandit-v0", {}, "ts:problem=BernoulliBandit", 1000, 20_000, 47.5, 0.2, 4000),
    ("BinomialBridge-v0", {}, "ts", 500, 10_000, 392.3, 1.1, 1000),
    ("BinomialBridge-v0", {}, "greedy", 500, 10_000, 1318, 7, 1000),
    ("CorrelatedBridge-v0", {}, "ts", 500, 1000, 257.1, 2.4, 80),
    ("CorrelatedBridge-v0", {}, "ts:problem=BinomialBridge", 500, 10_000, 460.1, 1.7, 1000),
    ("BinaryBridge-v0", {}, "ts", 1000, 777, 57.1, 0.8, 48),
    ("BinaryBridge-v0", {}, "ts:posterior=langevin", 1000, 777, 52.1, 0.8, 12),  # by Hamiltonian
    ("BinaryBridge-v0", {}, "greedy", 1000, 777, 24.7, 1.2, 100),
    ("ArticleRecommendation-v0", {}, "ts", 5000, 2000, 65.1, 0.5, 300),
    ("ArticleRecommendation-v0", {}, "greedy", 5000, 2000, 78.0, 2.2, 300),
    ("ProductAssortment-v0", {}, "ts", 500, 10_000, 22.8, 0.3, 2000),
    ("CascadingBandit-v0", {}, "ts", 5000, 1000, 197.9, 1.0, 200),
    ("CascadingBandit-v0", {}, "ucb:optimism=0.1", 5000, 1000, 167.3, 1.3, 200),
    ("CascadingBandit-v0", {}, "ucb", 5000, 1000, 793.2, 2.3, 200),
    ("CascadingBandit-v0", {"n_items": 1000, "n_slots": 100}, "ts", 20_000, 100, 70.5, 1.1, 8),
]]
# fmt: on
