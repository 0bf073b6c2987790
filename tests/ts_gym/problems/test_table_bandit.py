"""TableBandit-v0: a labelled table as a contextual bandit."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from agents import Agent, ThompsonSampling
from agents.experiments import compare
from agents.experiments.cli import app

SPARE = 4


def loans(rows=600):
    """Each class follows from an unscaled number or from a category. Both have gaps."""
    generator = np.random.default_rng(0)
    rich, owner = generator.random((2, rows)) < 0.5
    frame = pd.DataFrame(
        {
            "income": generator.normal(np.where(rich, 9e5, 2e5), 5e4),
            "home": np.where(owner, "owner", "tenant"),
            "verdict": np.where(owner, "secured", np.where(rich, "yes", "no")),
        }
    )
    frame.loc[owner & (generator.random(rows) < 0.3), "income"] = np.nan
    frame.loc[~owner & (generator.random(rows) < 0.3), "home"] = None
    return frame


def make(data, label="verdict", **arguments):
    return gym.make("TableBandit-v0", data=data, label=label, **arguments)


def one_pass(env, action=0):
    """The observations and the rewards."""
    observation, _ = env.reset(seed=0)
    observations, rewards, truncated = [], [], False
    while not truncated:
        observations.append(observation)
        observation, reward, _, truncated, _ = env.step(action)
        rewards.append(reward)
    return np.array(observations), np.array(rewards)


def test_a_pass_shows_each_row_once_and_pays_for_its_class():
    sizes = np.array([3.0, 1, 4, 15, 9])
    env = make(pd.DataFrame({"size": sizes, "verdict": list("abbab")}))
    observations, rewards = one_pass(env, env.unwrapped.problem.encode("a"))
    seen = (observations[:, 0] * sizes.std() + sizes.mean()).round()
    assert sorted(zip(seen, rewards, strict=True)) == [(1, 0), (3, 1), (4, 0), (9, 0), (15, 1)]


def test_defaults_learn_from_gaps_categories_and_unscaled_numbers():
    arguments = {"data": loans(), "label": "verdict"}
    result = compare(
        "TableBandit-v0", {"TS": ThompsonSampling}, env_kwargs=arguments, runs=5, jobs=1
    )
    assert result.horizon == 600
    assert result.summary().regret["TS"] < 40


def test_the_context_does_not_depend_on_the_label():
    frame = loans()
    shuffled = frame.assign(verdict=frame.verdict.sample(frac=1, random_state=0).to_numpy())
    assert np.array_equal(one_pass(make(frame))[0], one_pass(make(shuffled))[0])


@pytest.mark.parametrize("first", [0, 1, 1001])
def test_a_row_counter_is_left_out_unless_asked_for(first):
    frame = loans().sort_values("verdict").assign(id=np.arange(600) + first)
    frame = frame.sample(frac=1, random_state=0)
    env = make(frame).unwrapped
    assert env.problem.columns.names == ["income", "home"]
    assert "'id' only numbers the rows" in env.note
    assert make(frame, features="id,home").unwrapped.problem.columns.names == ["id", "home"]


@pytest.mark.parametrize(
    ("name", "sampling"),
    [
        ("index", {"n": 30}),
        ("index", {"n": 300, "replace": True}),
        ("customerID", {"n": 30}),
        ("serial", {"n": 300}),
    ],
)
def test_the_index_of_a_sample_is_left_out(name, sampling):
    whole = loans().sort_values("verdict", ignore_index=True)
    env = make(whole.sample(**sampling, random_state=0).reset_index(names=name)).unwrapped
    assert env.problem.columns.names == ["income", "home"]
    assert f"{name!r} only numbers the rows" in env.note


def test_whole_measurements_are_kept():
    frame = loans(100).fillna({"income": 0}).iloc[:30]
    frame = frame.assign(paid=np.arange(30) ** 3, dose=np.arange(30) * 5, index=[3, 7, 9] * 10)
    assert make(frame).unwrapped.note == ""


def test_like_reads_a_new_table_as_the_first_was_read(tmp_path):
    frame = loans()
    agent = ThompsonSampling(make(frame), seed=0).learn(600)
    test = frame[frame.verdict != "secured"][["verdict", "home", "income"]].assign(more=1)
    test.to_csv(tmp_path / "test.csv")
    env = make(tmp_path / "test.csv", like=agent.problem)
    assert env.unwrapped.problem.columns.specs == agent.problem.columns.specs
    assert env.unwrapped.problem.classes == ("no", "secured", "yes")
    observations, rewards = one_pass(env, action=2)
    assert rewards.sum() == (test.verdict == "yes").sum()
    assert np.array_equal(agent.predict(observations, deterministic=True)[0] == 2, rewards)
    assert len(make(test[test.verdict == "no"], like=agent.problem).unwrapped.theta) == 3
    with pytest.raises(ValueError, match=r"no column 'home' \(for like=\)"):
        make(test.drop(columns="home"), like=agent.problem)
    with pytest.raises(ValueError, match=r"row 0 .* classes of like=.*'maybe'"):
        make(frame.assign(verdict="maybe"), like=agent.problem)
    with pytest.raises(ValueError, match="like must be a TableBandit problem"):
        make(frame, like=agent)


def test_a_copy_of_the_label_is_pointed_out():
    frame = loans()
    frame["code"] = frame.verdict.factorize()[0]
    assert "'code' gives the label away" in make(frame).unwrapped.note
    assert make(frame, ignore="code").unwrapped.note == ""


def test_files_with_and_without_a_header_match_the_dataframe(tmp_path):
    frame = loans(50)
    frame.to_csv(tmp_path / "named.csv")
    frame.to_csv(tmp_path / "bare.csv", header=False, index=False, na_rep="?")
    expected = one_pass(make(frame))
    for env in make(tmp_path / "named.csv"), make(tmp_path / "bare.csv", 2, header=False):
        for ours, theirs in zip(one_pass(env), expected, strict=True):
            assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("cells", "n_features"),
    [
        (["2", "4", "more", "2"], 3 + SPARE),
        (["1.5", "n/a", "2", "7"], 2),
        (["Red", "red ", "RED", "blue"], 2 + SPARE),
        (["01.03.2024", "02.03.2024"] * 2, 7),
        ([True, False, True, True], 1),
        ([5, 5, 5, 5], 1),
        ([None] * 4, 1 + SPARE),
        (pd.Categorical([1, 2, 3, 3]), 3 + SPARE),
        (pd.array([1, None, 3, 4], "Int64"), 2),
        (pd.array([True, None, False, True], "boolean"), 2),
        (pd.to_datetime(["2024-03-01", None, "2024-03-02", "2024-03-01"]), 7),
    ],
)
def test_kinds_of_column(cells, n_features):
    observations, _ = one_pass(make(pd.DataFrame({"x": cells, "verdict": list("abab")})))
    assert observations.shape == (4, n_features)
    assert np.isfinite(observations).all()


def test_a_saved_agent_takes_raw_columns(tmp_path):
    ThompsonSampling(make(loans()), seed=0).learn(600).save(tmp_path / "agent")
    agent = Agent.load(tmp_path / "agent")
    rows = [
        {"income": 9e5, "home": "tenant"},
        {"Home": "Tenant", "Income": "210000", "other": 1},
        {"income": None, "home": "owner"},
    ]
    frame = pd.DataFrame({"home": ["tenant", "tenant", "owner"], "income": [9e5, 2e5, None]})
    singly = [agent.predict(row, deterministic=True)[0] for row in rows]
    batches = [agent.predict(batch, deterministic=True)[0] for batch in (rows, frame)]
    for actions in singly, *batches:
        assert [agent.problem.decode(action) for action in actions] == ["yes", "no", "secured"]
    with pytest.raises(ValueError, match="no column 'home'"):
        agent.predict({"income": 1})
    with pytest.raises(ValueError, match=r"column 'income', row 0 must be a number.*'lots'"):
        agent.predict({"income": "lots", "home": "owner"})


@pytest.mark.parametrize(
    ("column", "arguments", "message"),
    [
        ([f"u{i}" for i in range(600)], {}, "'x' .* has 600 different values.*identifier"),
        ([*range(599), "many"], {}, "column 'x', row 599 .*'many'"),
        ([np.inf] + [1.0] * 599, {}, "column 'x', row 0 .*inf"),
        (["1.5 kg", "2 kg"] * 300, {}, "column 'x', row 0 .*categorical="),
        (["$15", "$20"] * 300, {}, "column 'x', row 0 .*categorical="),
        (["a", None] * 300, {"label": "x"}, "column 'x', row 1 .*empty"),
        (np.linspace(0, 1, 600), {"label": "x"}, "must hold classes"),
        (1, {"label": "class"}, "no column 'class'.*'income', 'home'"),
        (1, {"ignore": ["y"]}, "no column 'y'"),
        (1, {"features": ["x", "verdict"]}, "'verdict' is the label"),
        (1, {"ignore": ["x", "income", "home"]}, "no features"),
    ],
)
def test_bad_input_names_its_cause(column, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(loans().assign(x=column), **arguments)


@pytest.mark.slow
def test_command_line(tmp_path):
    loans(80).to_csv(tmp_path / "loans.csv", header=False, index=False)
    options = [f"--env=data={tmp_path / 'loans.csv'}", "--env=label=2", "--env=header=false"]
    result = CliRunner().invoke(app, ["run", "TableBandit-v0", *options, "--runs=3", "--jobs=1"])
    assert result.exit_code == 0
    assert "over 80 steps" in result.output
