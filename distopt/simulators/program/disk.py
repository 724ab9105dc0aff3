"""Signs that a run could not write all that it meant to. Many solvers ignore a failed write."""

import contextlib
import errno
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from distopt.core.posix import resource

_LAST_ROOM = 2**20  # File systems refuse writes a little before their count reaches zero.
_LITTLE_ROOM = 2**30  # As much as could be filled and freed again between two looks.
_SECONDS_BETWEEN_PROBES = 5.0
_PAGE = 4096
_LIMIT_UNIT = 512  # Of `ulimit -f`.


class Full(Exception):
    """What the run wrote cannot be believed. The message is the reason."""


class Disk:
    """The disk under a run's directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._size_limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        self._had_little_room = False
        self._probed = time.monotonic()

    def check(self, pid: int) -> None:
        """While the solver, which is process `pid`, runs."""
        self._check_room()
        if time.monotonic() - self._probed > _SECONDS_BETWEEN_PROBES:
            self._probe()
        # A script may set its own limit. Only Linux shows that of another process.
        with contextlib.suppress(psutil.Error, AttributeError):
            self._size_limit = psutil.Process(pid).rlimit(resource.RLIMIT_FSIZE)[0]

    def check_afterwards(self, names: Iterable[str]) -> None:
        """Once it has ended. `names` are the files that outputs are read from."""
        self._check_room()
        self._probe()
        if self._size_limit != resource.RLIM_INFINITY:
            for path in self._directory.rglob("*"):
                if path.is_file() and path.lstat().st_size == self._size_limit:
                    raise Full(f"{path.name} reached the limit on the size of a file")
        self.check_ends(names)

    def check_ends(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            if self._stops_at_a_block(self._directory / name):
                raise Full(f"{name} breaks off at the end of a block, as when a disk is full")

    def _check_room(self) -> None:
        try:
            disk = os.statvfs(self._directory)
        except OSError:
            return
        # Some network file systems report no sizes. Root may use blocks that others may not.
        if disk.f_blocks:
            free = (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize
            self._had_little_room |= free < _LITTLE_ROOM
            no_room = free <= min(_LAST_ROOM, disk.f_blocks * disk.f_frsize // 1000)
            if no_room or (disk.f_files and not disk.f_ffree):
                raise Full(os.strerror(errno.ENOSPC))

    def _probe(self) -> None:
        """Try a write, since a quota does not show in the free space."""
        self._probed = time.monotonic()
        try:
            with tempfile.TemporaryFile(dir=self._directory.parent) as file:
                file.write(bytes(_PAGE))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Full(os.strerror(error.errno)) from None

    def _stops_at_a_block(self, path: Path) -> bool:
        """A refused write leaves this trace even if there is room again by now."""
        size = path.stat().st_size if path.is_file() else 0
        if not size or size % _LIMIT_UNIT:
            return False
        with path.open("rb") as file:
            file.seek(size - _LIMIT_UNIT)
            end = file.read()
        if b"\0" in end or end.endswith(b"}"):  # Binary records, or JSON that is whole.
            return False
        return not end.endswith(b"\n") or (self._had_little_room and not size % _PAGE)
