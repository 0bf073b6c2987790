"""A file gives no more away, and takes no more memory, than it must. Nor can it hold nonsense."""

import io
import os
import tracemalloc
import zipfile

import numpy as np
import pytest

from agents import Agent, ThompsonSampling
from ts_gym.problems import ArticleRecommendation


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def saved(folder, env_id="BernoulliBandit-v0", posterior=None):
    ThompsonSampling(env_id, posterior=posterior, seed=0).learn(20).save(folder / "agent")
    return folder / "agent.zip"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {own: archive.read(own) for own in archive.namelist()}
    old = np.load(io.BytesIO(members[name])) if name in members else None
    np.save(new := io.BytesIO(), change(old))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for own, content in (members | {name: new.getvalue()}).items():
            archive.writestr(own, content)


@pytest.mark.parametrize(
    ("env_id", "posterior", "member", "value"),
    [
        ("BernoulliBandit-v0", "exact", "belief.alpha", -1),
        ("BernoulliBandit-v0", "exact", "belief.beta", np.nan),
        ("BernoulliBandit-v0", "bootstrap", "belief.step_terms", 10**6),
        ("ArticleRecommendation-v0", "langevin", "belief.position", np.inf),
        ("BernoulliBandit-v0", "exact", "n_updates", -5),
    ],
)
def test_impossible_state_is_refused(env_id, posterior, member, value, tmp_path):
    path = saved(tmp_path, env_id, posterior)
    rewrite(path, f"{member}.npy", lambda old: np.full_like(old, value))
    with pytest.raises(ValueError, match="is damaged"):
        Agent.load(path)


def test_an_unused_member_is_not_inflated(tmp_path):
    path = saved(tmp_path)
    rewrite(path, "padding.npy", lambda _: np.zeros(5_000_000))
    assert peak_megabytes(lambda: Agent.load(path)) < 5


def test_a_huge_member_is_refused_before_it_is_inflated(tmp_path):
    def load():
        with pytest.raises(ValueError, match="damaged"):
            Agent.load(path)

    path = saved(tmp_path)
    rewrite(path, "belief.alpha.npy", lambda _: np.ones((1, 5_000_000)))
    assert peak_megabytes(load) < 5


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_again_keeps_the_mode_and_any_link(tmp_path):
    path = saved(tmp_path)
    path.chmod(0o600)
    (link := tmp_path / "latest.zip").symlink_to(path)
    for target in path, link:
        ThompsonSampling("BinomialBridge-v0").save(target)
        assert path.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink()


def test_a_batch_does_not_hold_a_theta_for_each_row():
    agent = ThompsonSampling(problem=ArticleRecommendation(100, 30), seed=0)
    rows = np.ones((3000, 30), np.float32)  # their draws would take 72 MB
    agent.predict(rows[:2])
    assert peak_megabytes(lambda: agent.predict(rows)) < 15
