"""Keeping runs apart that write the same file by its absolute path, where no folder can.

Runs go ahead side by side. If one relied on a file that another had claimed meanwhile, it is run
again, and from then on the runs take turns with that file.
"""

import contextlib
import os
import secrets
import tempfile

from distopt.core.digest import digest
from distopt.core.posix import fcntl

# The table has a slot for each path: whether runs take turns with it, and who claimed it last.
_SLOTS = 2**16
_SLOT_BYTES = 16
_IN_TURNS = b"!"


class Claims:
    """Those of one run. `table` is a file that all the workers see."""

    def __init__(self, table: str) -> None:
        self.paths: set[str] = set()
        self._table = table
        self._file: int | None = None
        self._token = b""
        self._overlapped: set[str] = set()
        self._needed: set[str] = set()

    def claim(self, path: str) -> None:
        if path in self.paths:
            return
        if self._file is None:
            self._file = os.open(self._table, os.O_RDWR | os.O_CREAT, 0o600)
            self._token = secrets.token_bytes(_SLOT_BYTES - 1)
        self.paths.add(path)
        file, slot = self._file, _slot(path)
        in_turns = os.pread(file, 1, slot) == _IN_TURNS
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if in_turns else fcntl.LOCK_NB), _SLOT_BYTES, slot)
        except (BlockingIOError, PermissionError):
            self._overlapped.add(path)
        except OSError:
            pass  # There are no locks here, or waiting would never end. The token still tells.
        if not in_turns:
            with contextlib.suppress(OSError):
                fcntl.lockf(file, fcntl.LOCK_SH, _SLOT_BYTES, slot)
        os.pwrite(file, self._token, slot + 1)

    def rely_on(self, path: str) -> None:
        if path in self.paths:
            self._needed.add(path)

    def release(self) -> list[str]:
        """The paths that this run relied on while another used them too."""
        if (file := self._file) is None:
            return []
        clashes = [
            path
            for path in sorted(self._needed)
            if path in self._overlapped
            or os.pread(file, len(self._token), _slot(path) + 1) != self._token
        ]
        for path in clashes:
            os.pwrite(file, _IN_TURNS, _slot(path))
        os.close(file)
        return clashes


def _slot(path: str) -> int:
    node = os.uname().nodename if path.startswith(tempfile.gettempdir()) else ""
    return int(digest(node + path), 16) % _SLOTS * _SLOT_BYTES
