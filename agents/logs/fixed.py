"""Off-policy estimates for fixed policies: IPS, self-normalised IPS and doubly robust."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from agents.logs import report
from agents.logs.log import Log
from agents.logs.policies import chances_of
from agents.rules.greedy import Greedy
from ts_gym import checks
from ts_gym.numerics.compiled import Array


def evaluate(log: Log, policies: Mapping[str, Any]) -> report.Report:
    """Estimate the mean reward of policies that do not learn. Pairs are compared doubly robustly.

    A policy is an action to always take; a dict of chances by action; an agent, frozen as it is; or
    a function from the log's DataFrame to an action for each row, or to a DataFrame of chances with
    a column for each action.
    """
    if not isinstance(log, Log):
        raise checks.refusal("log", 'a Log, such as Log("file.csv")', log)
    if not isinstance(policies, Mapping) or not policies:
        raise checks.refusal("policies", "a dict by name", policies)
    if len(log) < 2:
        raise ValueError("estimates need a log of at least 2 rows")
    checks.fits_in_memory("the chance of each action in each row", 3 * len(log), len(log.arms))
    notes, predicted = report.warnings(log, policies), _predicted_rewards(log)
    rows, robust, unseen, degrees = [], {}, {}, len(log) - 1
    for name, policy in policies.items():
        chances = chances_of(log, name, policy)
        weights = _logged(log, chances) / log.propensities
        if not weights.any():
            raise ValueError(f"{name} never takes the logged action, so the log cannot judge it")
        effective = weights.sum() ** 2 / (weights @ weights)
        terms = _terms(log, chances, weights, predicted)
        robust[name], unseen[name] = terms["doubly robust"], report.unseen_error(log, effective)
        for estimator, values in terms.items():
            estimate = report.interval(log, values.mean(), _error(values, unseen[name]), degrees)
            names = {"policy": name, "estimator": estimator}
            rows.append({**names, **estimate, "effective_rows": effective})
        if effective < report.FEW_ROWS:
            notes.append(f"{name} rests on {effective:.0f} effective rows: distrust its intervals.")
    pairs = {}
    for a, b in combinations(policies, 2):
        gaps = robust[a] - robust[b]
        pairs[a, b] = gaps.mean(), _error(gaps, np.hypot(unseen[a], unseen[b]))
    summary = pd.DataFrame(rows).set_index(["policy", "estimator"])
    return report.Report(summary, report.difference_table(pairs, degrees), tuple(notes))


def _terms(log: Log, chances: Array, weights: Array, predicted: Array) -> dict[str, Array]:
    """For each estimator, a value for each row: their mean is the estimate."""
    rewards = log.rewards
    normalised = weights @ rewards / weights.sum()
    modelled = np.einsum("ij,ij->i", chances, predicted)
    return {
        "IPS": weights * rewards,
        # The ratio is linearised, so that these values also have its variance.
        "self-normalised": normalised + weights * (rewards - normalised) / weights.mean(),
        "doubly robust": modelled + weights * (rewards - _logged(log, predicted)),
    }


def _logged(log: Log, by_arm: Array) -> Array:
    """Each row's entry for the action that was taken."""
    return by_arm[np.arange(len(log)), log.codes]


def _error(terms: Array, unseen: float) -> float:
    return float(np.sqrt(terms.var(ddof=1) / len(terms) + unseen**2))


def _predicted_rewards(log: Log) -> Array:
    """(rows, arms), by a linear model. Each half of the rows is predicted from the other half."""
    problem = log.problem.replace(rewards="real")
    context, choices, outcome = log.feedback(problem)
    predicted = np.empty((len(log), len(log.arms)))
    first = np.random.default_rng(0).permutation(len(log)) % 2 == 0
    for seen, held_out in (first, ~first), (~first, first):
        agent = Greedy(problem=problem, seed=0)
        agent.observe(context[seen], choices[seen], outcome[seen], agent.rng.repeat(seen.sum()))
        theta = agent.belief.estimate(agent.rng.runs)[0]
        predicted[held_out] = problem.features(context[held_out])[:, 0] @ theta.T
    return predicted
