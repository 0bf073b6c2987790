"""An output folder: it belongs to one set of settings, and keeps finished chunks for a restart."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from agents.experiments.result import OUTPUTS, RESULT_FILE, SETTINGS_FILE
from agents.experiments.tally import Tally
from agents.saving.files import atomically

_CHUNKS = "unfinished-chunks"


class Store:
    def __init__(self, folder: Path, settings: dict[str, Any], overwrite: bool) -> None:
        self.folder, self._chunks = folder, folder / _CHUNKS
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"out must be a folder, and {folder} is a file")
        conflict = self._conflict(settings)
        if conflict and not overwrite:
            raise ValueError(
                f"{folder} holds {conflict}: choose another folder, or replace them with "
                "--overwrite (overwrite=True)"
            )
        has_result = (folder / RESULT_FILE).exists()
        self.is_finished = has_result and not overwrite
        self._settings = settings
        self._is_ours = (folder / SETTINGS_FILE).exists() and not (
            conflict or (overwrite and has_result)
        )

    def claim(self) -> None:
        """Clear the folder for these settings. That waits until there is something to put in it."""
        if not self._is_ours:
            self.drop_chunks()
            for name in OUTPUTS:
                (self.folder / name).unlink(missing_ok=True)
            with atomically(self.folder / SETTINGS_FILE) as file:
                file.write(json.dumps(self._settings, indent=2).encode())
            self._is_ours = True

    def _conflict(self, settings: dict[str, Any]) -> str | None:
        if not any((self.folder / name).exists() for name in (*OUTPUTS, _CHUNKS)):
            return None
        try:
            saved = dict(json.loads((self.folder / SETTINGS_FILE).read_text(encoding="utf-8")))
        except (FileNotFoundError, TypeError, ValueError):
            return "other files with the names that this would write"
        # Other libraries' versions are recorded, but an upgrade of one need not void the work.
        differing = [
            key
            for key, value in settings.items()
            if key != "versions" and json.dumps(saved.get(key)) != json.dumps(value)
        ]
        return f"results with other settings ({', '.join(differing)})" if differing else None

    def has(self, key: str) -> bool:
        return self._is_ours and (self._chunks / f"{key}.npz").exists()

    def keep(self, key: str, tally: Tally) -> None:
        self.claim()
        with atomically(self._chunks / f"{key}.npz") as file:
            np.savez(file, allow_pickle=False, **tally.arrays())

    def read(self, key: str) -> Tally:
        with np.load(self._chunks / f"{key}.npz") as arrays:
            return Tally.from_arrays(dict(arrays))

    def drop_chunks(self) -> None:
        shutil.rmtree(self._chunks, ignore_errors=True)
