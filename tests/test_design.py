"""The rules of docs/design.md that a program can check."""

import ast
import re

import networkx as nx
import pytest

import agents
from tests.cases import TESTS

ROOT = TESTS.parent
ORDINARY_WORDS = "Agent", "Random"
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("ts_gym", "agents")
    for path in (ROOT / folder).rglob("*.py")
}


def nodes_that_run(node):
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from nodes_that_run(child)


def imports(path):
    """Inside functions too."""
    for node in nodes_that_run(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in SOURCES else node.module


def test_there_is_no_import_circle():
    graph = nx.DiGraph((name, other) for name, path in SOURCES.items() for other in imports(path))
    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []


def test_ts_gym_names_no_agent():
    rules = [name for name in agents.__all__ if name[0].isupper() and name not in ORDINARY_WORDS]
    pattern = re.compile(rf"\b({'|'.join(rules)})\b|\bagents\.[a-z]|import agents")
    found = {
        name: match[0]
        for name, path in SOURCES.items()
        if name.startswith("ts_gym") and (match := pattern.search(path.read_text("utf-8")))
    }
    assert found == {}


@pytest.mark.parametrize("name", [name for name in SOURCES if name.startswith("agents.rules.")])
def test_no_rule_tests_the_type_of_a_posterior_or_a_model(name):
    calls = [
        ast.unparse(node)
        for node in ast.walk(ast.parse(SOURCES[name].read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("isinstance", "issubclass", "type", "hasattr")
    ]
    assert [c for c in calls if re.search("belief|posterior|model|method|marginal", c, re.I)] == []


def test_scripts_import_nothing_from_the_tests():
    used = {name for path in (ROOT / "scripts").rglob("*.py") for name in imports(path)}
    assert [name for name in used if name.partition(".")[0] == "tests"] == []
