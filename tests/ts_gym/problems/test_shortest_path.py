"""ShortestPath-v0 on users' own graphs."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from agents import Agent, ThompsonSampling
from agents.experiments import compare
from agents.experiments.cli import app
from agents.posteriors.methods import supported
from ts_gym.problems import ShortestPath

ROADS = [("a", "b", 2.0), ("b", "d", 2.5), ("a", "c", 1.0), ("c", "d", 5.0), ("c", "b", 0.0)]
FRAME = pd.DataFrame(ROADS, columns=["from", "to", "weight"])


def make(graph=ROADS, source="a", target="d", **arguments):
    return gym.make("ShortestPath-v0", graph=graph, source=source, target=target, **arguments)


def by_edge(env, values):
    return dict(zip(env.unwrapped.problem.edges, values, strict=True))


def random_multigraph(seed, kind):
    """A ring with chords, loops, parallel edges and edges of length zero."""
    generator = np.random.default_rng(seed)
    graph = nx.cycle_graph(12, kind)
    graph.add_edges_from(generator.integers(12, size=(40, 2)).tolist())
    for *_, data in graph.edges(data=True):
        data["weight"] = generator.exponential() * (generator.random() > 0.2)
    return graph


@pytest.mark.parametrize("kind", [nx.MultiDiGraph, nx.MultiGraph])
def test_search_agrees_with_networkx(kind):
    for seed in range(50):
        graph = random_multigraph(seed, kind)
        env = make(graph, 0, 6, true_times="weight")
        problem, times = env.unwrapped.problem, env.unwrapped.theta
        env.reset(seed=0)
        info = env.step(times / times.max() - 1)[-1]
        length = nx.shortest_path_length(graph, 0, 6, "weight")
        driven = problem.decode_edges(info["action"])
        assert -info["optimal_reward"] == pytest.approx(length)
        assert sum(graph.edges[edge]["weight"] for edge in driven) == pytest.approx(
            length, abs=1e-5
        )
        assert problem.decode_edges(problem.encode(driven)) == driven


@pytest.mark.parametrize(
    "form", ["list", "dict", "attributes", "frame", "file", "graph", "renamed"]
)
def test_every_form_gives_the_same_prior(form, tmp_path):
    FRAME.to_csv(tmp_path / "roads.csv")
    renamed = FRAME.set_axis(["tail", "head", "km"], axis=1)
    arguments = {
        "list": {"graph": ROADS},
        "dict": {"graph": {(u, v): w for u, v, w in ROADS}},
        "attributes": {"graph": [(u, v, {"km": w}) for u, v, w in ROADS], "weight": "km"},
        "frame": {"graph": FRAME},
        "file": {"graph": tmp_path / "roads.csv"},
        "graph": {"graph": nx.from_pandas_edgelist(FRAME, "from", "to", True, nx.DiGraph)},
        "renamed": {"graph": renamed, "from_column": "tail", "to_column": "head", "weight": "km"},
    }[form]
    env = make(**arguments)
    means = by_edge(env, ThompsonSampling(env).posterior.mean())
    assert means == pytest.approx({(u, v): weight for u, v, weight in ROADS})


def test_edge_lists_are_one_way_unless_said_otherwise():
    with pytest.raises(ValueError, match=r"no route .* one-way"):
        make(source="d", target="a")
    env = make(source="d", target="a", directed=False, true_times="weight")
    assert env.unwrapped.optimal_path() == ["d", "b", "c", "a"]


def test_without_weights_the_bridge_s_prior_applies():
    env = make(nx.grid_2d_graph(3, 3), (0, 0), (2, 2))
    bridge = gym.make("BinomialBridge-v0", n_stages=4)
    ours, theirs = (ThompsonSampling(one).posterior for one in (env, bridge))
    assert np.array_equal([ours.mean(), ours.std()], [theirs.mean(), theirs.std()])
    assert "no weights" in env.unwrapped.note


@pytest.mark.parametrize("form", ["list", "dict", "column"])
def test_true_times_are_used_and_hidden_from_agents(form):
    times = {(u, v): 3 * weight for u, v, weight in ROADS}
    given = {"list": list(times.values()), "dict": times, "column": "truth"}[form]
    env = make(FRAME.assign(truth=times.values()), true_times=given)
    assert by_edge(env, env.unwrapped.theta) == times
    problem = env.unwrapped.problem
    for graph in problem.graph, problem.arguments["graph"]:
        assert all(list(data) == ["weight"] for *_, data in graph.edges(data=True))
    assert env.unwrapped.note == ""
    assert "simulated" in make().unwrapped.note


@pytest.mark.parametrize("posterior", supported(make().unwrapped.problem))
def test_an_edge_of_length_zero_stays_a_known_constant(posterior):
    env = make(true_times="weight")
    agent = ThompsonSampling(env, posterior=posterior, seed=0).learn(200)
    assert not by_edge(env, agent.posterior.sample(20).T)["c", "b"].any()
    action, _ = agent.predict(None, deterministic=True)
    assert agent.problem.decode(action) == ["a", "c", "b", "d"]


def test_parallel_edges_are_told_apart_by_key():
    frame = pd.DataFrame({"u": "a", "v": "d", "road": ["toll", "free"], "truth": [1, 9]})
    env = make(frame, key_column="road", true_times="truth")
    agent = ThompsonSampling(env, seed=0).learn(50)
    action, _ = agent.predict(None, deterministic=True)
    assert agent.problem.decode_edges(action) == [("a", "d", "toll")]
    with pytest.raises(ValueError, match="parallel edges"):
        agent.problem.encode(["a", "d"])


def test_regret_falls_on_a_graph_with_cycles():
    result = compare("ShortestPath-v0", {"TS": ThompsonSampling}, runs=50, horizon=300, jobs=1)
    row = result.summary().loc["TS"]
    assert row.final_regret_per_step < 0.4 * row.regret / 300


@pytest.mark.slow
def test_a_graph_of_100_000_edges():
    graph = nx.grid_2d_graph(225, 225)
    env = make(graph, (0, 0), (224, 224))
    nx.set_edge_attributes(graph, by_edge(env, env.unwrapped.theta), "time")
    env.reset(seed=0)
    info = env.step(ThompsonSampling(env, seed=0).learn(3).predict(None)[0])[-1]
    assert len(graph.edges) > 100_000
    length = nx.shortest_path_length(graph, (0, 0), (224, 224), "time")
    assert -info["optimal_reward"] == pytest.approx(length)


@pytest.mark.parametrize("kind", [nx.MultiDiGraph, nx.MultiGraph])
def test_a_saved_agent_keeps_its_graph(kind, tmp_path):
    graph = nx.relabel_nodes(random_multigraph(1, kind), lambda node: ("stop", node))
    agent = ThompsonSampling(make(graph, ("stop", 0), ("stop", 6)), seed=0).learn(30)
    agent.save(tmp_path / "agent")
    loaded = Agent.load(tmp_path / "agent")
    assert loaded.problem.edges == agent.problem.edges
    for _ in range(5):
        ours, theirs = (one.problem.decode_edges(one.predict(None)[0]) for one in (agent, loaded))
        assert ours == theirs


def test_a_series_of_true_times_is_read_by_label():
    frame = FRAME.set_axis(list("vwxyz"))
    by_ends = 3 * frame.set_index(["from", "to"]).weight
    for graph, times in (frame, 3 * frame.weight), (ROADS, 3 * FRAME.weight), (ROADS, by_ends):
        env = make(graph, true_times=times.iloc[[1, 0, 3, 2, 4]])
        assert by_edge(env, env.unwrapped.theta) == by_ends.to_dict()
    with pytest.raises(ValueError, match="its index must name each edge"):
        make(ROADS, true_times=frame.weight)


def test_lengths_may_be_text_as_in_graphml(tmp_path):
    written = nx.DiGraph([(u, v, {"length": str(w), "oneway": "True"}) for u, v, w in ROADS])
    nx.write_graphml(written, tmp_path / "roads.graphml")
    graph = nx.read_graphml(tmp_path / "roads.graphml")
    problem = make(graph, weight="length").unwrapped.problem
    assert sorted(problem.graph.edges(data="weight")) == sorted(ROADS)
    with pytest.raises(ValueError, match=r"pass weight=.*\('length'\)"):
        make(graph)


def test_positions_come_from_nodes_or_a_table(tmp_path):
    places = {"a": (0, 0), "b": (1, 3), "c": (1, -1), "d": (2, 0)}
    nodes = pd.DataFrame([(n, *xy) for n, xy in places.items()], columns=["id", "lon", "lat"])
    nodes.to_csv(tmp_path / "nodes.csv")
    graph = nx.from_pandas_edgelist(FRAME, "from", "to", True, nx.DiGraph)
    nx.set_node_attributes(graph, {n: {"x": str(x), "y": y} for n, (x, y) in places.items()})
    forms = places, pd.Series(places)[::-1], tmp_path / "nodes.csv"
    for env in make(graph), *(make(positions=form) for form in forms):
        assert dict(env.unwrapped.problem.graph.nodes(data="pos")) == places
    envs = [make(positions=given, render_mode="rgb_array") for given in (places, None)]
    for env in envs:
        env.reset(seed=0)
    assert not np.array_equal(*(env.render() for env in envs))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "z"}, "target must be a node.*'z'"),
        ({"target": "a"}, "another node"),
        ({"graph": [("a", "d", -1)]}, r"edge \('a', 'd'\) must be a length.*-1"),
        ({"graph": [("a", "d", 1), ("d", "a")]}, r"edge \('d', 'a'\) must be a length.*None"),
        ({"graph": [("a", "d"), "ab"]}, "edge 1 must be"),
        ({"graph": [("a", None)]}, "edge 0 must be"),
        ({"graph": [("a", "d", {"km": 1, "toll": 2, "name": "x"})]}, r"\('km', 'toll'\)"),
        ({"graph": [("a", "d", 0, {}), ("a", "d", 0, {})]}, "same key"),
        ({"graph": FRAME.rename(columns={"weight": "km"})}, r"pass weight=.*\('km'\)"),
        ({"graph": FRAME.replace(5.0, -5.0)}, "column 'weight', row 3.*-5"),
        ({"graph": FRAME.replace("c", None)}, "column 'from', row 3 .* is empty"),
        ({"graph": FRAME, "weight": "km"}, "no column 'km'.*'from', 'to', 'weight'"),
        ({"graph": nx.Graph([("a", "d")]), "directed": True}, "cannot orient"),
        ({"graph": nx.MultiGraph([("a", "d")]).edges}, "pass the graph itself"),
        ({"weight": "km"}, "weight must be an edge attribute"),
        ({"true_times": [1, 1, 1, 1, 1]}, r"\('c', 'b'\) must have a true time of 0"),
        ({"true_times": {("a", "b"): 1}}, r"true_times of edge \('b', 'd'\)"),
        ({"graph": [("a", "d", "2 km")]}, r"edge \('a', 'd'\) must be a length.*'2 km'"),
        ({"prior_variance": FRAME.weight + 1}, "not a Series"),
        ({"positions": pd.Series([(0, 0), (1, 1)], ["a", "a"])}, "two different entries"),
        ({"prior_mean": 0}, "drop prior_mean"),
        ({"positions": {"a": (0, 0)}}, "no entry for node 'b'"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)


def test_the_problem_checks_a_frozen_graph_too():
    with pytest.raises(ValueError, match="pass weight="):
        ShortestPath(nx.freeze(nx.Graph([(0, 1, {"km": 2})])), 0, 1)


def test_a_road_is_never_mistaken_for_the_header(tmp_path):
    (tmp_path / "roads.csv").write_text("tail,head,weight\nstart,end,3\nend,start,1\n")
    with pytest.raises(ValueError, match="its columns are: 'tail', 'head', 'weight'"):
        make(tmp_path / "roads.csv", "end", "start")


@pytest.mark.slow
def test_command_line(tmp_path):
    (tmp_path / "roads.csv").write_text("From;To;Km\n1;007;1,5\n007;x;2\n1;x;4\n")
    settings = f"graph={tmp_path / 'roads.csv'}", "source=1", "target=x", "weight=km"
    options = [f"--env={setting}" for setting in settings]
    result = CliRunner().invoke(app, ["run", "ShortestPath-v0", *options, "--runs=3", "--jobs=1"])
    assert result.exit_code == 0
    assert "true mean times were simulated" in result.output
