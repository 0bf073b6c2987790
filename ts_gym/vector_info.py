"""A Gymnasium vector env's `info`: one dict of arrays, each with a mask under "_" + its key."""

from typing import Any

import numpy as np


def split(info: dict[str, Any], rows: int) -> list[dict[str, Any]]:
    """A dict for each sub-env. Where an episode has just ended, that of its last step."""
    parts: list[dict[str, Any]] = [{} for _ in range(rows)]
    for key, value in info.items():
        if not key.startswith("_"):
            values = split(value, rows) if isinstance(value, dict) else value
            for row in np.flatnonzero(info.get(f"_{key}", np.ones(rows, bool))).tolist():
                parts[row][key] = values[row]
    for row, part in enumerate(parts):
        if "final_obs" in part:
            parts[row] = part.get("final_info", {}) | {"terminal_observation": part["final_obs"]}
    return parts
