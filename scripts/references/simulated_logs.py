"""Logs from worlds whose answers are known.

`simulate` has three actions and two kinds of user. `WORLDS` are harder.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

ACTIONS = np.array(["blue", "green", "red"])
USERS = np.array(["new", "old"])
RATES = np.array([[0.2, 0.5, 0.7], [0.6, 0.3, 0.1]])  # by user and action
LOGGING = {
    "uniform": np.full((2, 3), 1 / 3),
    "skewed": np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]),
}
TAILORED_VALUE = (0.7 + 0.6) / 2


def tailored(frame):
    """The best policy."""
    return np.where(frame.user == "new", "red", "blue")


def simulate(rows, logging, seed):
    generator = np.random.default_rng(seed)
    users = generator.integers(2, size=rows)
    chances = LOGGING[logging][users]
    actions = (generator.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return pd.DataFrame(
        {
            "user": USERS[users],
            "action": ACTIONS[actions],
            "reward": (generator.random(rows) < RATES[users, actions]).astype(int),
            "propensity": chances[np.arange(rows), actions],
        }
    )


def live_thompson(steps, users, runs=4000):
    """The expected mean reward, after each number of steps, of Beta Thompson sampling.

    It meets the first `users` kinds of user, and learns about each kind separately.
    """
    generator, everyone = np.random.default_rng(0), np.arange(runs)
    counts, means = np.ones((2, runs, users, 3)), []  # of failures and successes
    for _ in range(steps):
        user = generator.integers(users, size=runs)
        failures, successes = counts[:, everyone, user]
        actions = generator.beta(successes, failures).argmax(axis=1)
        rewards = generator.random(runs) < RATES[user, actions]
        counts[rewards.astype(int), everyone, user, actions] += 1
        means.append(RATES[user, actions].mean())
    return np.cumsum([0, *means]) / np.maximum(np.arange(steps + 1), 1)


class World(NamedTuple):
    """An action's score is `level`, plus its own offset, plus a linear effect of the context."""

    rewards: str  # "clicks" and "revenue" have a logistic chance; "real" is the score plus noise
    level: float
    arms: int
    features: int
    logging: str  # "uniform", "skewed" or "adaptive"
    rows: int

    def simulate(self, seed):
        """A log, its columns of context, and the true values of `policies`. The seed draws all."""
        generator = np.random.default_rng(seed)
        x = generator.normal(size=(self.rows, self.features))
        slopes = generator.normal(size=(self.features, self.arms)) / max(self.features, 1) ** 0.5
        scores = self.level + generator.normal(0, 0.5, self.arms) + x @ slopes
        if self.rewards == "real":
            means, rewards = scores, scores + generator.normal(size=scores.shape)
        else:
            means = 1 / (1 + np.exp(-scores))
            rewards = 1.0 * (generator.random(scores.shape) < means)
        if self.rewards == "revenue":
            rewards *= generator.lognormal(4, 1.2, scores.shape)
            means = means * np.exp(4 + 1.2**2 / 2)
        actions, propensities = self._log(rewards, generator)
        frame = pd.DataFrame(x).add_prefix("x")
        context = list(frame)
        frame["action"], frame["propensity"] = actions, propensities
        frame["reward"] = rewards[np.arange(self.rows), actions]
        return frame, context, {"uniform": means.mean(), "always 0": means[:, 0].mean()}

    @property
    def policies(self):
        return {"uniform": dict.fromkeys(range(self.arms), 1 / self.arms), "always 0": 0}

    def _log(self, rewards, generator):
        """Adaptive logging is ε-greedy, with ε = 0.1, and learns after each of 20 batches."""
        chances = np.geomspace(1, 30 if self.logging == "skewed" else 1, self.arms)
        totals, counts = np.zeros((2, self.arms))
        actions, propensities = [], []
        for batch in np.array_split(rewards, 20):
            chances = chances / chances.sum()
            taken = generator.choice(self.arms, len(batch), p=chances)
            actions.append(taken)
            propensities.append(chances[taken])
            if self.logging == "adaptive":
                np.add.at(totals, taken, batch[np.arange(len(batch)), taken])
                np.add.at(counts, taken, 1)
                means = totals / np.maximum(counts, 1)
                best = means == means.max()
                chances = 0.1 / self.arms + 0.9 * best / best.sum()
        return np.concatenate(actions), np.concatenate(propensities)


WORLDS = {
    "Clicks, 5 actions, 3 features, skewed": World("clicks", 0, 5, 3, "skewed", 2000),
    "Clicks, 10 actions, adaptive": World("clicks", -1, 10, 0, "adaptive", 2000),
    "Rare clicks, 30 actions, adaptive": World("clicks", -5.5, 30, 0, "adaptive", 10_000),
    "Rare clicks, 30 actions, 20 features, adaptive": World(
        "clicks", -5.5, 30, 20, "adaptive", 10_000
    ),
    "Real, 5 actions, 3 features, adaptive": World("real", 10, 5, 3, "adaptive", 2000),
    "Real around 0, 20 actions, 10 features, skewed": World("real", 0, 20, 10, "skewed", 2000),
    "Revenue, 5 actions, uniform": World("revenue", -4, 5, 0, "uniform", 5000),
    "Revenue, 10 actions, 5 features, adaptive": World("revenue", -4, 10, 5, "adaptive", 5000),
}
