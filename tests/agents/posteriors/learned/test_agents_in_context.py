"""The forest and the learned linear model, as users meet them."""

import io
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import agents
from agents import Agent, ThompsonSampling
from agents.experiments import compare, specs
from agents.logs import Log, rejection
from agents.posteriors import Exact, Laplace
from agents.posteriors.learned import reservoir
from ts_gym.models import ForestModel, LearnedLinearModel, LogisticModel, UnknownNoiseModel
from ts_gym.problems import Decisions, LinearBandit

MODELS = ["forest", "linear"]
RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-1, 1, (800, 2)).astype("f4")
RIGHT = np.eye(2)[(POINTS.prod(axis=1) > 0) * 1]  # a chessboard, which no line can learn
LOGGED = RNG.integers(2, size=800)
PAID = RIGHT[np.arange(800), LOGGED]


def agent_for(model="forest", rewards="binary", rule=ThompsonSampling, arms=2):
    return rule(problem=Decisions(range(arms), 2, rewards, model=model), seed=0)


def play(agent, contexts, rewards):
    actions = []
    for context, paid in zip(contexts, rewards, strict=True):
        actions.append(agent.predict(context)[0])
        agent.update(context, actions[-1], paid[actions[-1]])
    return np.array(actions)


def late_accuracy(agent):
    return (play(agent, POINTS, RIGHT) == RIGHT.argmax(axis=1))[500:].mean()


class AveragedThompson(Agent):
    def choose(self, context, rng, allowed=None):
        theta = np.mean([self.belief.sample(rng) for _ in range(2)], axis=0)
        return self.problem.best(theta, context, rng, allowed)


RULES = "ThompsonSampling Greedy UCB KLUCB BayesUCB OptimisticGittins InformationDirected"


@pytest.mark.parametrize("rule", [*(getattr(agents, n) for n in RULES.split()), AveragedThompson])
@pytest.mark.parametrize("rewards", ["binary", "real"])
@pytest.mark.slow
def test_every_rule_learns_a_chessboard_with_a_forest(rule, rewards):
    assert late_accuracy(agent_for("forest", rewards, rule)) > 0.9


def test_the_linear_model_does_not():
    assert late_accuracy(agent_for("linear")) < 0.75


@pytest.mark.parametrize("model", MODELS)
def test_units_do_not_matter(model):
    points = np.round(POINTS[:300] * 64) / 64  # exact in every unit below
    rewards = points[:, :1] * [1, -1] + np.random.default_rng(1).normal(0, 0.25, (300, 2))
    plain = play(agent_for(model, "real"), points, rewards)
    assert (plain == (points[:, 0] < 0))[100:].mean() > 0.9
    for contexts, paid in (2020 + 4 * points, rewards), (points / 2**40, 1e6 + 1e-3 * rewards):
        assert (play(agent_for(model, "real"), contexts, paid) == plain).mean() > 0.97


@pytest.mark.parametrize("model", MODELS)
def test_a_reward_of_another_order_is_taken_at_once(model):
    agent = agent_for(model, "real")
    agent.update(POINTS, LOGGED, np.zeros(800))
    agent.update(POINTS[0], 1, 1e90)
    assert 1e84 < agent.posterior.mean()[1, 0] < 1e90
    assert np.isfinite(agent.posterior.sample(5)).all()


@pytest.mark.parametrize("model", MODELS)
def test_a_batch_teaches_what_its_rows_do_one_by_one(model, monkeypatch):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 200)
    together, apart = agent_for(model), agent_for(model)
    together.update(POINTS, LOGGED, PAID)
    for step in zip(POINTS, LOGGED, PAID, strict=True):
        apart.update(*step)
    np.testing.assert_array_equal(together.posterior.mean(), apart.posterior.mean())


@pytest.mark.parametrize("model", MODELS)
def test_files_and_pickles_carry_on_alike_and_stop_growing(model, monkeypatch, tmp_path):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 200)
    agent, sizes = agent_for(model), []
    for _ in range(3):
        agent.update(POINTS, LOGGED, PAID)
        sizes.append(len(pickle.dumps(agent)))
    assert max(sizes) - min(sizes) < 100
    agent.save(tmp_path / "agent")
    twins = Agent.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent))
    expected = play(agent, POINTS, RIGHT)
    for twin in twins:
        np.testing.assert_array_equal(play(twin, POINTS, RIGHT), expected)
        np.testing.assert_array_equal(twin.posterior.mean(), agent.posterior.mean())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kept.rows.arms", 2),
        ("kept.rows.arms", -2),
        ("kept.rows.contexts", np.nan),
        ("kept.rows.rewards", 7),
        ("kept.counts.used", 10**6),
        ("kept.counts.used", 0),
        ("kept.counts.fitted", 10**6),
        ("kept.counts.fitted", -1),
        ("kept.counts.until_refit", 0),
        ("weights.factor", 0),
        ("prior.variance", 0),
        ("scaling.reward", 1),
    ],
)
def test_a_damaged_file_is_refused(name, value, tmp_path):
    agent = agent_for()
    agent.update(POINTS[:50], LOGGED[:50], PAID[:50])
    agent.save(tmp_path / "good")
    with (
        zipfile.ZipFile(tmp_path / "good.zip") as good,
        zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad,
    ):
        for member in good.namelist():
            content = io.BytesIO(good.read(member))
            if member == f"belief.{name}.npy":
                array, content = np.load(content), io.BytesIO()
                np.save(content, np.full_like(array, value))
            bad.writestr(member, content.getvalue())
    with pytest.raises(ValueError, match="impossible values"):
        Agent.load(tmp_path / "bad")


def test_arms_come_and_go_and_the_others_keep_their_forests():
    agent = agent_for(arms=3)
    agent.update(POINTS[:300], np.zeros(300, int), np.zeros(300))
    agent.update(POINTS, LOGGED + 1, PAID)
    before = agent.posterior.mean()
    agent.remove_arm(0)
    agent.add_arm(9)
    np.testing.assert_array_equal(agent.posterior.mean()[:2], before[1:])
    assert (agent.predict(POINTS, deterministic=True)[0] == RIGHT.argmax(axis=1) + 1).mean() > 0.85
    rewards = [{1: paid[0], 2: paid[1], 9: 0} for paid in RIGHT]
    assert (play(agent, POINTS, rewards) == RIGHT.argmax(axis=1) + 1).mean() > 0.9


@pytest.mark.parametrize("model", MODELS)
def test_a_new_arm_is_expected_to_be_like_the_others(model):
    rng, agent = np.random.default_rng(2), agent_for(model, arms=5)
    agent.update(rng.normal(size=(8000, 2)), rng.integers(5, size=8000), rng.random(8000) < 0.03)
    agent.add_arm(5)
    assert 0.1 < agent.action_probabilities([0.0, 0.0])[5] < 0.6


def test_the_defaults():
    frame = pd.DataFrame({"action": LOGGED, "reward": PAID, "x": POINTS[:, 0]})
    problems = [
        (Decisions(["a", "b"], 2), ForestModel),
        (Log(frame, context="x").problem, ForestModel),
        (gym.make("TableBandit-v0").unwrapped.problem, ForestModel),
        (Log(frame, context="x", model="linear").problem, LearnedLinearModel),
        (gym.make("TableBandit-v0", model="linear").unwrapped.problem, LearnedLinearModel),
        (LinearBandit(), LearnedLinearModel),
        (Decisions([1, 2], 2, prior=0.5), LogisticModel),
        (gym.make("TableBandit-v0", prior_variance=2).unwrapped.problem, UnknownNoiseModel),
    ]
    assert [type(problem.model) for problem, _ in problems] == [kind for _, kind in problems]


@pytest.mark.parametrize(
    ("rewards", "posterior"), [("binary", "gibbs"), ("binary", Laplace()), ("real", Exact(0.01))]
)
def test_another_posterior_gets_the_fixed_linear_model(rewards, posterior):
    default, fixed = (
        ThompsonSampling(problem=Decisions([0, 1], 2, rewards, prior), posterior=posterior, seed=0)
        for prior in (None, 1.0)
    )
    first, second = (play(agent, POINTS[:40], RIGHT[:40]) for agent in (default, fixed))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(ValueError, match=r"the valid choices are: learned$"):
        ThompsonSampling(problem=Decisions([0, 1], 2, rewards, model="forest"), posterior=posterior)


def test_a_posterior_s_setting_alone_picks_the_fixed_model_on_the_command_line():
    agent = specs.parse_agent("ts:posterior.decay=0.01")[1](gym.make("TableBandit-v0"))
    assert (agent.method.decay, type(agent.problem.model)) == (0.01, UnknownNoiseModel)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"context": 2, "model": "tree"}, "model must be one of"),
        ({"model": "forest"}, "needs a context"),
        ({"context": 2, "model": "forest", "prior": 1.0}, "takes no fixed one"),
    ],
)
def test_impossible_models_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Decisions([0, 1], **arguments)


def test_a_long_table_gets_few_runs_by_default():
    settings = compare("TableBandit-v0", {"random": agents.Random}, horizon=10_000, jobs=1).settings
    assert settings["runs"] == 20


def test_a_long_log_with_a_context_gets_few_resamples_by_default(monkeypatch):
    monkeypatch.setattr(rejection, "_ROWS_IN_ALL", 6 * 800)
    frame = pd.DataFrame({"action": LOGGED, "reward": PAID, "x": POINTS[:, 0], "y": POINTS[:, 1]})
    log, entries = Log(frame, context="x,y", propensity="uniform"), {"TS": ThompsonSampling}
    default, six = (rejection.replay(log, entries, resamples=n).summary for n in (None, 6))
    pd.testing.assert_frame_equal(default, six)
    assert default.reward["TS"] > 0.7
