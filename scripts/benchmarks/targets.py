"""Speeds beside their targets.

The targets, and the times of the tutorial authors' code, are for a machine where NumPy's
`standard_normal` costs 12 ns a draw. Both are scaled by this machine's cost.
"""

import gymnasium as gym
import numpy as np

from agents import ThompsonSampling
from benchmarks import timing
from ts_gym.problems import ArticleRecommendation

ARMS, BRIDGE, ARTICLES = "BernoulliBandit-v0", "BinomialBridge-v0", "ArticleRecommendation-v0"
CORRELATED, BINARY, CASCADE = "CorrelatedBridge-v0", "BinaryBridge-v0", "CascadingBandit-v0"
LARGE_CASCADE = {"n_items": 1000, "n_slots": 100, "horizon": 20_000}
# (name, env, posterior, runs, other arguments, the authors' time, the target)
MANY_RUNS = [
    ("3 arms, exact", ARMS, "exact", 10_000, {}, 39, 0.25),
    ("drifting arms, exact", "DriftingBandit-v0", "exact", 10_000, {}, 30, 0.5),
    ("bridge, exact", BRIDGE, "exact", 2000, {}, 2030, 5),
    ("correlated bridge, exact", CORRELATED, "exact", 64, {}, 12_500, 100),
    ("correlated bridge, Gibbs", CORRELATED, "gibbs", 16, {}, 415_000, 400),
    ("correlated bridge, Langevin", CORRELATED, "langevin", 16, {}, 17_400, 600),
    ("correlated bridge, bootstrap", CORRELATED, "bootstrap", 16, {}, 86_000, 600),
    ("binary bridge, Laplace", BINARY, "laplace", 16, {}, 411_000, 400),
    ("binary bridge, Langevin", BINARY, "langevin", 8, {}, 469_000, 1000),
    ("binary bridge, bootstrap", BINARY, "bootstrap", 8, {}, 611_000, 2000),
    ("articles, Laplace", ARTICLES, "laplace", 400, {}, 11_300, 5),
    ("articles, Langevin", ARTICLES, "langevin", 32, {}, 49_000, 60),
    ("assortment, exact", "ProductAssortment-v0", "exact", 2000, {}, 495, 4),
    ("cascade 50 × 10, exact", CASCADE, "exact", 300, {}, 33, 3.5),
    ("cascade 1,000 × 100, exact", CASCADE, "exact", 16, LARGE_CASCADE, 116, 55),
    ("neural, ensemble of 30", "NeuralBandit-v0", "ensemble", 8, {}, 13_100, 1000),
]
# (name, env, targets: env.step, vector step, predict + update)
ONE_AT_A_TIME = [
    ("3 arms", ARMS, 6, 0.3, 8),
    ("articles", ARTICLES, 6, 0.3, 25),
    ("bridge", BRIDGE, 20, 4, 30),
]


def beside(measured, target):
    return {
        "µs": measured,
        "target": target,
        "target ÷ µs": target / measured,
        "met": "yes" if measured <= target else "**no**",
    }


def tables():
    draw = timing.normal_draw_nanoseconds()
    scale = draw / 12
    yield (
        "scale",
        f"A normal draw cost {draw:.1f} ns, so the targets below are scaled by {scale:.2f}.",
    )

    rows = []
    for name, env_id, posterior, runs, arguments, authors, target in MANY_RUNS:
        measured = timing.through_compare(env_id, f"ts:posterior={posterior}", runs, **arguments)
        rows.append(
            {
                "Thompson sampling on": name,
                **beside(measured, scale * target),
                "authors' code ÷ µs": scale * authors / measured,
            }
        )
    yield "many runs", rows

    rows = []
    for name, env_id, *targets in ONE_AT_A_TIME:
        calls = {
            "`env.step`": timing.env_step(gym.make(env_id)),
            "vector `step`, per sub-env of 256": timing.env_step(gym.make_vec(env_id, 256)),
            "`predict` + `update`": timing.predict_and_update(env_id),
        }
        for (call, measured), target in zip(calls.items(), targets, strict=True):
            rows.append({"call": call, "problem": name, **beside(measured, scale * target)})
    yield "one at a time", rows
    yield "long histories", [_growth(name) for name in ("online-newton", "ensemble", "laplace")]


def _growth(posterior):
    """The cost of a decision on continuous contexts, early and late."""
    agent, generator = (
        ThompsonSampling(problem=ArticleRecommendation(), posterior=posterior, seed=0),
        np.random.default_rng(0),
    )
    weights, costs = generator.normal(size=(3, 7)), []

    def run(steps):
        for context in generator.normal(size=(steps, 7)).astype(np.float32):
            began = timing.time.perf_counter()
            action, _ = agent.predict(context)
            chosen = timing.time.perf_counter()
            reward = float(generator.logistic() < weights[action] @ context)
            stepped = timing.time.perf_counter()
            agent.update(context, action, reward)
            costs.append(1e6 * (timing.time.perf_counter() - stepped + chosen - began))

    run(105_000)
    early, late = np.mean(costs[500:1500]), np.mean(costs[95_000:])
    return {
        "posterior": posterior,
        "µs at step 1,000": early,
        "µs at step 100,000": late,
        "ratio": late / early,
    }
