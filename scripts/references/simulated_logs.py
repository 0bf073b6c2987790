"""Logs from a world whose answers are known: three actions, and two kinds of user."""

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
