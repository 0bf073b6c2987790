"""From an entry of a comparison to the agent of each run."""

from typing import Any, NamedTuple

from agents.experiments import baselines, specs
from agents.interface import generators, plain


class Concurrent(NamedTuple):
    """An entry for `compare`: `n` agents that act at once and share a posterior (§6.4)."""

    agent: Any
    n: int


class Builder:
    """Builds each run's agent, so that all that it draws depends on the run's seed alone."""

    def __init__(self, entry: Any) -> None:
        is_name = isinstance(entry, str)
        self.factory = specs.parse_agent(entry)[1] if is_name else baselines.with_policy(entry)
        self._wayward: set[int] = set()  # the places of the generators that ignore the seed

    def __call__(self, env: Any, seed: int) -> Any:
        generators.reseed(generators.shared(), seed, stage=1)
        agent = plain.build(self.factory, env, seed)
        if self._wayward:
            found = _generators(agent, env)
            generators.reseed((found[i] for i in sorted(self._wayward & found.keys())), seed, 2)
        return agent

    def find_wayward_generators(self, env_for: Any, seed: int) -> None:
        """A generator follows the seed if it starts alike for one seed, and not for another."""

        def positions(seed: int) -> dict[int, bytes]:
            env = env_for(seed)
            found = _generators(self(env, seed), env)
            return {place: generators.position(one) for place, one in found.items()}

        first, other, again = positions(seed), positions(seed + 1), positions(seed)
        self._wayward = {i for i in first if not again.get(i) == first[i] != other.get(i)}


def _generators(agent: Any, env: Any) -> dict[int, Any]:
    """The shared ones have negative places, so that importing torch moves no other."""
    shared = {~place: one for place, one in enumerate(generators.shared())}
    return shared | dict(enumerate(generators.held_by(agent, env, env.unwrapped)))
