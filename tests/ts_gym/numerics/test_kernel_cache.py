"""Compiled code on disk always belongs to the source that is running."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cases import TESTS

pytestmark = pytest.mark.slow
# The kernel that this calls is in one file, and inlines the one that changes from another.
REWARDS = """
import gymnasium as gym, ts_gym
env = gym.make("BernoulliBandit-v0", probs=[0.5])
env.reset(seed=0)
print(sum(env.step(0)[1] for _ in range(200)), ts_gym.__file__)
"""


def start(site):
    variables = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    return subprocess.Popen(
        [sys.executable, "-c", REWARDS], cwd=site, env=variables, stdout=subprocess.PIPE, text=True
    )


def rewards(process, site):
    total, source = process.communicate()[0].split(maxsplit=1)
    assert source.startswith(str(site))
    return float(total)


def copy_of_the_project(folder):
    for package in "ts_gym", "agents":
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(TESTS.parent / package, folder / package, ignore=skipped)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(TESTS.parent / name, folder)
    return folder


def make_every_uniform_draw_zero(project):
    (draws,) = project.rglob("draws.py")
    with draws.open("a") as file:
        file.write("\n\n@kernel\ndef uniform(state, run):\n    return 0.0\n")


def test_a_wheel_that_differs_in_one_kernel_gives_the_new_results(tmp_path):
    project, prefix = copy_of_the_project(tmp_path / "project"), tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (site,) = prefix.rglob("site-packages")

    def install():
        build = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
        subprocess.run(build, cwd=project, check=True, capture_output=True)
        (python,) = prefix.glob("*/python.exe" if os.name == "nt" else "bin/python")
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index"]
        options = ["--no-deps", "--force-reinstall", *project.glob("dist/*.whl")]
        subprocess.run([*pip, *options], check=True, capture_output=True)

    install()
    assert 70 < rewards(start(site), site) < 130
    make_every_uniform_draw_zero(project)
    install()
    assert rewards(start(site), site) == 200


def test_an_edit_to_an_inlined_kernel_takes_effect(tmp_path):
    site = copy_of_the_project(tmp_path)
    assert 70 < rewards(start(site), site) < 130
    make_every_uniform_draw_zero(site)
    assert rewards(start(site), site) == 200


def test_workers_can_fill_one_cache_at_once_and_a_torn_file_is_rebuilt(tmp_path):
    site = copy_of_the_project(tmp_path)
    (total,) = {rewards(worker, site) for worker in [start(site) for _ in range(3)]}
    files = {path: path.stat().st_mtime_ns for path in site.rglob("*.kernel")}
    assert rewards(start(site), site) == total
    assert files == {path: path.stat().st_mtime_ns for path in site.rglob("*.kernel")} != {}
    for path in files:
        path.write_bytes(path.read_bytes()[:-100])
    assert rewards(start(site), site) == total
