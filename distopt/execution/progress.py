"""Progress on standard error: one live line in a terminal, a few plain lines anywhere else."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.text import Text

from distopt.core.text import duration, printable

_LIVE_SECONDS = 0.25
_LOG_SECONDS = (5.0, 600.0)


@dataclass(frozen=True)
class Snapshot:
    done: int
    budget: int
    running: int
    approximate: int
    violated: int
    infeasible: int
    failed: int
    hits: int
    overdue: int
    hypervolume: float | None
    seconds_left: float | None
    queued: int = 0

    def __str__(self) -> str:
        parts = [f"{self.done}/{self.budget} done", f"{self.running} running"]
        counts = {
            "queued": self.queued,
            "overdue": self.overdue,
            "approximate": self.approximate,
            "violated": self.violated,
            "infeasible": self.infeasible,
            "failed": self.failed,
            "cached": self.hits,
        }
        parts += [f"{count} {name}" for name, count in counts.items() if count or name == "failed"]
        if self.hypervolume is None:
            parts.append("nothing feasible yet")
        else:
            parts.append(f"hypervolume {self.hypervolume:.5g}")
        if self.seconds_left:
            parts.append(f"{duration(self.seconds_left)} left")
        return ", ".join(parts)


class Progress:
    """Unless `shown`, only `notify` prints: it is for what a user must not miss."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self._began = self._due = time.monotonic()
        self._live: Live | None = None
        console = Console(stderr=True, highlight=False)
        if shown and console.is_interactive and not console.is_jupyter:
            self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
        else:
            self._due += _LOG_SECONDS[0]

    def inform(self, message: str) -> None:
        if self.shown:
            self.notify(message)

    def notify(self, message: str) -> None:
        if self._live:
            with suppress(OSError):
                self._live.console.print(Text(printable(message)), soft_wrap=True)
        else:
            self._write(printable(message))

    def update(self, snapshot: Callable[[], Snapshot | str], *, last: bool = False) -> None:
        before = time.monotonic()
        if not self.shown or (before < self._due and not last):
            return
        line = f"[{duration(before - self._began)}] {snapshot()}"
        if self._live:
            with suppress(OSError):
                self._live.start()
                self._live.update(Text(line), refresh=True)
            pause = _LIVE_SECONDS
        else:
            self._write(line)
            pause = min(max((before - self._began) / 5, _LOG_SECONDS[0]), _LOG_SECONDS[1])
        # The hypervolume of a large front is slow; it gets a fiftieth of the time at most.
        self._due = before + max(pause, 50 * (time.monotonic() - before))

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _write(self, line: str) -> None:
        with suppress(OSError):  # A full disk or a closed pipe must not end the study.
            print(line, file=sys.stderr, flush=True)
