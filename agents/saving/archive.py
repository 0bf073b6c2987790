"""`save` and `load`: a .zip with `agent.json` and one .npy file for each array. No pickle."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import agents
from agents.interface.drivers import Unnormalised
from agents.interface.learning import Episode, current_episode
from agents.saving import codec
from agents.saving.files import atomically
from agents.saving.state import check_state, get_state, set_state
from ts_gym import __version__
from ts_gym.numerics.compiled import Array

if TYPE_CHECKING:
    from agents.agent import Agent

FORMAT, FORMAT_VERSION = "ts-gym agent", 1
_ENCODED = "settings", "problem", "posterior", "seed", "num_timesteps", "episode"


def save(agent: Agent, path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    check_state(agent)
    episode = current_episode(agent)
    settings = {name: getattr(agent, name) for name in agent.setting_names()}
    try:
        encoded_settings = codec.encode(settings, arrays)
    except codec.NotEncodable as error:
        raise ValueError(f"a setting of type {error} cannot be saved without pickle") from None
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "ts_gym_version": __version__,
        "agent": type(agent).__name__,
        "settings": encoded_settings,
        "problem": _encoded_or_named(agent.problem, arrays),
        "posterior": _encoded_or_named(agent.method, arrays),
        "seed": codec.encode(agent.seed, arrays),
        "num_timesteps": agent.num_timesteps,
        "episode": codec.encode(episode and list(episode), arrays),
    }
    arrays |= {name: np.asarray(value) for name, value in _state(agent).items()}
    with (
        atomically(_with_suffix(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("agent.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _state(agent: Agent) -> dict[str, Any]:
    return get_state(agent) | {"random": agent.rng.state}


def _encoded_or_named(value: Any, arrays: dict[str, Array]) -> Any:
    """What holds a user's own class is recorded only by name, and must be passed to `load`."""
    try:
        return codec.encode(value, arrays)
    except codec.NotEncodable:
        return type(value).__name__


def _with_suffix(path: str | PathLike[str]) -> Path:
    path = Path(path)
    return path if path.suffix == ".zip" else path.with_name(path.name + ".zip")


def load(cls: type[Any], path: str | PathLike[str], env: Any, problem: Any, posterior: Any) -> Any:
    path = Path(path) if Path(path).is_file() else _with_suffix(path)
    header, arrays = _read(path)
    with _blaming(f"{path} is damaged"):
        name = str(header["agent"])
        saved = {key: codec.decode(header[key], arrays) for key in _ENCODED}
    cls = _class_named(name, cls, path)
    with _blaming(f"{path} is damaged, or was saved by another version of {name}"):
        settings = {key: saved["settings"][key] for key in cls.setting_names()}
        num_timesteps = int(saved["num_timesteps"])
        episode = saved["episode"] and Episode(*saved["episode"])

    parts = {"problem": problem, "posterior": posterior}
    for key, given in parts.items():
        if given is None and isinstance(saved[key], str):
            raise ValueError(f"{path} cannot hold your own {saved[key]}: pass it again, as {key}=")
        parts[key] = saved[key] if given is None else given
    agent = cls(env, seed=saved["seed"], **parts, **settings)
    with _blaming(f"{path} is damaged, or is for another problem or posterior"):
        _restore(agent, arrays)
    agent.num_timesteps = num_timesteps
    if episode and agent.driver is not None and episode.position == agent.driver.position():
        agent.episode = episode  # the env is exactly where the agent left it
        if agent.driver.normaliser is not None:
            agent.episode = episode._replace(observation=episode.observation.view(Unnormalised))
    return agent


@contextmanager
def _blaming(verdict: str) -> Iterator[None]:
    """A damaged file can make zipfile, json and NumPy raise almost anything."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{verdict} ({type(error).__name__}: {error})") from None


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with (
        path.open("rb") as file,
        _blaming(f"{path} is not a saved ts-gym agent, or is damaged"),
        zipfile.ZipFile(file) as archive,
    ):
        header = json.loads(archive.read("agent.json"))
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if (version := header["format_version"]) <= FORMAT_VERSION:
            # Reading a member whole makes zipfile verify its checksum.
            return header, {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    io.BytesIO(archive.read(name)), allow_pickle=False
                )
                for name in archive.namelist()
                if name.endswith(".npy")
            }
    raise ValueError(
        f"{path} has format version {version}, and this ts-gym reads up to {FORMAT_VERSION}: "
        "upgrade ts-gym to load it"
    )


def _class_named(name: str, cls: type[Any], path: Path) -> type[Any]:
    """`Agent.load` takes any built-in agent. Every other class takes only its own files."""
    built_in = vars(agents).get(name)
    if cls is agents.Agent and isinstance(built_in, type) and issubclass(built_in, cls):
        return built_in
    if cls.__name__ != name:
        raise ValueError(f"{path} holds a {name} agent: load it with {name}.load")
    return cls


def _restore(agent: Agent, arrays: dict[str, Array]) -> None:
    """Each array must look like that of a new agent, but for the axes that start empty."""
    state = _state(agent)
    for name, blank in state.items():
        array = arrays[name]
        if not isinstance(blank, np.ndarray):
            state[name] = array.item()
            continue
        sizes = zip(array.shape, blank.shape, strict=False)
        fits = array.ndim == blank.ndim and all(new in (0, old) for old, new in sizes)
        if not fits or array.dtype != blank.dtype:
            raise ValueError(
                f"{name} is {array.dtype}{array.shape}, not {blank.dtype}{blank.shape}"
            )
        state[name] = np.array(array, order="C")
    set_state(agent, state)
    agent.rng.state[:] = state["random"]
