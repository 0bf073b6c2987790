"""The trees and the kept rows, against plain Python."""

import copy

import numpy as np
import pytest

from agents import ThompsonSampling
from agents.posteriors.learned import forest, reservoir, trees
from ts_gym.problems import Decisions

RUN = np.zeros(1, int)


def fitted(rows=400, seed=0):
    """Its last refit is some way back, so the trees have both planted and inserted rows."""
    rng = np.random.default_rng(seed)
    contexts = np.column_stack([rng.normal(size=(rows, 2)), rng.random(rows) < 0.2]).astype("f4")
    arms = rng.choice(3, rows, p=[0.89, 0.1, 0.01])
    agent = ThompsonSampling(problem=Decisions(range(3), 3, "real"), seed=0)
    agent.update(contexts, arms, np.sin(3 * contexts[:, 0]) + rng.normal(size=rows))
    return agent.belief, contexts, arms


def path(nodes, root, context):
    visited = [root]
    while (node := nodes[visited[-1]])["feature"] >= 0:
        visited.append(node["child"] + (context[node["feature"]] > node["threshold"]))
    return visited


def test_each_node_sums_up_the_rows_that_reach_it():
    belief, contexts, arms = fitted()
    assert belief.kept.counts.fitted[0] < 390
    forests, (level, spread) = belief._grown(), belief.scaling.reward[0]
    for number in 0, 31:
        nodes = forests.nodes[0, number, : forests.sizes[0, number, 0]]
        counts, totals = np.zeros((2, len(nodes)))
        for row in filter(lambda row: forest.learns(number, row), range(400)):
            visited = path(nodes, arms[row], contexts[row])
            counts[visited] += 1
            totals[visited] += (belief.kept.rows.rewards[0, row] - level) / spread
            # Rewards all differ, so only the limit on depth can leave two in one leaf.
            assert nodes[visited[-1]]["count"] == 1 or len(visited) == 1 + trees.MAX_DEPTH
        assert 270 < counts[:3].sum() < 330
        np.testing.assert_array_equal(nodes["count"], counts)
        np.testing.assert_allclose(nodes["total"], totals, atol=1e-3)


def test_features_are_shrunken_means_along_the_paths():
    belief, contexts, _ = fitted()

    def lift(nodes, arm, worth):
        usual = estimate = nodes[arm]["total"] / (nodes[arm]["count"] + 1)
        for node in nodes[path(nodes, arm, contexts[7])]:
            estimate = (node["total"] + worth * estimate) / (node["count"] + worth)
        return estimate - usual

    every_tree = belief._grown().nodes[0]
    own = np.mean([[[lift(t, a, w) for w in (0.5, 60)] for a in range(3)] for t in every_tree], 0)
    rivals = [np.delete(own, arm, axis=0).mean() for arm in range(3)]
    expected = np.append(contexts[7], np.column_stack([own, rivals]))
    np.testing.assert_allclose(belief.enriched(contexts[7:8], RUN)[0], expected, atol=1e-5)


def test_a_row_s_own_reward_never_reaches_its_held_out_features():
    belief, _, _ = fitted()
    changed = copy.deepcopy(belief)
    changed.kept.rows.rewards[0, 5] += 50
    before, after = (one._held_out_features(RUN, np.arange(400))[0] for one in (belief, changed))
    np.testing.assert_array_equal(before[5], after[5])
    assert (before != after).any(axis=1).mean() > 0.3


@pytest.mark.parametrize("most_rows", [25_000, 100])
def test_a_copy_grows_the_same_trees_again(most_rows, monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_ROWS", most_rows)
    belief, contexts, _ = fitted()
    twin, runs = copy.deepcopy(belief), RUN.repeat(400)
    assert twin._forests is None
    np.testing.assert_array_equal(twin.enriched(contexts, runs), belief.enriched(contexts, runs))


def test_the_kept_rows_are_a_bounded_and_even_sample_that_spares_rare_arms(monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 1000)
    belief, contexts, arms = fitted(rows=12_000)
    rows, used = belief.kept.rows, belief.kept.counts.used[0]
    assert 800 <= used <= rows.arms.shape[1] == 1000
    sizes = np.bincount(rows.arms[0, :used])
    assert sizes[2] == (arms == 2).sum()
    assert sizes[0] == pytest.approx(sizes[1], rel=0.15)
    times = np.flatnonzero(np.isin(contexts[:, 0], rows.contexts[0, :used, 0]) & (arms == 0))
    assert np.quantile(times, [0.25, 0.5, 0.75]) == pytest.approx([3000, 6000, 9000], abs=900)


def test_more_arms_than_slots_still_leave_room(monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 20)
    agent = ThompsonSampling(problem=Decisions(range(50), 1), seed=0)
    agent.update(np.arange(100.0)[:, None], np.arange(100) % 50, np.arange(100) % 2)
    assert agent.belief.kept.counts.plays.tolist() == [[2] * 50]
    assert agent.belief.kept.counts.used[0] < 20
