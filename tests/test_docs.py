"""The examples in the README and docs/ run, page by page, in an empty folder."""

import re
import shlex
from pathlib import Path
from unittest import mock

import gymnasium as gym
import matplotlib
import pytest
from typer.testing import CliRunner

from agents.experiments.cli import app
from agents.experiments.figures import matching

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
matplotlib.use("Agg")


def shrunk(command):
    """A `ts-gym` command with its size cut down, or None for one that needs a cluster."""
    words = shlex.split(command, comments=True)[1:]
    if "--scheduler" in words:
        return None
    if words[0] == "run":
        return [*words, "--runs=2", "--horizon=10", "--jobs=1", "--overwrite"]
    if words[0] == "reproduce":  # tests/test_studies.py runs the figures themselves
        matching(words[1])
        return ["reproduce", "3.2b", *words[2:], "--runs=2", "--overwrite"]
    return words


@mock.patch.dict(gym.registry)  # a page may register an env of its own
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        commands = re.findall(r"\bts-gym (?:run|reproduce|replay|list).*", code.replace("\\\n", ""))
        for words in filter(None, map(shrunk, commands if language == "sh" else [])):
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
