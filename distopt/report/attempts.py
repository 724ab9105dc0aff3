"""Each trial's attempts as a page lists them: how they ended, and where their files are."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from distopt.analysis.files import files_of
from distopt.analysis.plots.progress import ending_of
from distopt.core.ledger import Attempt
from distopt.core.text import clipped, duration, printable
from distopt.report.designs import Part

MOST_LOG_BYTES = 1_000_000
_LONGEST_LOG = 4000


def attempts_of(parts: Sequence[Part], folder: Path) -> list[list[dict[str, Any]]]:
    """For each row of the table. Links lead from `folder`, which holds the page."""
    found = [(part.result, part.attempts[row["id"]]) for part in parts for row in part.rows]
    logged = sum(bool(attempt.log) for _, attempts in found for attempt in attempts)
    room = min(_LONGEST_LOG, MOST_LOG_BYTES // max(1, logged))
    return [
        [_listed(attempt, result.directory, folder, room) for attempt in attempts]
        for result, attempts in found
    ]


def _listed(attempt: Attempt, study: Path | None, folder: Path, room: int) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "ending": ending_of(attempt),
        "step": printable(attempt.step),
        "reason": clipped(printable(attempt.reason), min(room, 300)),
        "took": attempt.seconds and duration(attempt.seconds),
        "queued": attempt.queued and duration(attempt.queued),
        "node": printable(attempt.host),
        "version": attempt.version,
        "log": _tail(attempt.log, study, room),
    }
    if files := files_of(attempt, study):
        entry["link"] = quote(os.fsencode(os.path.relpath(files.directory, folder)))
        entry["logs"] = [quote(os.fsencode(log.name)) for log in files.logs]
    else:
        entry["unseen"] = printable(attempt.directory)
    return {key: value for key, value in entry.items() if value}


def _tail(log: str, study: Path | None, room: int) -> str:
    """The end of a log, without the places of the study and of the user's home."""
    for place, stand_in in ((study, ""), (Path.home(), "~/")) if log else ():
        log = log.replace(f"{place.absolute()}/", stand_in) if place else log
    log = printable(log.replace("\r\n", "\n").strip())
    return log if len(log) <= room else f"…{log[len(log) - room :]}"
