"""`save` and `load`: a .zip with `agent.json` and one .npy file for each array. No pickle."""

from __future__ import annotations

import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import agents
from agents import codec
from agents.drivers import Unnormalised
from agents.files import atomically
from agents.learning import Episode
from agents.state import get_state, set_state
from ts_gym import __version__
from ts_gym.compiled import Array

if TYPE_CHECKING:
    from agents.agent import Agent

FORMAT, FORMAT_VERSION = "ts-gym agent", 1
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, MemoryError


def save(agent: Agent, path: str | PathLike[str]) -> None:
    arrays: dict[str, Array] = {}
    episode = agent.episode if agent.episode and agent.episode.position else None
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
    state = get_state(agent) | {"random": agent.rng.state}
    arrays |= {name: np.asarray(value) for name, value in state.items()}
    with (
        atomically(_with_suffix(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("agent.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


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
    try:
        name = header["agent"]
        saved = {
            key: codec.decode(header[key], arrays)
            for key in ("settings", "problem", "posterior", "seed", "num_timesteps", "episode")
        }
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None

    if cls is agents.Agent and name in agents.__all__:
        cls = getattr(agents, name)
    if cls.__name__ != name:
        raise ValueError(f"{path} holds a {name} agent: load it with {name}.load")
    parts = {"problem": problem, "posterior": posterior}
    for key, given in parts.items():
        if given is None and isinstance(saved[key], str):
            raise ValueError(f"{path} uses your own {saved[key]}: pass it again, as {key}=")
        parts[key] = saved[key] if given is None else given
    agent = cls(env, seed=saved["seed"], **parts, **saved["settings"])
    try:
        _restore(agent, arrays)
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is for another problem: {error}") from None
    agent.num_timesteps = saved["num_timesteps"]
    _resume_episode(agent, saved["episode"])
    return agent


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("agent.json"))
            if header["format"] != FORMAT:
                raise KeyError(header["format"])
            if (version := header["format_version"]) <= FORMAT_VERSION:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                read = np.lib.format.read_array
                return header, {n[:-4]: read(archive.open(n), allow_pickle=False) for n in names}
    except _DAMAGE as error:
        raise ValueError(f"{path} is not a saved ts-gym agent, or is damaged ({error})") from None
    raise ValueError(
        f"{path} has format version {version}, and this ts-gym reads up to {FORMAT_VERSION}: "
        "upgrade ts-gym to load it"
    )


def _restore(agent: Agent, arrays: dict[str, Array]) -> None:
    """Each array must look like that of a new agent, but for the axes that start empty."""
    state = get_state(agent) | {"random": agent.rng.state}
    for name, blank in state.items():
        like, array = np.asarray(blank), arrays[name]
        fixed = np.flatnonzero(like.shape)
        fits = array.ndim == like.ndim and all(array.shape[i] == like.shape[i] for i in fixed)
        if not fits or array.dtype != like.dtype:
            raise ValueError(f"{name} is {array.dtype}{array.shape}, not {like.dtype}{like.shape}")
        state[name] = np.array(array, order="C") if isinstance(blank, np.ndarray) else array.item()
    set_state(agent, state)
    agent.rng.state[:] = state["random"]


def _resume_episode(agent: Agent, saved: Any) -> None:
    """Carry on mid-episode only if the env is exactly where the agent left it."""
    driver = agent.driver
    if saved is not None and driver is not None:
        observation, ended, position = saved
        if position == [status.position for status in driver.statuses()]:
            raw = observation if driver.normaliser is None else observation.view(Unnormalised)
            agent.episode = Episode(raw, ended, position)
