"""Where the files and logs of a run are."""

from dataclasses import dataclass
from pathlib import Path

from distopt.core.ledger import Attempt
from distopt.core.steps import RUNS, run_name

_MOST_LOGS = 6


@dataclass(frozen=True)
class Files:
    directory: Path
    logs: list[Path]  # Those that hold anything, the latest first.


def files_of(attempt: Attempt, study: Path | None) -> Files | None:
    """None unless the attempt's directory can be seen from here."""
    if study is None:
        return None
    # An attempt that was interrupted, or ran out of the study's sight, may have left this one.
    usual = study / RUNS / run_name(attempt.trial_id, attempt.number)
    for directory in [study / attempt.directory, usual] if attempt.directory else [usual]:
        try:
            if directory.is_dir():
                found = {path: path.lstat() for path in sorted(directory.glob("*.log"))}
                logs = [path for path, facts in found.items() if facts.st_size]
                logs.sort(key=lambda path: -found[path].st_mtime_ns)
                return Files(directory, logs[:_MOST_LOGS])
        except OSError:  # It is another user's, or a running study has just removed it.
            continue
    return None
