"""Each trial's attempts as a page lists them: how they ended, and where their files are.

Reports get passed on, so one holds no log and no place outside the study. It links to the runs'
own files, and for runs that left none here, to a second page beside it.
"""

import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from distopt.analysis.files import Files, files_of
from distopt.analysis.plots.progress import ending_of
from distopt.core.ledger import Attempt
from distopt.core.text import clipped, duration, printable
from distopt.report.designs import Part
from distopt.result import Result

_LONGEST_REASON, _BYTES_OF_REASONS = 300, 1_000_000


def attempts_of(parts: Sequence[Part], page: Path) -> list[list[dict[str, Any]]]:
    """For each row of the table. Links lead from the `page`."""
    found = [(i, part.attempts[row["id"]]) for i, part in enumerate(parts) for row in part.rows]
    reasons = sum(bool(attempt.reason) for _, attempts in found for attempt in attempts)
    room = min(_LONGEST_REASON, _BYTES_OF_REASONS // max(1, reasons))
    return [
        [_listed(attempt, i, parts[i].result.directory, page, room) for attempt in attempts]
        for i, attempts in found
    ]


def logs_beside(page: Path) -> Path:
    return page.with_suffix(".logs.html")


def logs_page(results: Iterable[Result]) -> str:
    """What the studies store of runs whose logs are not among their files; "" if there is none."""
    sections = [
        f'<h2 id="{_anchor(i, attempt)}">Trial {attempt.trial_id}, attempt {attempt.number + 1}'
        f"</h2><p>{escape(attempt.host)} {escape(attempt.directory)}</p>"
        f"<pre>{escape(printable(attempt.log or attempt.reason))}</pre>\n"
        for i, result in enumerate(results)
        for attempt in (result.ledger.attempts if result.ledger else ())
        if (attempt.log or attempt.directory)
        and _is_stored_only(attempt, files_of(attempt, result.directory))
    ]
    head = '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    return f"{head}<title>Logs</title>\n{''.join(sections)}" if sections else ""


def _is_stored_only(attempt: Attempt, files: Files | None) -> bool:
    if files:
        return bool(attempt.log) and not files.logs
    return bool(attempt.log or attempt.directory)


def _anchor(study: int, attempt: Attempt) -> str:
    return f"run-{study}-{attempt.trial_id}-{attempt.number}"


def _listed(
    attempt: Attempt, number: int, study: Path | None, page: Path, room: int
) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "ending": ending_of(attempt),
        "step": printable(attempt.step),
        "reason": clipped(printable(attempt.reason), room),
        "took": attempt.seconds and duration(attempt.seconds),
        "queued": attempt.queued and duration(attempt.queued),
        "version": attempt.version,
    }
    if files := files_of(attempt, study):
        entry["link"] = quote(os.fsencode(os.path.relpath(files.directory, page.parent)))
        entry["logs"] = [quote(os.fsencode(log.name)) for log in files.logs]
    if _is_stored_only(attempt, files):
        entry["stored"] = f"{quote(os.fsencode(logs_beside(page).name))}#{_anchor(number, attempt)}"
    return {key: value for key, value in entry.items() if value}
