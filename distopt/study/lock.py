"""One driver for a study, even where the operating system's locks are local to a node.

A driver leaves a claim in the study's directory, and then looks for others. If one is alive it
withdraws, so two never both go on. A claim from this node is alive if its process is. One from
another node is alive if its heartbeat goes on.
"""

import functools
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from distopt.core.posix import fcntl
from distopt.errors import DistoptError, InputError

_LOCK_NAME = "driver.lock"
_CLAIMS = "driver-*.json"
_BEAT_SECONDS = 2.0
LEASE_SECONDS = 30.0  # The silence after which a driver on another node is taken to be dead.
_CLOCK_SKEW_SECONDS = 600.0
_FLOCK_SECONDS = 1.0


class Lock:
    def __init__(self, directory: Path, notify: Callable[[str], None]) -> None:
        self._directory = directory
        self._claim = directory / _CLAIMS.replace("*", secrets.token_hex(8))
        self._released = threading.Event()
        with ExitStack() as stack:
            system_lock = stack.enter_context((directory / _LOCK_NAME).open("ab"))
            if not _flock(system_lock.fileno(), fcntl.LOCK_EX, _FLOCK_SECONDS):
                raise self._refusal("")
            stack.callback(self._claim.unlink, missing_ok=True)
            self._facts = _own_facts(directory)
            self._beat("w")
            stack.callback(self._released.set)
            threading.Thread(target=self._keep_beating, daemon=True).start()
            for other in set(directory.glob(_CLAIMS)) - {self._claim}:
                self._outlast(other, notify)
                other.unlink(missing_ok=True)
            self.close = stack.pop_all().close

    def check(self) -> None:
        """A driver that was frozen for longer than the lease must not write any more."""
        try:
            self._claim.open("rb").close()  # Opening asks the file server; a `stat` may not.
        except FileNotFoundError:
            raise DistoptError(
                f"The study in {self._directory} is no longer this driver's: it was moved or "
                "deleted, or another driver took over while this one was suspended."
            ) from None

    def _outlast(self, claim: Path, notify: Callable[[str], None]) -> None:
        """Return once the claim is known to be dead."""
        first = _read(claim)
        alive = _is_alive_here(first, self._directory)
        if alive is None and _silence(claim) < _CLOCK_SKEW_SECONDS:
            notify(
                f"A driver on {first.get('host', 'another node')} may still hold the study. "
                f"Waiting up to {LEASE_SECONDS:g} s for a sign of life."
            )
            deadline = time.monotonic() + LEASE_SECONDS
            while not alive and claim.exists() and time.monotonic() < deadline:
                time.sleep(0.1)
                alive = _read(claim) not in (first, {})
        if alive:
            raise self._refusal(f" on {first.get('host', 'another node')}")

    def _refusal(self, where: str) -> InputError:
        return InputError(
            f"Another driver{where} is running the study in {self._directory}. Watch it with "
            "`distopt status`, stop it, or choose another directory."
        )

    def _keep_beating(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(OSError):
                self._beat("r+")

    def _beat(self, mode: str) -> None:
        """In place and at one length, so that it works on a full disk."""
        with self._claim.open(mode) as file:
            json.dump(self._facts | {"beat": f"{time.time():020.3f}"}, file)


def is_held(directory: Path) -> bool:
    """Whether a driver runs the study, as far as one can tell without waiting or writing."""
    for claim in directory.glob(_CLAIMS):
        alive = _is_alive_here(_read(claim), directory)
        if alive or (alive is None and _silence(claim) < LEASE_SECONDS):
            return True
    try:
        with (directory / _LOCK_NAME).open("rb") as file:
            return not _flock(file.fileno(), fcntl.LOCK_SH, 0.0)
    except OSError:
        return False


def _flock(descriptor: int, kind: int, seconds: float) -> bool:
    """False if another process holds the lock. A reader holds it for an instant."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
            continue
        except OSError:  # The file system has no locks, and the claims must do.
            pass
        return True


def _own_facts(directory: Path) -> dict[str, Any]:
    return {
        "host": socket.gethostname(),
        "node": _node(),
        "pid": os.getpid(),
        "born": _birth(os.getpid()),
        "inode": directory.stat().st_ino,
    }


def _is_alive_here(claim: dict[str, Any], directory: Path) -> bool | None:
    """None if only its heartbeat can tell."""
    if claim.get("node") != _node():
        return None
    # A claim that was copied along with its directory is nobody's.
    if claim["inode"] != directory.stat().st_ino or (born := _birth(claim["pid"])) is None:
        return False
    return True if born == claim["born"] else None  # Setting the clock shifts a birth time.


def _birth(pid: int) -> float | None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return float(process.create_time())
    return None


@functools.cache
def _node() -> str:
    """Equal for processes that mean the same by a process id. Containers may share a name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _read(claim: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(claim.read_bytes()))
    except (OSError, ValueError):  # Withdrawn, or just being written.
        return {}


def _silence(claim: Path) -> float:
    try:
        return time.time() - claim.stat().st_mtime
    except FileNotFoundError:
        return float("inf")
