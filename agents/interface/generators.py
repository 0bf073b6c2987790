"""Finding the random generators that someone else's agent draws from, and seeding them."""

import gc
import pickle
import random
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ts_gym.numerics.streams import Purpose, Streams

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLAIN_DATA = (str, bytes, int, float, type(None), np.ndarray, np.generic, FrameType)


def shared() -> list[Any]:
    """The generators behind `np.random.random`, `random.random` and `torch.rand`."""
    functions: list[Any] = [np.random.random, random.random]
    torch = [sys.modules["torch"].default_generator] if "torch" in sys.modules else []
    return [function.__self__ for function in functions] + torch


def held_by(agent: Any, *skipped: Any) -> list[Any]:
    """Every other generator that the agent can reach, but not through `skipped`. Nearest first."""
    torch = (sys.modules["torch"].Generator,) if "torch" in sys.modules else ()
    kinds = (np.random.Generator, np.random.RandomState, random.Random, Streams, *torch)
    found, queue, seen = [], [agent], {id(agent), *map(id, [*shared(), *skipped])}
    for value in queue:
        if issubclass(type(value), kinds):
            found += [] if isinstance(value, random.SystemRandom) else [value]
            continue
        for part in _parts(value):
            if id(part) not in seen and not issubclass(type(part), _PLAIN_DATA):
                seen.add(id(part))
                queue.append(part)
    return found


def _parts(value: Any) -> Iterable[Any]:
    """What an object holds. Only a user's own code is followed into the globals that it names."""
    if not issubclass(type(value), type | FunctionType | ModuleType):
        return gc.get_referents(value)
    if isinstance(value, ModuleType) or not _is_users(sys.modules.get(value.__module__)):
        return []
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__]
    names = value.__code__.co_names
    named = [value.__globals__.get(name) for name in names]
    modules = [part for part in named if isinstance(part, ModuleType) and _is_users(part)]
    named += [vars(module).get(name) for module in modules for name in names]
    return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]


def _is_users(module: ModuleType | None) -> bool:
    package = getattr(module, "__name__", "").partition(".")[0]
    is_installed = (getattr(module, "__file__", None) or "").startswith(_INSTALLED)
    return not is_installed and package not in ("agents", "ts_gym", *sys.stdlib_module_names)


def reseed(generators: Iterable[Any], seed: int, stage: int = 0) -> None:
    """Give each a stream of its own, which depends on `seed` and `stage` alone."""
    for place, generator in enumerate(generators):
        sequence = np.random.SeedSequence(seed, spawn_key=(stage, place))
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(sequence).state
        elif isinstance(generator, np.random.RandomState):
            try:
                generator.seed(sequence.generate_state(2))
            except TypeError:  # only the usual MT19937 can be seeded again
                kind = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
                generator.set_state(np.random.RandomState(kind(sequence)).get_state(legacy=False))
        elif isinstance(generator, Streams):
            seeds = sequence.generate_state(len(generator.state), np.uint64)
            generator.state[:] = Streams.seeded(seeds, Purpose.AGENT).state
        else:
            set_seed = getattr(generator, "manual_seed", generator.seed)
            set_seed(int(sequence.generate_state(1, np.uint64)[0]))


def position(generator: Any) -> bytes:
    """Equal for generators that will draw alike."""
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    if hasattr(generator, "manual_seed"):
        return generator.get_state().numpy().tobytes()
    return pickle.dumps(generator)


@contextmanager
def shared_restored() -> Iterator[None]:
    """Leave the caller's own random numbers as they would have been."""
    numpy, python, *torch = shared()
    states = numpy.get_state(legacy=False), python.getstate(), [one.get_state() for one in torch]
    try:
        yield
    finally:
        numpy.set_state(states[0])
        python.setstate(states[1])
        for generator, state in zip(torch, states[2], strict=True):
            generator.set_state(state)
