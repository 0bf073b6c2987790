"""A results folder has one writer, and never returns figures that other code made."""

import json
import os
import sys
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import pytest

from agents.experiments import Result, compare, comparison, figures, fingerprint
from agents.experiments.players import Player
from agents.experiments.store import Store
from tests.agents.experiments.test_compare import ARMS, AlwaysFirst, assert_same

SMALL = {"env_kwargs": {"probs": [0.2, 0.7]}, "runs": 8, "horizon": 10, "jobs": 1}


class ReadsTheEnvironment(AlwaysFirst):
    def predict(self, observation):
        return int(os.environ.get("ARM", 0)), None


@pytest.fixture
def played(monkeypatch):
    """The number of runs in each chunk that gets played."""
    sizes, play = [], Player.play
    monkeypatch.setattr(Player, "play", lambda *a: sizes.append(len(a[1])) or play(*a))
    return sizes


def interrupt(run, chunks):
    keep, kept = Store.keep, []

    def keep_some(*arguments):
        if len(kept) == chunks:
            raise KeyboardInterrupt
        kept.append(keep(*arguments))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "keep", keep_some)
        with pytest.raises(KeyboardInterrupt):
            run()


def test_a_second_writer_is_refused(tmp_path):
    other, refused = compare(ARMS, {"it": "ts"}, **SMALL), []
    writers = [
        partial(compare, ARMS, {"it": "greedy"}, out=tmp_path, overwrite=True, **SMALL),
        partial(other.save, tmp_path, overwrite=True),
        partial(figures.reproduce, "3.2a", tmp_path, runs=2),
    ]

    def intrude(moment):
        while writers:
            with pytest.raises(ValueError, match="another command is writing") as error:
                writers.pop()()
            refused.append(error)
        return moment.cumulative_regret

    result = compare(ARMS, {"it": "ts"}, out=tmp_path, measures={"m": intrude}, **SMALL)
    assert len(refused) == 3
    assert_same(Result.load(tmp_path), result)


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.slow
def test_what_an_agent_reads_is_not_taken_for_unchanged(finished, tmp_path, monkeypatch):
    run = partial(compare, ARMS, {"it": ReadsTheEnvironment}, out=tmp_path, **SMALL)
    run() if finished else interrupt(run, 3)
    monkeypatch.setenv("ARM", "1")
    with pytest.raises(ValueError, match=r"no longer give.*--overwrite"):
        run()
    assert run(overwrite=True).summary().regret.item() == 0
    assert run().summary().regret.item() == 0


def test_nor_is_what_a_measure_reads(tmp_path, monkeypatch):
    measures = {"m": lambda moment: moment.step.optimal * int(os.environ.get("SCALE", 1))}
    run = partial(compare, ARMS, {"it": "ts"}, out=tmp_path, measures=measures, **SMALL)
    run()
    monkeypatch.setenv("SCALE", "2")
    with pytest.raises(ValueError, match="no longer give"):
        run()


@pytest.mark.slow
def test_unchanged_work_is_reused(tmp_path, played):
    sizes = SMALL | {"runs": 400}
    run = partial(compare, ARMS, {"it": ReadsTheEnvironment}, out=tmp_path / "own", **sizes)
    interrupt(run, 6)
    played.clear()
    assert run().summary().regret.item() == pytest.approx(5)
    assert played == [50] * 3  # one as evidence, and the two that were left

    run = partial(compare, ARMS, {"it": "ts:temperature=0.5"}, out=tmp_path / "ours", **sizes)
    run(), played.clear(), run()
    assert not played
    settings = json.loads((path := tmp_path / "ours/settings.json").read_text())
    path.write_text(json.dumps(settings | {"versions": {"numpy": "1.0"}}))
    run()
    assert sum(played) == 400


def test_edited_source_is_another_ts_gym(tmp_path, monkeypatch):
    run = partial(compare, ARMS, {"it": "ts"}, out=tmp_path / "out", **SMALL)
    (source := tmp_path / "package/inner/draws.py").parent.mkdir(parents=True)

    def install(text):
        source.write_bytes(text)
        monkeypatch.setattr(comparison, "SOURCE", fingerprint.source_digest(tmp_path / "package"))

    install(b"A = 1\n"), run(), install(b"A = 1\r\n"), run(), install(b"A = 2\n")
    with pytest.raises(ValueError, match=r"other settings \(source\)"):
        run()


@pytest.mark.slow
def test_workers_do_not_play_a_module_as_it_was_before_a_change(monkeypatch):
    class Reads(AlwaysFirst):
        def predict(self, observation):
            return getattr(sys.modules["json"], "ARM", 0), None

    monkeypatch.setattr(json, "ARM", 1, raising=False)
    assert compare(ARMS, {"it": Reads}, **SMALL | {"jobs": 2}).summary().regret.item() == 0


@pytest.mark.parametrize("member", ["junk", "0.junk", "7.sums", "0.measure.junk"])
def test_a_huge_member_is_not_inflated(member, tmp_path):
    result = compare(ARMS, {"it": "ts"}, **SMALL)
    arrays = {"settings": np.array(json.dumps(result.settings))} | result.tallies["it"].arrays("0.")
    np.savez(tmp_path / "result.npz", **arrays)
    with (
        zipfile.ZipFile(tmp_path / "result.npz", "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open(f"{member}.npy", "w") as file,
    ):
        np.save(file, np.zeros(4_000_000))
    tracemalloc.start()
    try:
        if "measure" in member:
            with pytest.raises(ValueError, match="damaged"):
                Result.load(tmp_path)
        else:
            assert_same(Result.load(tmp_path), result)
        assert tracemalloc.get_traced_memory()[1] < 4e6
    finally:
        tracemalloc.stop()
