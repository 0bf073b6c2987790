"""Reward models, capped weights, intervals, and what survives a failure."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from agents import Random, ThompsonSampling
from agents.experiments.cli import app
from agents.logs import Log, evaluate, replay
from scripts.references.simulated_logs import ACTIONS, RATES, WORLDS, World, simulate, tailored

FRAME = simulate(1000, "skewed", seed=0)


def log_of(actions, earned, propensity=0.5, **settings):
    frame = pd.DataFrame({"action": list(actions), "reward": earned, "propensity": propensity})
    return Log(frame, **settings)


def robust(log, policy, **settings):
    return evaluate(log, {"": policy}, **settings).summary.reward["", "doubly robust"]


def true_rates(rows):
    return pd.DataFrame(RATES[1 * (rows.user == "old")], rows.index, ACTIONS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "world", [*WORLDS.values(), World("clicks", -4, 30, 20, "skewed", 2000)], ids=str
)
def test_doubly_robust_is_no_worse_than_ips_and_covers(world):
    errors, covered = [], []
    for seed in range(1000, 1040):
        frame, context, truths = world.simulate(seed)
        report = evaluate(Log(frame, context=context), {"uniform": world.policies["uniform"]})
        found, truth = report.summary.loc["uniform"], truths["uniform"]
        errors.append(found.reward - truth)
        covered.append(found.low["doubly robust"] <= truth <= found.high["doubly robust"])
    error = np.sqrt((pd.DataFrame(errors) ** 2).mean())
    assert error["doubly robust"] < 1.05 * error["IPS"]
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("rewards", ["clicks", "revenue"])
def test_predictions_of_rare_rewards_are_possible_and_near_the_mean(rewards):
    from agents.logs.reward_models import predicted_rewards

    frame, context, _ = World(rewards, -5.5, 30, 20, "adaptive", 10_000).simulate(0)
    predicted = predicted_rewards(Log(frame, context=context), None, 0)
    assert 0 <= predicted.min() <= predicted.max() <= frame.reward.max()
    assert predicted.std() < 0.15 * frame.reward.std()


@pytest.mark.parametrize("rows", [5, 400])
def test_the_ridge_solves_its_normal_equations_with_a_fitting_penalty(rows):
    from agents.logs.reward_models import _ridge

    generator = np.random.default_rng(0)
    xs = list(generator.normal(size=(200, rows, 8)))
    ys = [x @ generator.normal(0, 0.3, 8) + generator.normal(size=rows) for x in xs]
    groups = zip(xs, ys, _ridge(xs, ys), strict=True)
    penalties = np.array([x.T @ (y - x @ w) / w for x, y, w in groups])  # Xᵀ(y − Xw) = λw
    assert penalties == pytest.approx(penalties[0, 0], rel=1e-4)
    # The best λ is the noise's variance ÷ the weights'. The grid's steps are a factor of 3.2.
    assert 1 / 3.2 < penalties[0, 0] * 0.3**2 < 3.2


def test_one_large_sale_is_no_evidence_for_a_rare_action():
    from agents.logs.reward_models import predicted_rewards

    log = log_of("a" * 2000 + "b" * 10, [0] * 2009 + [900])
    assert predicted_rewards(log, None, 0).max() < 5  # the action's own mean is 90


def test_a_user_s_reward_model_is_matched_by_label():
    rates, chosen = true_rates(FRAME).to_numpy(), ACTIONS.searchsorted(FRAME.action)
    errors = FRAME.reward - rates[np.arange(len(FRAME)), chosen]
    expected = np.mean(rates[:, 2] + (FRAME.action == "red") * errors / FRAME.propensity)
    for model in (
        true_rates,
        true_rates(FRAME),
        lambda rows: true_rates(rows).iloc[::-1, ::-1],
        lambda rows: {a: column.sort_values() for a, column in true_rates(rows).items()},
    ):
        assert robust(Log(FRAME), "red", reward_model=model) == pytest.approx(expected)


def test_a_user_s_predictions_are_kept_to_possible_rewards():
    found = evaluate(Log(FRAME), {"": "red"}, reward_model=dict.fromkeys(ACTIONS, -3)).summary
    assert found.reward["", "doubly robust"] == pytest.approx(found.reward["", "IPS"])


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_an_estimator_is_fitted_as_a_copy(kind):
    model = getattr(pytest.importorskip("sklearn.tree"), kind)(random_state=0)
    # The propensities are wrong, so only the model can give the right answer.
    log = Log(simulate(10_000, "skewed", 0), context="user", propensity="uniform")
    assert robust(log, tailored, reward_model=model) == pytest.approx(0.65, abs=0.04)
    assert not hasattr(model, "tree_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"red": 0.5, "blue": 0.5}, "no column for the action 'green'"),
        (dict.fromkeys(ACTIONS, np.nan), "a finite number"),
        (lambda rows: true_rates(rows).to_numpy(), "a column for each action"),
        (lambda rows: true_rates(rows).set_axis(rows.index + 1), "cannot be matched"),
        (lambda rows: true_rates(rows)[[*ACTIONS, "red"]], "'red' twice"),
    ],
)
def test_a_bad_reward_model_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        robust(Log(FRAME), "red", reward_model=model)


def test_capped_weights():
    log = log_of("aabb", [1, 0, 1, 1], [0.01, 0.5, 0.5, 0.5])
    found = evaluate(log, {"a": "a"}, max_weight=3)
    assert found.summary.reward["a"][:2].tolist() == pytest.approx([3 / 4, 3 / 5])
    assert "took 95.1% of a's weight" in str(found)


@pytest.mark.parametrize(
    "log",
    [
        log_of("a" * 600 + "b" * 400, [1] * 600 + [0] * 400),
        log_of("ab" * 100, 5.0),
        log_of("ab" * 100, -5.0),
        log_of("ab" * 100, [0.3, 0.1 + 0.2] * 100),
        log_of("ab" * 100, [0] + [1] * 199, [1e-180] + [0.5] * 199),
    ],
)
def test_an_estimate_lies_in_an_interval_of_some_width(log):
    agents = {"random": Random} if log.propensities.min() > 0.1 else {}
    for report in [evaluate(log, {"a": "a", "b": "b"}), *([replay(log, agents)] if agents else [])]:
        found = report.summary
        assert ((found.low <= found.reward) & (found.reward <= found.high)).all()
        assert (found.high - found.low > 1e-4).all()
        assert (report.differences.low < report.differences.high).all()


@pytest.mark.parametrize(("judge", "sound"), [(evaluate, "red"), (replay, Random)])
def test_one_failure_does_not_lose_the_rest(judge, sound):
    log = Log(FRAME)
    found = judge(log, {"broken": lambda _: 1 / 0, "sound": sound})
    assert found.summary.equals(judge(log, {"sound": sound}).summary)
    assert isinstance(found.failures["broken"], ZeroDivisionError)
    assert "broken is left out: ZeroDivisionError" in str(found)


@pytest.mark.parametrize("row", [0, 500, 999])
@pytest.mark.parametrize("context", [[], ["--context=user"]])
@pytest.mark.slow
def test_the_command_outlives_a_tiny_propensity(row, context, tmp_path):
    frame = FRAME.copy()
    frame.loc[row, "propensity"] = 1e-6
    frame.to_csv(tmp_path / "log.csv")
    command = ["replay", str(tmp_path / "log.csv"), "--always=red", *context]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0
    assert "doubly robust" in result.output
    assert "too few" in result.output


@pytest.mark.slow
def test_the_command_prints_the_rest_before_it_fails(tmp_path):
    FRAME.to_csv(tmp_path / "log.csv")
    options = ["--always=pink", "--always=red", "--rewards=real", "--max-weight=5"]
    result = CliRunner().invoke(app, ["replay", str(tmp_path / "log.csv"), *options])
    assert "never logged" in str(result.exception)
    assert "of always red's weight" in result.output
    assert "ts accepted" in result.output


def test_the_first_sale_names_the_way_out_which_works():
    none_yet, sale = pd.DataFrame({"action": ["a", "b"], "reward": 0}), log_of("a", 19.99)
    agent = ThompsonSampling(problem=Log(none_yet).problem)
    with pytest.raises(ValueError, match='rewards="real"'):
        agent.update(None, "a", 19.99)
    with pytest.raises(ValueError, match='rewards="real"'):
        agent.fit(sale)
    with pytest.raises(ValueError, match="build a new agent"):
        agent.fit(none_yet, rewards="real")
    with pytest.raises(ValueError, match='rewards="real"'):
        log_of("a", 19.99, rewards="binary")
    log = Log(none_yet, rewards="real")
    agent = ThompsonSampling(problem=log.problem).fit(log).fit(sale)
    agent.update(None, "a", 19.99)
    assert agent.predict(None, deterministic=True)[0] == "a"
