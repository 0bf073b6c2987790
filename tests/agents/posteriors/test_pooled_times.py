"""Travel times whose noise, level and spread are learned from the trips."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pytest

from agents import ThompsonSampling
from agents.posteriors import Exact
from ts_gym.problems import ShortestPath

EDGES, SPREAD, NOISE = 400, 0.09, 0.04
WEIGHTS = np.linspace(1, 5, EDGES)
ROAD = nx.DiGraph([(i, i + 1, {"weight": w}) for i, w in enumerate(WEIGHTS)])
ROAD.add_edge(0, EDGES, weight=7)  # never driven
TRUTH = WEIGHTS * np.exp(np.random.default_rng(0).normal(0, SPREAD**0.5, EDGES))


def trips(count, truth=TRUTH):
    return truth * np.exp(np.random.default_rng(1).normal(-NOISE / 2, NOISE**0.5, (count, EDGES)))


def after(times, posterior=None, **given):
    """The means and deviations of the road's edges, and then of the one that is never driven."""
    problem = ShortestPath(ROAD, 0, EDGES, **given)
    agent = ThompsonSampling(problem=problem, posterior=posterior, seed=0)
    order = [problem.edges.index(edge) for edge in [*nx.path_graph(EDGES + 1).edges, (0, EDGES)]]
    action = problem.encode(list(range(EDGES + 1)))
    for trip in times:
        outcome = np.append(trip, 0)[np.argsort(order)]
        agent.update(None, action, -trip.sum(), {"observed": outcome > 0, "outcome": outcome})
    return agent.posterior.mean()[order], agent.posterior.std()[order]


@pytest.mark.parametrize("given", [{}, {"noise_variance": NOISE}, {"prior_variance": SPREAD}])
def test_beliefs_approach_those_under_the_true_variances(given):
    mean, std = after(trips(6), **given)
    true_mean, true_std = after(trips(6), prior_variance=SPREAD, noise_variance=NOISE)
    assert mean[:-1] == pytest.approx(true_mean[:-1], rel=0.03)
    assert mean[-1] == pytest.approx(true_mean[-1], rel=0.07)
    assert std == pytest.approx(true_std, rel=0.15)


def test_weights_need_not_be_in_the_units_of_the_times():
    assert np.array(after(60 * trips(3))) == pytest.approx(60 * np.array(after(trips(3))))


def test_what_is_given_is_not_learned():
    assert after(60 * trips(3), prior_variance=0.5)[0][-1] == pytest.approx(7)
    # ln θ has the mean of the log times, plus half the noise variance.
    times = trips(40)
    expected = np.exp(np.log(times).mean(axis=0) + 0.5 / 2)
    assert np.mean(after(times, noise_variance=0.5)[0][:-1] / expected) == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize("forgetting", [Exact(decay=0.2), Exact(window=5)], ids=str)
def test_the_level_and_the_noise_forget_too(forgetting):
    mean, _ = after([*trips(10), *trips(40, 3 * TRUTH)], forgetting)
    assert np.mean(mean[:-1] / TRUTH) == pytest.approx(3, rel=0.03)
    assert mean[-1] == pytest.approx(21, rel=0.1)


def test_a_route_that_is_far_quicker_than_its_weights_is_found_on_a_small_graph():
    edges = {"graph": [(0, 1, 5), (1, 2, 5), (0, 2, 20)], "source": 0, "target": 2}
    env = gym.make("ShortestPath-v0", **edges, true_times=[5, 5, 4], noise_variance=0.01)
    untold = gym.make("ShortestPath-v0", **edges).unwrapped.problem
    for seed in range(5):
        agent = ThompsonSampling(env, problem=untold, seed=seed).learn(200)
        assert untold.decode(agent.predict(None, deterministic=True)[0]) == [0, 2]
