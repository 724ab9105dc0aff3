"""What a finished job becomes in the study: an attempt, and perhaps its trial's result."""

import math
from dataclasses import replace
from pathlib import Path

from distopt.core.ledger import Attempt
from distopt.core.trials import Outcome, Record, Trial, Verdict
from distopt.execution.executors.base import Finished
from distopt.study.study import Study

_ANSWERS = (Verdict.OK, Verdict.INFEASIBLE)


def attempt_of(study: Study, event: Finished, outcome: Outcome, offset: float) -> Attempt:
    """`offset` is the study's time at which the executor's clock began."""
    directory, home = outcome.directory, study.directory
    if directory and home and Path(directory).is_relative_to(home):
        directory = str(Path(directory).relative_to(home))
    begun = study.attempts[event.job.trial.id][event.job.attempt]
    # A job also runs between drivers, while the study's clock stands still.
    earliest = begun.started if begun.handle else -math.inf
    return Attempt(
        event.job.trial.id,
        event.job.attempt,
        max(earliest, offset + event.started),
        max(earliest, offset + event.finished),
        event.seconds,
        event.worker,
        outcome.verdict,
        outcome.reason,
        outcome.log,
        void=begun.void or not (is_current(study, begun) or outcome.verdict in _ANSWERS),
        version=begun.version,
        step=outcome.step,
        host=outcome.host,
        directory=directory,
        handle=begun.handle,
        queued=event.queued,
    )


def is_current(study: Study, attempt: Attempt) -> bool:
    """False for a job that was submitted before the study took on a change."""
    return attempt.version == study.version and not attempt.void


def record_of(study: Study, trial: Trial, outcome: Outcome, attempt: Attempt) -> Record:
    """A result takes the time of all the attempts in its directory, unless it is only redone."""
    version = outcome.version or attempt.version
    attempts = study.attempts[trial.id].values() if attempt.directory else [attempt]
    together = [other for other in attempts if other.directory == attempt.directory]
    seconds = sum(other.seconds or 0.0 for other in together)
    record = Record(trial, outcome, "run", attempt.started, attempt.finished, seconds, version)
    if not (earlier := study.waiting.get(trial.id)):
        return record
    if earlier.outcome.verdict == Verdict.OK and any(
        a.started == earlier.started for a in together
    ):
        return replace(earlier, outcome=outcome, version=version)
    return replace(record, excluded=earlier.excluded)
