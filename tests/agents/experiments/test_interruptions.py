"""A comparison that loses a worker, or is killed outright, still gives the local result."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster

from agents.experiments import Result, compare
from agents.experiments.players import Player
from tests.agents.experiments.test_compare import assert_same

ENV, AGENTS, SIZES = (
    "BinomialBridge-v0",
    {"ts": "ts", "greedy": "greedy"},
    {"runs": 1600, "horizon": 300},
)
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


@pytest.fixture(scope="module")
def local():
    return compare(ENV, AGENTS, jobs=1, **SIZES)


def wait_for_chunks(folder, n):
    deadline = time.monotonic() + 120
    while len(list(folder.glob("*/*.npz"))) < n:
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_killed_run_carries_on(local, tmp_path, stop, monkeypatch):
    command = [
        sys.executable,
        "-m",
        "agents.experiments",
        "run",
        ENV,
        "--runs=1600",
        "--horizon=300",
    ]
    with subprocess.Popen(
        [*command, "--jobs=1", f"--out={tmp_path}"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's `&` ignores it
    ) as process:
        wait_for_chunks(tmp_path, 3)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert not (tmp_path / "result.npz").exists()

    played, play = [], Player.play
    monkeypatch.setattr(
        Player, "play", lambda self, seeds, h: played.append(len(seeds)) or play(self, seeds, h)
    )
    assert_same(compare(ENV, AGENTS, jobs=1, out=tmp_path, **SIZES), local)
    assert 0 < sum(played) < 2 * SIZES["runs"]
    assert_same(Result.load(tmp_path), local)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker(local, tmp_path):
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        victim, killed_partway = next(iter(client.run(os.getpid).values())), []

        def kill():
            wait_for_chunks(tmp_path, 3)
            os.kill(victim, signal.SIGKILL)
            killed_partway.append(not (tmp_path / "result.npz").exists())

        killer = threading.Thread(target=kill)
        killer.start()
        result = compare(ENV, AGENTS, scheduler=cluster.scheduler_address, out=tmp_path, **SIZES)
        killer.join()
    assert killed_partway == [True]
    assert_same(result, local)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "import ts_gym; ts_gym.__version__ = '0.0.1'",
        "from agents.experiments import fingerprint; fingerprint.SOURCE = 'edited'",
    ],
)
def test_a_cluster_says_what_it_waits_for_and_refuses_a_late_worker_of_another_kind(
    change, tmp_path, capsys
):
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, preload=[change], **settings) as cluster:
        joining = threading.Timer(2.5, cluster.scale, [1])
        joining.start()
        with pytest.raises(ValueError, match=r"a worker on .* has ts-gym.*(0\.0\.1|edited)"):
            compare(ENV, AGENTS, runs=2, scheduler=cluster.scheduler_address, out=tmp_path)
        joining.join()
    assert "Waiting for a worker" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
