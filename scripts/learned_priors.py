"""Measure learned priors against fixed ones, and update docs/your-decisions.md and your-graph.md.

    python scripts/learned_priors.py [--links FILE --weight COLUMN --source NODE --target NODE]

With a file of links, the trips are made on that network too.
"""

import argparse
from functools import partial
from pathlib import Path
from time import process_time

import gymnasium as gym
import networkx as nx
import numpy as np
from doc_tables import publish, with_error

from agents import ThompsonSampling
from agents.experiments import compare
from ts_gym.actions import Arms
from ts_gym.models import LinearModel
from ts_gym.problems import Decisions
from ts_gym.problems.contextual import ContextualProblem

STEPS_IN_ALL, JOURNEYS, TRIPS = 10**7, 20, 480
SPREAD, NOISE = 0.3, 0.2  # the deviations of ln(true time ÷ weight), and of a trip's log time


class KnownGaussianArms(ContextualProblem):
    """The true prior and noise of `LinearBandit-v0` with no features."""

    def __init__(self, n_arms, noise_std):
        self.actions = Arms(n_arms)
        self._set_features(0)
        self.model = LinearModel((n_arms, 1), 0, 1, noise_std**2)


def clicks(n_arms, prior=None, probs=None):
    """The env, its arguments, and the problems: learned, fixed and true."""
    truth = {"prior": prior} if prior else {"probs": probs}
    arms = partial(Decisions, range(n_arms))
    problems = arms(), arms(prior=(1, 1)), prior and arms(prior=prior)
    return "BernoulliBandit-v0", {"n_arms": n_arms} | truth, problems


def amounts(n_arms, noise_std, weights=None):
    arguments = {"n_arms": n_arms, "n_features": 0, "noise_std": noise_std, "weights": weights}
    arms = partial(Decisions, range(n_arms), rewards="real")
    problems = arms(), arms(prior=1), None if weights else KnownGaussianArms(n_arms, noise_std)
    return "LinearBandit-v0", arguments, problems


ARMS = {
    "50 from Beta(1, 100)": (clicks(50, (1, 100)), 20_000),
    "10 from Beta(1, 1)": (clicks(10, (1, 1)), 1000),
    "2 from Beta(1, 1)": (clicks(2, (1, 1)), 1000),
    "39 at 1%, and one at 10%": (clicks(40, probs=[0.01] * 39 + [0.1]), 5000),
    "10 from N(0, 1), noise 1": (amounts(10, 1), 1000),
    "50 from N(0, 1), noise 1": (amounts(50, 1), 1000),
    "25 from N(0, 1), noise 0.1": (amounts(25, 0.1), 1000),
    "39 at 0, and one at 1, noise 1": (amounts(40, 1, [0] * 39 + [1]), 3000),
    "7 at 0 with noise 0.1, and one at 1 with noise 3": (
        amounts(8, [0.1] * 7 + [3], [0] * 7 + [1]),
        3000,
    ),
}


def mean_and_error(values):
    return with_error(np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values)))


def compared(env, arguments, problem, runs, steps):
    """The mean regret of many runs in `compare`, and the time that they took."""
    agents = {"TS": partial(ThompsonSampling, problem=problem)}
    compare(env, agents, env_kwargs=arguments, runs=2, horizon=10, jobs=1)  # compiles the kernels
    began = process_time()
    result = compare(env, agents, env_kwargs=arguments, runs=runs, horizon=steps, jobs=1)
    return mean_and_error(result.totals()["TS"]), process_time() - began


def live(env, problem, steps):
    """The agent after so many steps, its regret, and the time in `predict` and `update`."""
    agent, regret, seconds = ThompsonSampling(problem=problem, seed=env.np_random_seed), 0, 0
    for _ in range(steps):
        began = process_time()
        action, _ = agent.predict(None)
        seconds += process_time() - began
        _, reward, *_, info = env.step(action)
        began = process_time()
        agent.update(None, action, reward, info)
        seconds += process_time() - began
        regret += info["regret"]
    return agent, regret, seconds


def started(env, seed, **arguments):
    env = gym.make(env, instance_seed=seed, **arguments).unwrapped
    env.reset(seed=seed)
    return env


def arms_row(name):
    (env, arguments, (learned, fixed, true)), steps = ARMS[name]
    play = partial(compared, env, arguments, runs=STEPS_IN_ALL // steps, steps=steps)
    (ours, our_seconds), (theirs, their_seconds) = play(learned), play(fixed)
    calls = [
        [live(started(env, seed, **arguments), problem, steps)[2] for problem in (learned, fixed)]
        for seed in range(5)
    ]
    return {
        "Arms": name,
        "Steps": steps,
        "Learned": ours,
        "Fixed": theirs,
        "True prior": play(true)[0] if true else "",
        "Time in `compare`": f"{our_seconds / their_seconds:.2f}",
        "Time in calls": f"{np.median(np.divide(*np.transpose(calls))):.2f}",
    }


def grid(side):
    """Two-way streets, whose weights lie between 1 and 3."""
    streets, generator = nx.grid_2d_graph(side, side), np.random.default_rng(side)
    for _, _, street in streets.edges(data=True):
        street["weight"] = generator.uniform(1, 3)
    return {"graph": streets, "source": (0, 0), "target": (side - 1, side - 1)}


def graph_rows(name, network):
    matched = {"prior_variance": SPREAD**2, "noise_variance": NOISE**2}
    problems = {
        label: gym.make("ShortestPath-v0", **network, **variances).unwrapped.problem
        for label, variances in {
            "learned": {},
            "true": matched,
            "both 1": {"prior_variance": 1, "noise_variance": 1},
        }.items()
    }
    found = {label: [] for label in problems}
    for seed in range(JOURNEYS):
        env = started("ShortestPath-v0", seed, **network, **matched)
        for label, problem in problems.items():
            env.reset(seed=seed)
            agent, regret, seconds = live(env, problem, TRIPS)
            edges = env.step(agent.predict(None, deterministic=True)[0])[-1]["observed"]
            estimate = agent.posterior.mean()[edges].sum() / env.theta[edges].sum()
            found[label].append((regret / TRIPS, estimate, seconds))
    batches = {
        label: compared("ShortestPath-v0", network | matched, problem, JOURNEYS, TRIPS)[1]
        for label, problem in problems.items()
    }
    for label, results in found.items():
        regrets, estimates, seconds = np.transpose(results)
        yield {
            "Graph": name,
            "Variances": label,
            "Regret a trip": mean_and_error(regrets),
            "Estimate ÷ truth": mean_and_error(estimates),
            "Time in `compare`": f"{batches[label] / batches['true']:.2f}",
            "Time in calls": f"{np.median(seconds / np.transpose(found['true'])[2]):.2f}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", dest="graph", type=Path)
    for option in ("--weight", "--source", "--target"):
        parser.add_argument(option)
    own = vars(parser.parse_args())
    publish("your-decisions.md", "arms", [arms_row(name) for name in ARMS])
    grids = [row for side in (4, 20) for row in graph_rows(f"{side} × {side} grid", grid(side))]
    publish("your-graph.md", "grids", grids)
    if own["graph"]:
        publish("your-graph.md", "links", list(graph_rows(own["graph"].name, own)))
