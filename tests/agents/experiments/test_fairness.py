"""Runs are independent, and each is what its agent would do alone."""

import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from agents import ThompsonSampling
from agents.experiments import Concurrent, Result, compare
from agents.interface import plain
from tests.agents.experiments.test_compare import ARMS, AlwaysFirst
from tests.cases import TESTS
from ts_gym.wrappers import RecordRegret

FIXED = {"env_kwargs": {"probs": [0.1, 0.35, 0.9]}, "runs": 12, "horizon": 40, "jobs": 1}
MODULE_RNG = np.random.default_rng(0)


def regrets_alone(factory, seed, horizon):
    env = RecordRegret(gym.make(ARMS, instance_seed=seed))
    list(plain.play(factory(env, seed=seed), env, horizon, seed))
    return np.array(env.regrets)


def test_no_two_seeds_share_a_run():
    template = compare(ARMS, {"it": "ts"}, runs=1, horizon=1).settings
    seeds = [0, 1, 2, 340, 448, 65_533, 65_534, 65_535, 65_536, 2**32, 2**32 + 1, 2**64 - 1]
    sizes = [(seed, 70_000) for seed in seeds] + [(seed, 5000) for seed in range(1000, 1500)]
    every = np.concatenate(
        [Result(template | {"seed": seed, "runs": runs}, {}).run_seeds for seed, runs in sizes]
    )
    assert np.diff(np.sort(every)).min() > 0


@pytest.mark.parametrize("seed", [448, 2**40])
def test_any_seed_suits_every_agent(seed):
    class Legacy(AlwaysFirst):
        def __init__(self, env, seed):
            self.rng = np.random.RandomState(seed)

        def predict(self, observation):
            return self.rng.randint(3), None

    entries = {"TS": ThompsonSampling, "legacy": Legacy}
    result = compare(ARMS, entries, runs=2, horizon=30, seed=seed, jobs=1)
    own, totals = int(result.run_seeds[1]), result.totals().loc[1]
    assert (own < 2**32) == (seed == 448)
    assert totals["TS"] == pytest.approx(regrets_alone(ThompsonSampling, own, 30).sum())
    narrowed = regrets_alone(lambda env, seed: Legacy(env, seed % 2**32), own, 30)
    assert totals["legacy"] == pytest.approx(narrowed.sum())


def test_a_result_of_format_1_keeps_its_seeds_and_its_plot(tmp_path):
    old = Result.load(TESTS / "format_1")
    old.save(tmp_path)
    result = Result.load(tmp_path)
    first = np.random.SeedSequence(result.settings["seed"]).generate_state(1)[0] // 2
    assert result.run_seeds.tolist() == list(range(first, first + 4))
    line = result.plot(tmp_path / "plot.png").axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), old.curves().query("agent == 'TS'").regret)


class Drawing(AlwaysFirst):
    def __init__(self, source, draw):
        self.parts, self.draw = {"deep": [SimpleNamespace(source=source)]}, draw

    def predict(self, observation):
        return int(self.draw(self.parts["deep"][0].source)), None


def with_torch():
    import torch

    generator = torch.Generator().manual_seed(0)
    return Drawing(generator, lambda g: torch.randint(3, (1,), generator=g))


def with_global_seed():
    random.seed(0)
    return Drawing(None, lambda _: random.randrange(3))


DRAWING = {
    "Generator": lambda: Drawing(np.random.default_rng(0), lambda g: g.integers(3)),
    "unseeded": lambda: Drawing(np.random.default_rng(), lambda g: g.integers(3)),
    "RandomState": lambda: Drawing(np.random.RandomState(0), lambda g: g.randint(3)),
    "PCG": lambda: Drawing(np.random.RandomState(np.random.PCG64(0)), lambda g: g.randint(3)),
    "Random": lambda: Drawing(random.Random(0), lambda g: g.randrange(3)),
    "method": lambda: Drawing(np.random.default_rng(0).integers, lambda draw: draw(3)),
    "space": lambda: Drawing(gym.spaces.Discrete(3, seed=0), lambda space: space.sample()),
    "ours": lambda: Drawing(ThompsonSampling(ARMS, seed=0), lambda ts: ts.predict([1.0])[0]),
    "module": lambda: Drawing(None, lambda _: MODULE_RNG.integers(3)),
    "np.random": lambda: Drawing(None, lambda _: np.random.randint(3)),  # noqa: NPY002
    "random.seed": with_global_seed,
    "torch": with_torch,
}


@pytest.mark.parametrize("name", DRAWING)
@pytest.mark.slow
def test_an_agents_own_generator_follows_the_runs_seed(name):
    make = DRAWING[name]
    entries = {"object": make(), "seedless": lambda env: make(), "deaf": lambda env, seed: make()}
    totals = compare(ARMS, entries, **FIXED).totals()
    assert totals.round(6).nunique().min() > 6
    assert totals.equals(compare(ARMS, entries, **FIXED).totals())


def test_the_callers_global_generators_are_left_alone():
    entries, before = {"it": DRAWING["random.seed"]()}, random.getstate()
    compare(ARMS, entries, **FIXED)
    assert random.getstate() == before


def test_a_learner_that_never_stops_is_cut_at_the_horizon():
    class Endless:
        predict = None

        def __init__(self, env):
            self.env = env

        def learn(self, steps, callback=None):
            self.env.reset()
            for _ in range(10_000):
                self.env.step(0)
            raise AssertionError("it was not stopped")

    assert compare(ARMS, {"it": Endless}, **FIXED).summary().regret.item() == pytest.approx(32)


class MixesLate(ThompsonSampling):
    def choose(self, context, rng, allowed=None):
        choices = super().choose(context, rng, allowed)
        return choices if self.n_updates < 110 else np.full_like(choices, choices[0, 0])


class FailsInABatch(ThompsonSampling):
    def choose(self, context, rng, allowed=None):
        return np.array([[super().choose(context, rng, allowed).item()]])


@pytest.mark.parametrize("rule", [MixesLate, FailsInABatch])
def test_a_rule_that_cannot_be_batched_is_played_alone(rule):
    measures = {"so_far": lambda moment: moment.cumulative_regret}
    result = compare(ARMS, {"it": rule}, runs=20, horizon=130, jobs=1, measures=measures)
    expected = [regrets_alone(rule, seed, 130).sum() for seed in result.run_seeds.tolist()]
    np.testing.assert_allclose(result.totals()["it"], expected)
    assert result.curves().so_far.iloc[-1] == pytest.approx(np.mean(expected))


def test_a_sound_rule_is_batched():
    rows = set()

    class Sound(ThompsonSampling):
        def choose(self, context, rng, allowed=None):
            rows.add(len(rng))
            return super().choose(context, rng, allowed)

    entries = {"own": Concurrent(Sound, 2), "TS": Concurrent("ts", 2)}
    totals = compare(ARMS, entries, runs=100, horizon=20, jobs=1).totals()
    assert totals["own"].equals(totals["TS"])
    assert rows == {2, 200}


def test_bands_are_those_of_the_lines_drawn(tmp_path):
    compare(ARMS, {"TS": ThompsonSampling}, runs=20, horizon=400, jobs=1, out=tmp_path)
    result = Result.load(tmp_path)
    runs = np.array([regrets_alone(ThompsonSampling, s, 400) for s in result.run_seeds.tolist()])
    per_step, cumulative = result.plot(tmp_path / "plot.png").axes
    bins, first = [], 1
    for middle in per_step.lines[0].get_xdata():
        last = round(2 * middle - first)
        bins.append(runs[:, first - 1 : last].mean(axis=1))
        first = last + 1
    assert (first, len(bins) < 50) == (401, True)
    steps = cumulative.lines[0].get_xdata().astype(int)
    for axes, values in (per_step, np.array(bins)), (cumulative, runs.cumsum(axis=1).T[steps - 1]):
        (x, y), outline = axes.lines[0].get_data(), axes.collections[0].get_paths()[0].vertices
        reach = [np.ptp(outline[outline[:, 0] == point, 1]) / 2 for point in x]
        np.testing.assert_allclose(y, values.mean(axis=1))
        np.testing.assert_allclose(reach, stats.t.ppf(0.975, 19) * stats.sem(values, 1), atol=1e-8)
