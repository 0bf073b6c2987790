"""SB3's algorithms as entries in a comparison."""

import copy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import ARS, RecurrentPPO
from stable_baselines3 import PPO
from typer.testing import CliRunner

from agents.experiments import compare
from agents.experiments.baselines import PRESETS, baseline
from agents.experiments.cli import app
from tests import cases
from ts_gym.wrappers import RecordRegret

ARMS, BRIDGE = "BernoulliBandit-v0", "BinomialBridge-v0"


@pytest.mark.slow
def test_ppo_learns_the_bridge_within_8000_steps():
    regret = compare(BRIDGE, {"PPO": PPO}, runs=1, horizon=8000, jobs=1).curves()["regret"]
    assert regret[:16].mean() > 8
    assert regret[-500:].mean() < 2


@pytest.mark.parametrize("name", ["ppo", "a2c", "dqn"])
@pytest.mark.slow
def test_each_preset_finds_the_best_arm(name):
    result = compare(ARMS, {name: name}, env_kwargs={"probs": [0.2, 0.8]}, runs=1, horizon=500)
    assert result.summary()["final_regret_per_step"].item() < 0.06


def test_a_baseline_plays_the_runs_instance_and_is_cut_at_the_horizon():
    result = compare(ARMS, {"PPO": PPO}, runs=2, horizon=50, jobs=1)  # rollouts are of 32 steps
    for seed, total in zip(result.run_seeds.tolist(), result.totals()["PPO"], strict=True):
        env = RecordRegret(gym.make(ARMS, instance_seed=seed))
        baseline("PPO", env, seed).learn(50)
        assert len(env.regrets) > 50
        assert total == pytest.approx(sum(env.regrets[:50]))


def test_every_way_to_name_an_algorithm():
    entries = {
        "class": PPO,
        "name": "ppo",
        "slower class": partial(PPO, learning_rate=1e-9),
        "slower name": "ppo:learning_rate=1e-9",
        "defaults": partial(PPO, "MlpPolicy"),
        "function": lambda env, seed: PPO("MlpPolicy", env, seed=seed),
        "recurrent": RecurrentPPO,
    }
    totals = compare(ARMS, entries, runs=1, horizon=120, jobs=1).totals().iloc[0]
    assert totals["class"] == totals["name"] != totals["slower name"] == totals["slower class"]
    assert totals["defaults"] == totals["function"] != totals["class"]
    assert totals["recurrent"] > 0


def test_the_command_line_runs_all_four(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["ts", "ppo", "a2c", "dqn", "sac"]
    words = ["run", BRIDGE, "--env=n_stages=4", "--runs=2", "--horizon=70", "--jobs=1"]
    result = CliRunner().invoke(app, words + [f"--agent={name}" for name in names])
    assert result.exit_code == 0, result.output
    assert all(name in result.output for name in names)


def test_presets_fit_the_env_and_yield_to_settings():
    before = copy.deepcopy(PRESETS)
    assert baseline("A2C", ARMS).gamma == 0
    assert baseline("A2C", "DeepChain-v0").gamma == 0.99
    assert baseline("A2C", ARMS, gamma=0.5).gamma == 0.5
    assert baseline("PPO", gym.make_vec(ARMS, 4)).n_envs == 4
    assert baseline("DQN", cases.make(BRIDGE)).action_space.n == 6
    baseline("SAC", cases.make(BRIDGE))
    np.testing.assert_equal(PRESETS, before)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: baseline("TD3", ARMS), "algorithm must be"),
        (lambda: baseline("PPO", ARMS, rate=1), "PPO has no argument 'rate'"),
        (lambda: baseline("SAC", ARMS), "SAC needs Box actions"),
        (lambda: baseline("DQN", BRIDGE), "too many for a Discrete space"),
        (lambda: baseline("DQN", cases.make_vec(BRIDGE, 2)), "wrap each sub-env"),
    ],
)
def test_what_cannot_work_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_an_algorithm_that_ignores_its_callback_stops_at_the_horizon():
    result = compare(ARMS, {"ARS": ARS}, runs=2, horizon=30, seed=2**40, jobs=1)
    assert result.action_shares().sum(axis=1).tolist() == [1] * 30
