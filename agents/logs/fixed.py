"""Off-policy estimates for fixed policies: IPS, self-normalised IPS and doubly robust."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from agents.agent import Agent
from agents.logs.log import Log
from agents.logs.report import Report, difference_table, interval, reward_bounds
from agents.probabilities import detached, probabilities
from agents.rules.greedy import Greedy
from ts_gym import checks
from ts_gym.compiled import Array
from ts_gym.streams import Purpose, Streams

_FEW_CONTEXTS, _FEW_ROWS, _ROWS_AT_ONCE = 50, 30, 4096


def evaluate(log: Log, policies: Mapping[str, Any]) -> Report:
    """Estimate the mean reward of policies that do not learn. Pairs are compared doubly robustly.

    A policy is an action to always take; a dict of chances by action; an agent, frozen as it is; or
    a function from the log's DataFrame to an action for each row, or to a DataFrame of chances with
    a column for each action.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise checks.refusal("policies", "a dict by name", policies)
    propensities, rewards, n = log.propensities, log.rewards, len(log)
    if n < 2:
        raise ValueError("estimates need a log of at least 2 rows")
    checks.fits_in_memory("the chance of each action in each row", 3 * n, len(log.arms))
    predicted, taken = _predicted_rewards(log), (np.arange(n), log.codes)
    rows, robust, notes = [], {}, []
    for name, policy in policies.items():
        chances = np.broadcast_to(_chances(log, name, policy), predicted.shape)
        weights = chances[taken] / propensities
        if not weights.any():
            raise ValueError(
                f"{name} never takes the action that was logged, so the log cannot judge it"
            )
        normalised = weights @ rewards / weights.sum()
        terms = {
            "IPS": weights * rewards,
            "self-normalised": normalised + weights * (rewards - normalised) / weights.mean(),
            "doubly robust": np.einsum("ij,ij->i", chances, predicted)
            + weights * (rewards - predicted[taken]),
        }
        effective = weights.sum() ** 2 / (weights @ weights)
        # One unseen extreme reward, so that a policy that met no rare reward is not thought certain.
        unseen = np.ptp(reward_bounds(log) if log.problem.is_binary else rewards) / effective
        for estimator, values in terms.items():
            estimate = interval(values.mean(), _error(values, unseen), n - 1, reward_bounds(log))
            rows.append(
                {"policy": name, "estimator": estimator, **estimate, "effective_rows": effective}
            )
        robust[name] = terms["doubly robust"], unseen
        if effective < _FEW_ROWS:
            notes.append(
                f"{name} rests on only {effective:.0f} effective rows: distrust its intervals."
            )
    pairs = {
        (first, second): ((a - b).mean(), _error(a - b, np.hypot(unseen_a, unseen_b)))
        for (first, (a, unseen_a)), (second, (b, unseen_b)) in combinations(robust.items(), 2)
    }
    summary = pd.DataFrame(rows).set_index(["policy", "estimator"])
    return Report(summary, difference_table(pairs, n - 1), tuple(notes))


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
        agent.observe_batch(context[seen], choices[seen], outcome[seen])
        predicted[held_out] = (
            problem.features(context[held_out]) @ agent.belief.estimate(agent.rng.runs)[0].T
        )
    return predicted


def _chances(log: Log, name: str, policy: Any) -> Array:
    """Of each of the log's arms: one row for all of the log's rows, or one for each."""
    if isinstance(policy, Agent):
        return _chances_of_agent(log, name, policy)
    answer = policy(log.table.frame) if callable(policy) else policy
    if isinstance(answer, Mapping | pd.DataFrame):
        given = {
            log.code(arm, name): np.ravel(chance)
            for arm, chance in answer.items()
            if np.any(chance)
        }
        chances = np.zeros((max(map(len, given.values()), default=1), len(log.arms)))
        for code, chance in given.items():
            chances[:, code] = chance
    else:
        codes, actions = pd.factorize(
            pd.Series(answer if callable(policy) else [answer]), use_na_sentinel=False
        )
        chances = _one_hot(
            np.array([log.code(action, name) for action in actions.tolist()])[codes], log
        )
    if len(chances) not in (1, len(log)):
        raise ValueError(f"{name} answered for {len(chances):,} rows, but the log has {len(log):,}")
    if not (valid := (chances >= 0).all(axis=1) & (abs(chances.sum(axis=1) - 1) < 1e-6)).all():
        row = valid.argmin()
        raise checks.refusal(
            f"the chances of {name} in row {row}", "at least 0, and sum to 1", chances[row]
        )
    return chances


def _one_hot(codes: Array, log: Log) -> Array:
    return (codes[:, None] == np.arange(len(log.arms))).astype(float)


def _chances_of_agent(log: Log, name: str, agent: Agent) -> Array:
    """Its probabilities where there are few contexts, and otherwise one draw for each row."""
    codes, context = log.codes_of(agent.problem, name), log.contexts(agent.problem)
    distinct, inverse = np.unique(context, axis=0, return_inverse=True)
    if len(distinct) <= _FEW_CONTEXTS:
        return probabilities(agent, distinct, None)[:, codes.argsort()][inverse]
    twin, rng = detached(agent), Streams.seeded([0], Purpose.INSPECTION)
    pieces = np.array_split(context, len(context) // _ROWS_AT_ONCE + 1)
    choices = np.concatenate([twin.choose(piece, rng.repeat(len(piece))) for piece in pieces])
    return _one_hot(codes[choices[:, 0]], log)
