"""Cutting a comparison into chunks, and adding up those just played and those that were kept."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from agents.experiments.execution import Chunk, Finished, execute
from agents.experiments.players import Player
from agents.experiments.store import Store
from agents.experiments.tally import Tally
from ts_gym.numerics.compiled import Array

_RUNS_AS_EVIDENCE = 32  # of each entry, before the rest of its kept chunks are believed


@dataclass
class Work:
    """No description can cover the globals, modules and files that a user's code reads.

    So kept work that involves such code counts only if playing it again gives the same figures.
    """

    seeds: Array
    jobs: int | None
    scheduler: str | None
    advance: Callable[[int], None]  # the progress bar, by a number of runs

    def play(self, players: Sequence[Player], store: Store | None) -> list[Tally]:
        """A tally for each player, carrying on from the chunks in the store."""
        tallies = self._gather(players, store)
        if mixed := [player for player in players if tallies[player].mixed]:
            self.advance(-len(mixed) * len(self.seeds))
            alone = self._gather([player.one_run_at_a_time() for player in mixed], store)
            tallies |= dict(zip(mixed, alone.values(), strict=True))
        return list(tallies.values())

    def confirm(self, players: Sequence[Player], kept: Sequence[Tally], store: Store) -> None:
        """Refuse a finished result, unless all of it that is in doubt comes out the same again."""
        for player, tally in zip(players, kept, strict=True):
            if _is_in_doubt(player, store) and not self.play([player], None)[0].matches(tally):
                raise store.other_code()

    def _gather(self, players: Sequence[Player], store: Store | None) -> dict[Player, Tally]:
        """Add the chunks up in a fixed order, so that even the rounding is the same every time."""
        chunks = [chunk for player in players for chunk in self._chunks(player)]
        kept = set() if store is None else self._reusable(chunks, store)
        to_do = [chunk for chunk in chunks if chunk.key not in kept]
        self.advance(sum(len(chunk.seeds) for chunk in chunks if chunk.key in kept))
        tallies = {player: player.arena.tally(len(self.seeds)) for player in players}
        finishing, early = self._execute(to_do), {}
        for chunk in chunks:
            if store is not None and chunk.key in kept:
                early[chunk.key] = store.read(chunk.key)
            while chunk.key not in early:
                done, tally = next(finishing)
                early[done.key] = tally
                if store is not None:
                    store.keep(done.key, tally)
                self.advance(len(done.seeds))
            tallies[chunk.player].add(early.pop(chunk.key), chunk.first_run)
        next(finishing, None)  # lets the pool or the client close
        return tallies

    def _reusable(self, chunks: Sequence[Chunk], store: Store) -> set[str]:
        kept = [chunk for chunk in chunks if store.has(chunk.key)]
        evidence, runs = [], Counter[Player]()
        for chunk in kept:
            if _is_in_doubt(chunk.player, store) and runs[chunk.player] < _RUNS_AS_EVIDENCE:
                evidence.append(chunk)
                runs[chunk.player] += len(chunk.seeds)
        if all(tally.matches(store.read(chunk.key)) for chunk, tally in self._execute(evidence)):
            return {chunk.key for chunk in kept}
        store.start_afresh()
        return set()

    def _chunks(self, player: Player) -> Iterator[Chunk]:
        count = math.ceil(len(self.seeds) / player.chunk_runs())
        if 1 < count < len(self.seeds):
            count += count % 2  # an odd one out would leave a core idle
        first_run = 0
        for part in np.array_split(self.seeds, count):
            yield Chunk(f"{player.key}-{first_run}", player, first_run, part)
            first_run += len(part)

    def _execute(self, chunks: Sequence[Chunk]) -> Finished:
        return execute(chunks, self.jobs, self.scheduler)


def _is_in_doubt(player: Player, store: Store) -> bool:
    return store.has_other_libraries or not player.is_built_in
