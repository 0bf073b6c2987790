"""Mistakes and time on a folder of labelled tables, beside Vowpal Wabbit and bayesianbandits.

    python scripts/tables.py FOLDER [--rows 10000] [--shuffles 10] [--only forest linear]

A table's class is in its column `label`. One without that column is read as having no header, and
its class first. Every learner sees the same features in the same orders, and learns only whether
its guess was right. The peers need `pip install ".[peers]"`.
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import ts_gym  # noqa: F401  (registers the envs)
from agents import ThompsonSampling

SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx"}


def ours(model, problem, seed):
    agent = ThompsonSampling(problem=problem.replace(model=model), seed=seed)
    return np.asarray, lambda x: agent.predict(x)[0], agent.update


def vowpal_wabbit(options, problem, seed):
    from vowpalwabbit import Workspace

    arms, generator, chances = range(len(problem.classes)), np.random.default_rng(seed), []
    learner = Workspace(f"--cb_explore_adf {options} -q sa --quiet --random_seed {seed}")

    def prepare(x):
        shared = "shared |s " + " ".join(f"{j}:{x[j]:.6g}" for j in np.flatnonzero(x))
        return [shared, *(f"|a arm{arm}" for arm in arms)]

    def predict(lines):
        chances[:] = learner.predict(lines)
        return min(int(np.searchsorted(np.cumsum(chances), generator.random())), arms[-1])

    def update(lines, arm, reward):
        lines[1 + arm] = f"0:{-reward}:{chances[arm]} {lines[1 + arm]}"
        learner.learn(lines)

    return prepare, predict, update


def bayesianbandits(problem, seed):
    import bayesianbandits as library

    arms = [
        library.Arm(arm, learner=library.NormalInverseGammaRegressor())
        for arm in range(len(problem.classes))
    ]
    agent = library.ContextualAgent(arms, library.ThompsonSampling(), random_seed=seed)
    return (
        lambda x: np.append(1.0, x)[None],
        lambda x: agent.pull(x)[0],
        lambda x, arm, reward: agent.update(x, np.array([reward])),
    )


# Each gives (prepare, predict, update). The first, which converts a row, is not timed.
LEARNERS = {
    "forest": partial(ours, "forest"),
    "linear": partial(ours, "linear"),
    "vw-epsilon": partial(vowpal_wabbit, "--epsilon 0.02"),
    "vw-squarecb": partial(vowpal_wabbit, "--squarecb --gamma_scale 1000"),
    "vw-cover": partial(vowpal_wabbit, "--cover 4 --psi 0.01 --nounif"),
    "bayesianbandits": bayesianbandits,
}


def open_table(path):
    try:
        return gym.make("TableBandit-v0", data=path, label="label")
    except ValueError as error:
        try:
            return gym.make("TableBandit-v0", data=path, label=0, header=False)
        except ValueError:
            raise error from None


def play(env, learner, rows, seed):
    """The mistakes in one shuffle, and the learner's CPU time in µs a step."""
    prepare, predict, update = learner(env.unwrapped.problem, seed)
    observation, mistakes, seconds = env.reset(seed=seed)[0], 0, 0.0
    for _ in range(rows):
        x = prepare(observation)
        began = time.process_time()
        arm = predict(x)
        seconds += time.process_time() - began
        observation, reward, *_ = env.step(arm)
        began = time.process_time()
        update(x, arm, reward)
        seconds += time.process_time() - began
        mistakes += 1 - reward
    return mistakes, 1e6 * seconds / rows


def measure(env, learner, rows, shuffles):
    play(env, learner, min(rows, 100), 0)  # compiles, and imports
    mistakes, times = np.array([play(env, learner, rows, seed) for seed in range(shuffles)]).T
    error = f" ± {mistakes.std(ddof=1) / shuffles**0.5:.0f}" if shuffles > 1 else ""
    return f"{mistakes.mean():,.0f}{error} ({times.mean():,.0f} µs)"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000, help="the most rows in a shuffle")
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    settings = parser.parse_args(arguments)
    paths = [path for path in sorted(settings.folder.glob("*")) if SUFFIXES & set(path.suffixes)]
    if not paths or min(settings.rows, settings.shuffles) < 1:
        parser.error(f"it needs a table in {settings.folder}, and at least one row and one shuffle")

    print("| Table | Rows |", " | ".join(settings.only), "|")
    print("| --- " * (2 + len(settings.only)) + "|")
    for path in paths:
        try:
            env = open_table(path)
        except ValueError as error:
            print(f"{path.name} is left out: {error}", file=sys.stderr)
            continue
        rows, cells = min(settings.rows, env.unwrapped.simulator.default_horizon()), []
        for name in settings.only:
            try:
                cells.append(measure(env, LEARNERS[name], rows, settings.shuffles))
            except ModuleNotFoundError as error:
                cells.append(f"needs {error.name}")
        print(f"| {path.name.partition('.')[0]} | {rows:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
