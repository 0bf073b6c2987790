"""A policy's answer is matched by label or refused, and an agent is left as it was."""

import copy

import numpy as np
import pandas as pd
import pytest

from agents import ThompsonSampling
from agents.logs import Log, evaluate, replay
from scripts.references.simulated_logs import simulate, tailored
from ts_gym.problems import Decisions

FRAME = simulate(400, "skewed", seed=0)
NOISY = FRAME.assign(noise=np.random.default_rng(1).normal(size=len(FRAME)))
INDEXES = {
    "default": FRAME.index,
    "shuffled": np.random.default_rng(0).permutation(len(FRAME)),
    "reversed": FRAME.index[::-1],
    "text": [f"row {i}" for i in FRAME.index],
    "repeated": FRAME.index // 100,
    "constant": [7] * len(FRAME),
    "file": None,
}


def best(rows):
    return rows.user.map({"new": "red", "old": "blue"})


def chances(rows):
    return pd.get_dummies(best(rows))


def in_place(answer, **options):
    def policy(rows):
        rows.sort_values("user", inplace=True, **options)
        return answer(rows)

    return policy


def overwriting(rows):
    rows["action"] = tailored(rows)
    return rows["action"]


REPEATS, AMBIGUOUS = {"repeated", "constant"}, {"shuffled", "reversed"}
POLICIES = {  # with the indexes on which each must be refused
    "array": (tailored, set()),
    "series": (best, set()),
    "frame": (chances, set()),
    "overwriting": (overwriting, set()),
    "fresh index": (lambda rows: pd.Series(tailored(rows)), AMBIGUOUS),
    "sorted series": (lambda rows: best(rows.sort_values("user")), REPEATS),
    "sorted frame": (lambda rows: chances(rows.sort_values("user")).iloc[:, ::-1], REPEATS),
    "dict": (lambda rows: {a: c.sort_values() for a, c in chances(rows).items()}, REPEATS),
    "in place": (in_place(best), REPEATS),
    "in place, array": (in_place(tailored), set(INDEXES)),
    "in place, renumbered": (in_place(best, ignore_index=True), set(INDEXES)),
    "other labels": (lambda rows: best(rows).set_axis(range(900, 1300)), set(INDEXES)),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("form", POLICIES)
def test_an_answer_is_matched_by_label_or_refused(form, index, tmp_path):
    FRAME.to_csv(tmp_path / "log.csv", index=False)
    log = Log(tmp_path / "log.csv" if index == "file" else FRAME.set_axis(INDEXES[index]))
    policy, refused = POLICIES[form]
    if index in refused:
        with pytest.raises(ValueError, match="cannot be matched to the log's rows"):
            evaluate(log, {"": policy})
    else:
        expected = np.mean((FRAME.action == tailored(FRAME)) * FRAME.reward / FRAME.propensity)
        assert evaluate(log, {"": policy}).summary.reward["", "IPS"] == pytest.approx(expected)


def test_an_answer_sorted_by_its_index_is_matched():
    log = Log(FRAME.sample(frac=1, random_state=0))
    found = evaluate(log, {"sorted": lambda rows: best(rows).sort_index(), "array": tailored})
    assert found.differences.difference.item() == 0


def test_no_input_is_ignored():
    with pytest.raises(ValueError, match="'user' is listed as categorical, but not as context"):
        Log(FRAME, categorical="user")
    log = Log(FRAME.assign(action=FRAME.action.factorize()[0]))
    with pytest.raises(ValueError, match="names the action '1' twice"):
        evaluate(log, {"": {1: 0.3, "1": 0.5, 2: 0.5}})


def test_an_agent_s_own_predict_is_what_is_judged():
    class Red(ThompsonSampling):
        def predict(self, observation):
            return "red", None

    found = evaluate(Log(FRAME), {"agent": Red(problem=Decisions(["blue", "red"])), "red": "red"})
    assert found.differences.difference.item() == 0


@pytest.mark.parametrize("learned", [0, 50])
@pytest.mark.parametrize("how", ["evaluate", "replay", "factory"])
def test_an_agent_is_left_unchanged_and_only_the_seed_decides(how, learned):
    log = Log(NOISY, context=["user", "noise"])

    def judged(agent, seed):
        if how == "evaluate":
            return evaluate(log, {"": agent}, seed=seed).summary
        given = agent if how == "replay" else lambda env: agent
        return replay(log, {"": given}, seed=seed, resamples=2).summary

    agents = [ThompsonSampling(problem=log.problem, seed=seed) for seed in (1, None)]
    for agent in agents if learned else []:
        agent.fit(NOISY[:learned])
    before = copy.deepcopy(agents[0])
    assert judged(agents[0], 3).equals(judged(agents[1], 3))
    assert not judged(agents[0], 3).equals(judged(agents[0], 4))
    assert (agents[0].seed, agents[0].n_updates) == (1, learned)
    assert agents[0].predict(NOISY)[0].tolist() == before.predict(NOISY)[0].tolist()
