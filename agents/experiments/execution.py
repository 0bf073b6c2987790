"""Running chunks here, in worker processes, or on a Dask cluster. The results are the same."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from agents.experiments.players import BatchPlayer, Player
from agents.experiments.tally import Tally
from ts_gym.extras import require
from ts_gym.numerics.compiled import Array

_SECONDS_WORTH_WORKERS = 4.0  # starting them takes one or two
_PROBE_STEPS = 20


class Chunk(NamedTuple):
    entry: int
    first_run: int
    seeds: Array

    @property
    def key(self) -> str:
        return f"{self.entry}-{self.first_run}"


Finished = Iterator[tuple[str, Tally]]


def execute(
    players: Sequence[Player], chunks: Sequence[Chunk], jobs: int | None, scheduler: str | None
) -> Finished:
    """Yield each chunk's tally as it finishes, in any order."""
    if scheduler is not None:
        return _on_cluster(players, chunks, scheduler)
    if jobs == 1 or len(chunks) == 1:
        return (_play(players[chunk.entry], chunk) for chunk in chunks)
    # The probe also compiles the kernels, once, into the cache that the workers will read.
    if _estimated_seconds(players, chunks) < _SECONDS_WORTH_WORKERS and jobs is None:
        return execute(players, chunks, 1, None)
    from joblib import Parallel, cpu_count, delayed, parallel_config

    workers = min(jobs if jobs and jobs > 0 else cpu_count(), len(chunks))
    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return iter(pool(delayed(_play)(players[chunk.entry], chunk) for chunk in chunks))


def _play(player: Player, chunk: Chunk) -> tuple[str, Tally]:
    return chunk.key, player.play(chunk.seeds, player.arena.horizon)


def _estimated_seconds(players: Sequence[Player], chunks: Sequence[Chunk]) -> float:
    total = 0.0
    for entry, player in enumerate(players):
        if not (own := [chunk for chunk in chunks if chunk.entry == entry]):
            continue
        steps, horizon = min(_PROBE_STEPS, player.arena.horizon), player.arena.horizon
        seeds = own[0].seeds if isinstance(player, BatchPlayer) else own[0].seeds[:1]
        player.play(seeds[:1], min(steps, 3))
        work = sum(len(chunk.seeds) for chunk in own) * horizon
        total += player.play(seeds, steps).seconds * work / (len(seeds) * steps)
    return total


def _on_cluster(players: Sequence[Player], chunks: Sequence[Chunk], scheduler: str) -> Finished:
    """Dask reruns the chunks of a worker that is lost."""
    distributed = require("distributed", "dask")
    with distributed.Client(scheduler, timeout=10, set_as_default=False) as client:
        futures = (
            client.submit(_play, players[chunk.entry], chunk, pure=False) for chunk in chunks
        )
        # A window of submitted chunks keeps the results that wait on the cluster few.
        window = max(4 * sum(client.nthreads().values()), 64)
        finishing = distributed.as_completed(islice(futures, window), loop=client.loop)
        for future in finishing:
            yield future.result()
            future.release()
            finishing.update(islice(futures, 1))
