"""Other bandit libraries, and a bare NumPy loop, on the same problems in the same run."""

import time

import gymnasium as gym
import numba
import numpy as np

from benchmarks import timing
from ts_gym.problems import BinomialBridge

ARMS, ARTICLES = "BernoulliBandit-v0", "ArticleRecommendation-v0"
_INSTANCES = 10


def river(env):
    from river import bandit, proba

    policy, arms = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=0), [0, 1, 2]
    return lambda _: policy.pull(arms), lambda _, arm, reward, info: policy.update(arm, reward == 1)


def mabwiser(env):
    from mabwiser.mab import MAB, LearningPolicy

    model = MAB([0, 1, 2], LearningPolicy.ThompsonSampling(), seed=0)
    model.fit([], [])
    return lambda _: model.predict(), lambda _, arm, reward, info: model.partial_fit(
        [arm], [reward]
    )


def vowpal_wabbit(env):
    from vowpalwabbit import Workspace

    model, generator, last = (
        Workspace("--cb_explore 3 --epsilon 0.02 --quiet"),
        np.random.default_rng(0),
        {},
    )

    def predict(context):
        last["features"] = "| " + " ".join(f"f{i}" for i, x in enumerate(context.tolist()) if x)
        last["chances"] = model.predict(last["features"])
        return min(int(np.searchsorted(np.cumsum(last["chances"]), generator.random())), 2)

    def update(_, arm, reward, info):
        model.learn(f"{arm + 1}:{-reward}:{last['chances'][arm]} {last['features']}")

    return predict, update


def bayesianbandits(env):
    import bayesianbandits as library

    arms = [
        library.Arm(arm, learner=library.BayesianGLM(alpha=1.0, link="logit")) for arm in range(3)
    ]
    agent = library.ContextualAgent(arms, library.ThompsonSampling(), random_seed=0)
    return (
        lambda context: agent.pull(context[None])[0],
        lambda context, arm, reward, info: agent.update(context[None], np.array([reward])),
    )


def gittins(env):
    import gittins as library

    state, arms, last = (
        library.create(bits=8, horizon=1e9),
        [(str(arm), {}) for arm in range(3)],
        {},
    )

    def predict(context):
        features = {f"f{i}": x for i, x in enumerate(context.tolist()) if x}
        last["record"] = library.decide(state, features, arms, 0.0, "benchmark")
        return last["record"].chosen

    return predict, lambda _, arm, reward, info: library.learn(
        state, last["record"].decision_id, reward, 0.0
    )


def pymab(runs=200, horizon=1000):
    import pymab as library
    from pymab.policies import BernoulliThompsonSamplingPolicy

    arms = library.BanditEnvironment(
        means=np.array([0.9, 0.8, 0.7]), reward_model=library.BernoulliReward()
    )
    config = library.ExperimentConfig(horizon=horizon, n_replicates=runs, seed=0)
    experiment = library.Experiment(
        environment=arms, policies={"ts": BernoulliThompsonSamplingPolicy(n_arms=3)}, config=config
    )
    return timing.per_call(experiment.run, repeats=1) / (runs * horizon)


def bare_arms(runs=2000, horizon=1000):
    generator, rows = np.random.default_rng(0), np.arange(runs)
    theta, alpha, beta = generator.random((runs, 3)), np.ones((runs, 3)), np.ones((runs, 3))
    best, regret, began = theta.max(axis=1), 0, time.process_time()
    for _ in range(horizon):
        arms = generator.beta(alpha, beta).argmax(axis=1)
        chances = theta[rows, arms]
        rewards = generator.random(runs) < chances
        alpha[rows, arms] += rewards
        beta[rows, arms] += ~rewards
        regret += best - chances
    return 1e6 * (time.process_time() - began) / (runs * horizon)


@numba.njit
def _paths(costs, tails, heads):
    paths, distance, arrival = (
        np.empty((len(costs), 20), np.int64),
        np.empty(121),
        np.empty(121, np.int64),
    )
    for run in range(len(costs)):
        distance[0], distance[1:], node = 0, np.inf, 120
        for edge in range(220):
            reached = distance[tails[edge]] + costs[run, edge]
            if reached < distance[heads[edge]]:
                distance[heads[edge]], arrival[heads[edge]] = reached, edge
        for stage in range(20):
            paths[run, stage], node = arrival[node], tails[arrival[node]]
    return paths


def bare_bridge(runs=250, horizon=500):
    problem, generator, rows = BinomialBridge(), np.random.default_rng(0), np.arange(runs)[:, None]
    ends = np.array(
        [[list(problem.graph).index(node) for node in edge] for edge in problem.edges]
    ).T.copy()
    mu, sigma = np.full((runs, 220), -0.5), np.ones((runs, 220))
    log_theta = generator.normal(mu, sigma)
    _paths(np.exp(log_theta), *ends)
    began = time.process_time()
    for _ in range(horizon):
        path = rows, _paths(np.exp(mu + sigma * generator.standard_normal(mu.shape)), *ends)
        measured, precision = (
            log_theta[path] + generator.standard_normal((runs, 20)),
            sigma[path] ** -2,
        )
        mu[path], sigma[path] = (
            (precision * mu[path] + measured) / (precision + 1),
            (precision + 1) ** -0.5,
        )
    return 1e6 * (time.process_time() - began) / (runs * horizon)


def _live(build, env_id):
    """The median time of a decision, and the mean regret, over a few instances."""
    results = []
    for instance in range(_INSTANCES):
        env = gym.make(env_id, instance_seed=instance)
        results.append(timing.decisions(*build(env), env, env.spec.max_episode_steps))
    costs, regrets = np.array(results).T
    return float(
        np.median(costs)
    ), f"{regrets.mean():.0f} ± {regrets.std(ddof=1) / _INSTANCES**0.5:.0f}"


def tables():
    own_arms, own_articles = _live(timing.ours, ARMS), _live(timing.ours, ARTICLES)
    batched_arms = timing.through_compare(ARMS, "ts", 10_000), ""
    batched_bridge = timing.through_compare("BinomialBridge-v0", "ts", 2000), ""
    contests = [
        ("3 arms, many runs", "a bare NumPy loop", lambda: (bare_arms(), ""), batched_arms),
        ("3 arms, many runs", "PyMAB", lambda: (pymab(), ""), batched_arms),
        ("bridge, many runs", "bare NumPy and Numba", lambda: (bare_bridge(), ""), batched_bridge),
        ("3 arms, one decision", "River", lambda: _live(river, ARMS), own_arms),
        ("3 arms, one decision", "MABWiser", lambda: _live(mabwiser, ARMS), own_arms),
        ("articles, one decision", "gittins", lambda: _live(gittins, ARTICLES), own_articles),
        (
            "articles, one decision",
            "Vowpal Wabbit",
            lambda: _live(vowpal_wabbit, ARTICLES),
            own_articles,
        ),
        (
            "articles, one decision",
            "bayesianbandits",
            lambda: _live(bayesianbandits, ARTICLES),
            own_articles,
        ),
    ]
    rows = []
    for job, peer, measure, (own_cost, own_regret) in contests:
        try:
            cost, regret = measure()
        except ModuleNotFoundError:
            print(f'{peer} is not installed: pip install ".[peers]"')
            continue
        rows.append(
            {
                "job": job,
                "peer": peer,
                "its µs": cost,
                "our µs": own_cost,
                "its ÷ ours": cost / own_cost,
                "its regret": regret,
                "our regret": own_regret,
            }
        )
    yield "peers", rows
