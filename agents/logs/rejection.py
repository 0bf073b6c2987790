"""Rejection replay (Li, Chu, Langford and Wang, 2011): what a learning agent would have earned.

A row is first kept with chance (least propensity) / (its propensity), which makes the log uniform.
It is then accepted if the agent picks the logged action, and only then does the agent learn from
it. The accepted rows are distributed as the steps of a live run.
"""

import copy
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from agents import plain
from agents.agent import Agent
from agents.logs.log import Log
from agents.logs.report import Report, difference_table, interval, reward_bounds
from ts_gym import checks
from ts_gym.compiled import Array
from ts_gym.streams import Purpose, Streams

_FEW_STEPS = 30


def replay(log: Log, agents: Mapping[str, Any], *, seed: int = 0, resamples: int = 30) -> Report:
    """Replay the log, in order, to each agent: a class, a function of (env, problem=), or an agent.

    The interval comes from as many further replays as `resamples`, on rows drawn with replacement.
    So it covers both the log's noise and the agent's own luck.
    """
    if not isinstance(agents, Mapping) or not agents:
        raise checks.refusal("agents", 'a dict by name, such as {"TS": ThompsonSampling}', agents)
    checks.whole("resamples", resamples, 2, 10_000)
    seeds = np.random.SeedSequence(checks.whole("seed", seed, 0, checks.MAX_SEED)).generate_state(
        1 + resamples
    )
    keep = log.propensities.min() / log.propensities
    teams = {name: _team(log, name, factory, seeds) for name, factory in agents.items()}
    rows, notes = {}, []
    for name, team in teams.items():
        totals, steps = _replay(log, team, keep, np.random.default_rng(seed))
        if steps == 0:
            raise ValueError(
                f"no row was accepted for {name}: {len(log):,} rows with a least propensity of "
                f"{log.propensities.min():.3g} are too few"
            )
        # One unseen extreme reward, so that a replay that met no rare reward is not thought certain.
        unseen = np.ptp(reward_bounds(log) if log.problem.is_binary else log.rewards)
        error = np.hypot(totals[1:].std(ddof=1), unseen) / steps
        rows[name] = interval(totals[0] / steps, error, resamples - 1, reward_bounds(log)) | {
            "horizon": steps
        }
        notes.append(
            f"{name} accepted {steps:,} of the {len(log):,} rows: a horizon of {steps:,} steps."
        )
        if steps < _FEW_STEPS:
            notes[-1] += " That is too few to trust its interval."
    pairs = {
        (first, second): (a["reward"] - b["reward"], np.hypot(a["reward_se"], b["reward_se"]))
        for (first, a), (second, b) in combinations(rows.items(), 2)
    }
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("policy")
    return Report(summary, difference_table(pairs, resamples - 1), tuple(notes))


class _BatchTeam:
    """A copy of one of our agents for each replay, all stepped together."""

    def __init__(self, log: Log, name: str, agent: Agent, seeds: Array) -> None:
        self.size, self.tries = len(seeds), max(len(log.arms) // 2, 1)
        self._codes, self._feedback = log.codes_of(agent.problem, name), log.feedback(agent.problem)
        self._agent = copy.copy(agent)
        self._agent.start(Streams.seeded(seeds, Purpose.AGENT))

    def choose(self, members: Array, rows: Array) -> Array:
        rng = self._agent.rng.select(members).repeat(rows.shape[1])
        return self._codes[
            self._agent.choose(self._feedback[0][rows.ravel()], rng).reshape(rows.shape)
        ]

    def learn(self, rows: Array) -> None:
        context, choices, outcome = (part[rows] for part in self._feedback)
        self._agent.observe(context, choices, outcome, self._agent.rng)


class _PlainTeam:
    """Any agents, through `predict` and `update`. One of your own sees each row's context as a dict."""

    tries = 1

    def __init__(self, log: Log, name: str, agents: list[Any]) -> None:
        self.size, self._log, self._name, self._agents = len(agents), log, name, agents
        self._arms: Any = log.arms
        self._observations: Any = log.raw_contexts()
        if isinstance(agent := agents[0], Agent):
            log.codes_of(agent.problem, name)
            self._observations, _, _ = log.feedback(agent.problem)
            self._arms = agent.actions.to_actions(log.arm_numbers(agent.problem)[:, None])
            self._decode = agent.problem.decode

    def _decode(self, action: Any) -> Any:
        return action.item() if isinstance(action, np.ndarray | np.generic) else action

    def choose(self, members: Array, rows: Array) -> Array:
        actions = (
            self._agents[m].predict(self._observations[r])[0]
            for m, r in zip(members, rows[:, 0], strict=True)
        )
        return np.array([[self._log.code(self._decode(action), self._name)] for action in actions])

    def learn(self, rows: Array) -> None:
        for agent, row in zip(self._agents, rows, strict=True):
            agent.update(
                self._observations[row],
                self._arms[self._log.codes[row]],
                float(self._log.rewards[row]),
            )


def _team(log: Log, name: str, factory: Any, seeds: Array) -> _BatchTeam | _PlainTeam:
    def build(seed: int) -> Any:
        takes_problem = callable(factory) and plain.accepts(factory, "problem")
        already = "problem" in getattr(factory, "keywords", {})
        return plain.build(
            factory,
            None,
            seed,
            **({"problem": log.problem} if takes_problem and not already else {}),
        )

    first = build(int(seeds[0]))
    if plain.is_batchable(first):
        return _BatchTeam(log, name, first, seeds)
    return _PlainTeam(log, name, [first, *map(build, seeds[1:].tolist())])


def _replay(
    log: Log, team: _BatchTeam | _PlainTeam, keep: Array, generator: np.random.Generator
) -> tuple[Array, int]:
    """Each member's total reward, and the number of steps that the log lasted for member 0.

    Member 0 reads the log in order, and the others draw its rows at random. An agent does not change
    until it accepts a row, so it can be tried on several at once.
    """
    in_order = np.flatnonzero(generator.random(len(log)) < keep)
    shares = np.cumsum(keep) / keep.sum()
    totals, steps, read = np.zeros(team.size), 0, 0
    accepted = np.empty(team.size, int)
    while True:
        waiting = np.arange(team.size)
        for _ in range(1000 * len(log.arms)):
            rows = shares[:-1].searchsorted(generator.random((len(waiting), team.tries)))
            if reading := waiting[0] == 0:
                if read >= len(in_order):
                    return totals, steps
                rows[0] = in_order.take(range(read, read + team.tries), mode="clip")
            matches = team.choose(waiting, rows) == log.codes[rows]
            first, found = matches.argmax(axis=1), matches.any(axis=1)
            if reading:
                found[0] &= read + first[0] < len(in_order)
                read += first[0] + 1 if found[0] else team.tries
            accepted[waiting] = rows[np.arange(len(rows)), first]
            if not len(waiting := waiting[~found]):
                break
        else:
            raise ValueError(
                "the agent keeps picking actions that were never logged in those contexts"
            )
        team.learn(accepted)
        totals += log.rewards[accepted]
        steps += 1
