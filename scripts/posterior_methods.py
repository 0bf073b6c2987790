"""The tables and the plot of docs/posteriors.md. It takes about 8 minutes on two cores."""

import gymnasium as gym
import numpy as np
from doc_tables import DOCS, figure, publish, with_error
from matplotlib.figure import Figure
from references import known_posteriors as known

import ts_gym
from agents.experiments import compare
from agents.posteriors.methods import METHODS, supported

PAGE, APPROXIMATIONS = (
    "posteriors.md",
    [name for name in METHODS if name not in ("learned", "exact")],
)
RUNS = {
    "BernoulliBandit-v0": 4000,
    "BinomialBridge-v0": 200,
    "CorrelatedBridge-v0": 200,
    "BinaryBridge-v0": 48,
    "ArticleRecommendation-v0": 160,
}


def methods_of(env):
    return supported(env.unwrapped.problem)


def support():
    for env_id in ts_gym.env_ids():
        valid = methods_of(gym.make(env_id))
        yield {"env": env_id} | {
            f"`{name}`": "default" if name == valid[0] else "yes" * (name in valid)
            for name in METHODS
        }


def errors():
    for problem, build in known.CASES.items():
        for n in 0, 10, 1000:
            truth, row = build(n), {"problem": problem, "steps": n}
            for name in APPROXIMATIONS:
                row[f"`{name}`"] = ""
                if name in methods_of(truth.env):
                    mean, variance, lag = truth.errors(
                        truth.agent(name).posterior.sample(20_000, seed=0)
                    )
                    row[f"`{name}`"] = f"{mean:.2f}, {variance:.0%}" + f", {lag:.2f}" * (
                        name in ("langevin", "gibbs")
                    )
            yield row


def regrets():
    for env_id, runs in RUNS.items():
        agents = {name: f"ts:posterior={name}" for name in methods_of(gym.make(env_id))}
        agents["greedy"] = "greedy"
        compare(env_id, agents, runs=runs, horizon=2, jobs=-1)  # loads the workers' kernels
        result = compare(env_id, agents, runs=runs, seed=1, jobs=-1)
        for name, row in result.summary().join(result.timing()).iterrows():
            yield {
                "env": env_id,
                "runs": runs,
                "posterior": "(greedy)" if name == "greedy" else f"`{name}`",
                "regret ± s.e.": with_error(row.regret, row.regret_se),
                "µs a step": figure(row.microseconds_per_step),
            }


def plot():
    """An article with two weights, after 25 clicks and 2 misses: a skewed, correlated posterior."""
    env = gym.make("ArticleRecommendation-v0", n_articles=1, n_features=2)
    users = [([1, 1], 1.0)] * 24 + [([1, 0], 1.0), ([1, 0], 0.0), ([1, 0], 0.0)]
    steps = [
        (np.array(users[i][0], np.float32), 0, users[i][1], None)
        for i in np.random.default_rng(0).permutation(len(users))
    ]
    grid, log_density = known.article_grid(steps)
    side, density = int(len(grid) ** 0.5), np.exp(log_density - log_density.max())
    ordered = np.sort(density)
    levels = ordered[np.searchsorted(ordered.cumsum() / ordered.sum(), [0.01, 0.1, 0.5])]
    picture = Figure(figsize=(10, 6.8), layout="constrained")
    for axes, name in zip(
        picture.subplots(2, 3, sharex=True, sharey=True).flat, APPROXIMATIONS, strict=True
    ):
        sample = known.Known(env, steps, None, None).agent(name).posterior.sample(700, seed=0)[:, 0]
        axes.scatter(*sample.T, s=7, alpha=0.5, color="tab:orange", linewidths=0)
        axes.contour(
            *grid.T.reshape(2, side, side),
            density.reshape(side, side),
            levels,
            colors="navy",
            linewidths=0.9,
        )
        axes.set(
            title=name,
            xlim=(-1.8, 3.3),
            ylim=(-0.7, 4.6),
            xlabel="first weight",
            ylabel="second weight",
        )
        axes.label_outer()
    picture.suptitle("700 draws of each method, over the true posterior's 50%, 90% and 99% regions")
    picture.savefig(DOCS / "images/posteriors.png", dpi=90)


if __name__ == "__main__":
    plot()
    for table in support, errors, regrets:
        publish(PAGE, table.__name__, list(table()))
