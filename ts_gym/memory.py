"""How much more memory this process may take, on the machine and within its container."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which cgroup v2 leaves unnamed: the limit, the use, and a prefix in memory.stat.
_NAMES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_bytes() -> int:
    import psutil

    return max(min([psutil.virtual_memory().available, *_room_in_cgroups()]), 0)


def _room_in_cgroups() -> Iterator[int]:
    """The limit of every group above ours binds too. A container sees its own group as the root."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        ours = Path(path.lstrip("/"))
        for controller in _NAMES.keys() & controllers.split(","):
            for group in ours, *ours.parents:
                with suppress(OSError, ValueError):  # not mounted, or a limit of "max"
                    yield _room(CGROUPS / controller / group, *_NAMES[controller])


def _room(group: Path, limit: str, use: str, prefix: str) -> int:
    room = int((group / limit).read_text()) - int((group / use).read_text())
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    # Cached files count as used, but the kernel drops them before it runs out.
    return room + sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
