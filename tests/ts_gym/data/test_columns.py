"""Each kind of column gives the right features, from a table and from a dict alike."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from agents import Agent, ThompsonSampling
from agents.logs import Log
from ts_gym.data.columns import Columns
from ts_gym.data.table import Table


def columns_of(cells, **options):
    return Columns.of(Table(pd.DataFrame({"x": cells})), ["x"], **options)


def encoded(columns, cell):
    return columns.encode_any({"x": cell})[0][0].tolist()


def test_dicts_lists_and_frames_give_identical_features():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "number": [None, *generator.normal(size=39)],
            "text": [f"{n},5" for n in range(40)],
            "flag": generator.random(40) < 0.5,
            "city": [f"City {n // 2}" for n in range(39)] + [None],
            "shop": pd.Categorical(np.arange(40) // 4),
            "vector": [*generator.normal(size=(39, 3)), None],
            "when": [*pd.date_range("2020", periods=39, freq="60077min", tz="Asia/Tokyo"), None],
        }
    )
    columns = Columns.of(Table(frame[:20]), frame.columns)
    expected, records = columns.encode_any(frame)[0], frame.to_dict("records")
    assert expected[20:, -4:].all()
    assert np.array_equal(columns.encode_any(records)[0], expected)
    for rows in records, [row for _, row in frame.iterrows()]:
        assert np.array_equal([columns.encode_any(row)[0][0] for row in rows], expected)


@pytest.mark.parametrize(
    ("categories", "asked", "meant"),
    [
        (["Yes", "No"], "no", "No"),
        (["Yes", "No"], False, "No"),
        (["UK", "US"], "us", "US"),
        (["1.50", "2.25"], 1.5, "1.50"),
        ([1.5, 2.25], "1,50", 1.5),
        (["1.10", "1.1"], 1.1, "1.1"),
    ],
)
def test_a_category_matches_however_it_is_typed(categories, asked, meant):
    columns = columns_of(categories, categorical="x")
    assert encoded(columns, asked) == encoded(columns, meant)
    assert sorted(encoded(columns, asked)) == [0] * 5 + [1]


def test_no_is_one_category_but_codes_keep_their_case():
    assert len(columns_of(["Yes", "yes", "No", "no", "NO"]).specs[0]["categories"]) == 2
    assert columns_of(["a", "A", "Aa"]).specs[0]["categories"] == ["A", "Aa", "a"]


def test_a_released_spec_has_no_spare_features_and_no_new_matches():
    columns = Columns([{"name": "x", "categories": ["1.50", "No", "yes"]}])
    features = [encoded(columns, cell) for cell in ("No", "YES", "no", 1.5, "new")]
    assert features == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_new_categories_are_learned_and_survive_saving(tmp_path):
    generator = np.random.default_rng(0)
    best = {"phone": "a", "laptop": "b", "tv": "a", "watch": "b", "car": "c"}

    def visits(devices):
        frame = pd.DataFrame({"device": generator.choice(devices, 900), "action": [*"abc"] * 300})
        chance = np.where(frame.device.map(best) == frame.action, 0.8, 0.2)
        return frame.assign(reward=generator.binomial(1, chance))

    log, later = Log(visits(["phone", "laptop"]), context="device"), visits(list(best))
    agent = ThompsonSampling(problem=log.problem, seed=0).fit(log)
    agent.update(later[["device"]], later.action, later.reward)
    agent.save(tmp_path / "agent")
    agent = Agent.load(tmp_path / "agent")
    assert {d: agent.predict({"device": d}, deterministic=True)[0] for d in best} == best


def test_a_new_category_s_code_never_changes():
    """Saved weights depend on it."""
    code = [0.0, 0.0, 0.4981, -0.2954, -0.4011, -0.7097]
    assert encoded(columns_of(["a", "b"]), "new") == pytest.approx(code, abs=1e-4)


@pytest.mark.parametrize(("n_cities", "n_flags"), [(776, 776), (5000, 1000)])
def test_the_commonest_categories_have_flags_and_all_are_told_apart(n_cities, n_flags):
    cities = [f"city{n}" for n in range(n_cities)]
    columns = columns_of(cities * 2 + cities[-10:])
    assert columns.n_features == n_flags + 32
    assert cities[-1] in columns.specs[0]["categories"]
    features = columns.encode_any(pd.DataFrame({"x": cities}))[0]
    assert len({row.tobytes() for row in features}) == n_cities


@pytest.mark.parametrize("form", [list, np.array, tuple, str])
def test_a_column_of_vectors_is_like_a_column_for_each_number(form):
    values = np.random.default_rng(0).normal(5, 2, (6, 3))
    cells = [form(vector) for vector in values.tolist()]
    columns = columns_of(cells)
    expected = (values - values.mean(axis=0)) / values.std(axis=0)
    assert np.allclose([encoded(columns, cell) for cell in cells], expected, atol=1e-6)
    with pytest.raises(ValueError, match="column 'x', row 0 must be a vector of 3"):
        encoded(columns, [1.0, 2.0])


@pytest.mark.slow
def test_3072_columns_of_numbers():
    table = Table(pd.DataFrame(np.arange(2 * 3072).reshape(2, -1)))
    features = Columns.of(table, table.names).encode_table(table)
    assert np.array_equal(features, [[-1] * 3072, [1] * 3072])


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%MZ", "%d.%m.%y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M"],
)
def test_later_dates_share_the_weekday_and_the_hour(form):
    columns = columns_of(pd.date_range("2024-03-01", periods=90, freq="7h").strftime(form))
    tuesday_at_six = [0, 1, 0, 0, 0, 0, 0, 0, 1, -1, 0]
    for cell in datetime(2025, 4, 1, 6), datetime(2025, 4, 1, 6).strftime(form):
        assert encoded(columns, cell) == pytest.approx(tuesday_at_six, abs=1e-6)


def test_dates_over_years_have_a_season_and_a_place_in_time():
    columns = columns_of([date(1960, 1, 1), date(2000, 1, 1)])
    summer, next_winter, far = (
        encoded(columns, day)[7:] for day in ("1980-07-01", "1981-01-01", "2050-07-01")
    )
    assert summer[:2] == pytest.approx(far[:2], abs=0.03)
    assert summer[:2] == pytest.approx(-np.array(next_winter[:2]), abs=0.03)
    assert [summer[2], far[2]] == pytest.approx([0.025, 1], abs=0.001)


def test_times_of_day_have_no_weekday():
    assert encoded(columns_of(["9:30", "18:05"]), "12:00") == pytest.approx([-1, 0, 1, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        *(
            ([form.format(n) for n in range(100)] * 3, "row 0 .* without a unit")
            for form in ["{}%", "{} kg", "¥{}", "EUR {}.50", "{}km/h", "CHF {}", "{} m²", "R$ {}"]
        ),
        (["01/02/2024", "03/04/2024"], "row 0 .* day and month could be swapped"),
        (["2024-01-02", "2024-01-03", "soon"], "row 2 .* must be a date"),
        ([["red", "big"], ["red"]], "row 0 .* must be a vector"),
        ([{"a": 1}, {"a": 2}], "row 0 .* must be one value"),
        (pd.Categorical([f"u{n}" for n in range(99)]), "identifier"),
        ([f"u{n}" for n in range(99)] + [None] * 300, "identifier"),
    ],
)
def test_doubtful_columns_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        columns_of(cells)


@pytest.mark.parametrize("form", ["zone {0}", "{0}{1}", "{1}{0}", "{0}-{0}9"])
def test_codes_with_digits_are_categories(form):
    cells = [form.format(n, "ABCDEF"[n % 6]) for n in range(1, 61)]
    assert len(columns_of(cells * 2).specs[0]["categories"]) == 60
