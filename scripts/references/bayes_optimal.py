"""Exact regrets on two Bernoulli arms with uniform priors, by dynamic programming."""

from functools import cache


def least_regret(horizon):
    @cache
    def value(wins, losses, other_wins, other_losses):
        if wins + losses + other_wins + other_losses == horizon:
            return 0.0
        return max(
            play(wins, losses, other_wins, other_losses),
            play(other_wins, other_losses, wins, losses),
        )

    def play(wins, losses, *other):
        chance = (wins + 1) / (wins + losses + 2)
        return chance * (1 + value(wins + 1, losses, *other)) + (1 - chance) * value(
            wins, losses + 1, *other
        )

    return horizon * 2 / 3 - value(0, 0, 0, 0)  # the better of two uniform arms pays 2/3
