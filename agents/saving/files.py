"""Writing a file so that it is either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """What is written replaces `path` only if the block ends without an error.

    A file that was there passes its permissions on, and a symbolic link keeps pointing at it.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        replaces = path.exists()
        partial.touch(0o600 if replaces else 0o666)  # never open to more readers than it will be
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replaces:
            _inherit(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _inherit(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError):
        status = old.stat()
        with suppress(PermissionError, AttributeError):  # only root may, and Windows cannot
            os.chown(new, status.st_uid, status.st_gid)
        new.chmod(status.st_mode)


def write_csv(table: Any, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    texts = {name: table[name].map(inert) for name in table if table[name].dtype.kind == "O"}
    with atomically(path) as file:
        table.assign(**texts).rename(columns=inert).to_csv(file, index=False)
