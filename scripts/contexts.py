"""Regret of Thompson sampling on made-up problems with a context, and what a million rows cost.

    python scripts/contexts.py [regret | size]

It prints the last two tables of docs/contexts.md.
"""

import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from agents import ThompsonSampling
from ts_gym.numerics.streams import Purpose, Streams
from ts_gym.problems import Decisions

# A world gives the contexts, each arm's expected reward, and the rewards unless they are clicks.


def line(rng, centre, scale):
    u = rng.uniform(-1, 1, (2000, 1))
    return centre + scale * u, u * [1, -1], u * [1, -1] + rng.normal(0, 0.25, (2000, 2))


def useless(rng):
    return rng.normal(size=(8000, 30)), np.tile(rng.uniform(0.03, 0.07, 5), (8000, 1)), None


def logistic(rng):
    contexts = rng.normal(size=(8000, 6))
    return contexts, expit(contexts @ rng.normal(size=(6, 3))), None


def embeddings(rng):
    topics = rng.integers(10, size=2000)
    vectors = rng.normal(size=(10, 384))[topics] + rng.normal(size=(2000, 384))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, rng.uniform(0.05, 0.15, (10, 4))[topics], None


def niches(rng):
    x = rng.normal(size=(8000, 8))
    return x, 0.05 + 0.2 * ((x[:, :4] > 0) & (abs(x[:, 1:5]) < 0.7)), None


def sales(rng):
    contexts = rng.normal(size=(8000, 3))
    chances = 0.02 + 0.03 * (contexts > 0)
    amounts = (rng.random(chances.shape) < chances) * rng.lognormal(-0.72, 1.2, chances.shape)
    return contexts, chances, amounts


WORLDS = {
    "2 arms paying ±u, which is seen as it is": (partial(line, centre=0, scale=1), 20),
    "The same, seen as 2020 + 5u": (partial(line, centre=2020, scale=5), 20),
    "The same, seen as 0.01u": (partial(line, centre=0, scale=0.01), 20),
    "5 arms near 5% clicks, 30 useless features": (useless, 60),
    "3 logistic arms, 6 features": (logistic, 30),
    "4 arms near 10% clicks, 384-number embeddings of 10 topics": (embeddings, 12),
    "4 arms at 5% clicks, and 25% in a niche of 8 features": (niches, 20),
    "3 arms, 2% or 5% buy by one feature each, log-normal amounts": (sales, 30),
}
MODELS = {
    "Forest": {},
    "Linear": {"model": "linear"},
    "Fixed prior": {"prior": 1.0},
    "No context": {"context": None},
}


def regret(world, runs, arguments):
    """All the runs in one batch, as `compare` plays them."""
    drawn = [world(np.random.default_rng(seed)) for seed in range(runs)]
    contexts, means = (np.stack([one[i] for one in drawn], axis=1) for i in (0, 1))
    if is_binary := drawn[0][2] is None:
        rewards = 1.0 * (np.random.default_rng(runs).random(means.shape) < means)
    else:
        rewards = np.stack([one[2] for one in drawn], axis=1)
    settings = {"context": contexts.shape[2], "rewards": "binary" if is_binary else "real"}
    agent = ThompsonSampling(problem=Decisions(range(means.shape[2]), **settings | arguments))
    agent.start(rng := Streams.seeded(range(runs), Purpose.AGENT))
    if not agent.problem.contextual:
        contexts = np.ones((len(means), runs, 1))
    totals = np.zeros(runs)
    for context, expected, paid in zip(contexts.astype("f4"), means, rewards, strict=True):
        choices = agent.choose(agent.belief.enriched(context, rng.runs), rng)
        agent.observe(context, choices, np.take_along_axis(paid, choices, 1), rng)
        totals += expected.max(axis=1) - np.take_along_axis(expected, choices, 1)[:, 0]
    return f"{totals.mean():,.1f} ± {totals.std(ddof=1) / runs**0.5:.1f}"


def regrets():
    print("| Problem | Steps | Runs |", " | ".join(MODELS), "|\n" + "| --- " * 7 + "|")
    for name, (world, runs) in WORLDS.items():
        steps = len(world(np.random.default_rng(0))[0])
        # A fixed prior takes 20 ms a step on the embeddings.
        counts = [2 if world is embeddings and "prior" in own else runs for own in MODELS.values()]
        cells = map(partial(regret, world), counts, MODELS.values())
        print(f"| {name} | {steps:,} | {runs} |", " | ".join(cells), "|", flush=True)


def sizes():
    print("| Features | Memory | Peak | File | Longest update | In all |\n" + "| --- " * 6 + "|")
    for features in 10, 100, 335:  # with the last, the kept rows are as large as they can be
        rng, seconds = np.random.default_rng(0), []
        for updates in 2, 10_000:  # the first round compiles
            agent = ThompsonSampling(problem=Decisions(range(10), features), seed=0)
            seconds.clear()
            tracemalloc.start()
            for _ in range(updates):
                x, arms = rng.random((100, features), "f4"), rng.integers(10, size=100)
                clicks = rng.random(100) < x[np.arange(100), arms] * x[:, 0]
                began = time.process_time()
                agent.update(x, arms, clicks)
                seconds.append(time.process_time() - began)
            memory = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        with tempfile.TemporaryDirectory() as folder:
            agent.save(path := Path(folder, "agent.zip"))
            cells = [f"{size / 1e6:.0f} MB" for size in (*memory, path.stat().st_size)]
        times = f"| {max(seconds):.2f} s | {sum(seconds):.0f} s |"
        print(f"| {features} |", " | ".join(cells), times, flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["regret", "size"]:
        {"regret": regrets, "size": sizes}[part]()
