"""Time the benchmark's rows here and in another checkout, in turns, and print the ratios.

    git worktree add ../before <commit>
    python scripts/slowdowns.py ../before [a pattern for the rows' names]

Each time is the least of a few rounds, and a row that looks slower gets more of them.
"""

import argparse
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROUNDS, MOST_ROUNDS, ALLOWED = 2, 10, 1.1
# So that both checkouts time the same model, whatever their defaults.
FIXED_PRIORS = {
    "LinearBandit-v0": {"prior_variance": 1},
    "TableBandit-v0": {"prior_variance": 1},
    "ShortestPath-v0": {"prior_variance": 1, "noise_variance": 1},
}


def use(checkout):
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded for the limit to reach it)
    from threadpoolctl import threadpool_limits

    sys.path.insert(0, str(checkout))
    threadpool_limits(1)


def cases():
    """(name, env, size, agent), where an agent of None stands for the env alone."""
    import gymnasium as gym
    from benchmarks import survey

    import ts_gym

    return [
        (f"{env_id} {size}× {agent or 'env'}", env_id, size, agent)
        for size in (1, 10)
        for env_id in ts_gym.env_ids()
        for agent in [None, *survey.agents_for(gym.make(env_id))]
    ]


def measure(env_id, size, agent, plan=None):
    """The µs through each interface, and the numbers of steps and runs that were timed."""
    import gymnasium as gym
    from benchmarks import survey, timing

    arguments = (survey.TENFOLD[env_id] if size > 1 else {}) | FIXED_PRIORS.get(env_id, {})
    if agent is None:
        envs = gym.make(env_id, **arguments), gym.make_vec(env_id, 256, **arguments)
        times = (timing.env_step(env, seconds=0.03, repeats=1) for env in envs)
        return dict(zip(["step", "vector step"], times, strict=True)), None
    plan = plan or survey.affordable(env_id, arguments, agent)
    return survey.times(env_id, arguments, agent, *plan), plan


def ratios(here, there, case):
    best, plan = [{}, {}], None
    for round_ in range(1, MOST_ROUNDS + 1):
        for pool, least in zip((there, here), best, strict=True):
            times, plan = pool.submit(measure, *case, plan).result()
            least |= {call: min(time, least.get(call, time)) for call, time in times.items()}
        found = {call: (best[1][call], best[1][call] / before) for call, before in best[0].items()}
        if round_ >= ROUNDS and max(ratio for _, ratio in found.values()) <= ALLOWED:
            break
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("pattern", nargs="?", default="")
    options, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    here, there = (
        ProcessPoolExecutor(1, spawn, use, [folder.resolve()])
        for folder in (Path(__file__).parent.parent, options.checkout)
    )
    ours = here.submit(cases).result()
    for name, *case in (case for case in there.submit(cases).result() if case in ours):
        if re.search(options.pattern, name):
            found = ratios(here, there, case)
            cells = [f"{call} {time:.3g} µs, ×{ratio:.2f}" for call, (time, ratio) in found.items()]
            is_slower = max(ratio for _, ratio in found.values()) > ALLOWED
            print(name, *cells, *["SLOWER"] * is_slower, sep=" | ", flush=True)
