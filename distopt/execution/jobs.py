"""A study's jobs in a scheduler's queue, at times when no loop follows them."""

import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from distopt.core.text import counted
from distopt.core.trials import Verdict
from distopt.errors import DistoptError, InputError
from distopt.execution import attempts
from distopt.execution.executors.base import Finished
from distopt.execution.executors.queue.schedulers import Silent
from distopt.execution.executors.queue.spool import Spool, Traces, scheduler_of
from distopt.execution.options import Options, checked
from distopt.simulators.base import Job
from distopt.study import changes
from distopt.study.differences import Differences, Today
from distopt.study.study import Study


def take_stock(study: Study, today: Today, options: Options) -> None:
    """Before a run's changes are weighed, so that they meet finished jobs as stored results.

    If nothing has changed, the loop takes the results, as it takes any other.
    """
    if not study.jobs:
        return
    assert study.directory and study.definition
    spool, finished = Spool(study.directory), {}
    for trial_id, attempt in list(study.jobs.items()):
        if trial_id not in study.pending or not spool.has_task(attempt.handle):
            study.interrupt(attempt)
        elif (seen := spool.traces(attempt.handle)).result:
            watched = options.version is None and attempts.is_current(study, attempt)
            if watched and study.record_use(seen.result[0].used):
                _adopt(study, trial_id, seen, held_back=True)
            else:
                finished[trial_id] = seen
    scheduler = options.queue and checked("queue", options.queue).scheduler
    foreign = [i for i, attempt in study.jobs.items() if scheduler_of(attempt.handle) != scheduler]
    if going := [i for i in foreign if i not in finished]:
        raise InputError(
            f"The study in {study.directory} has {counted(len(going), 'job')} in the queue of "
            f"{scheduler_of(study.jobs[going[0]].handle)}. Run it with that `queue` to get their "
            "results, or cancel them with `distopt stop --now`."
        )
    same = study.definition.problem == today.definition.problem
    if foreign or not same or Differences.of(study, today, decided=True).all:
        for trial_id, seen in finished.items():
            _adopt(study, trial_id, seen)


def _adopt(study: Study, trial_id: int, seen: Traces, *, held_back: bool = False) -> None:
    assert seen.result
    (outcome, seconds), trial, begun = seen.result, study.pending[trial_id], study.jobs[trial_id]
    job, outcome = Job(trial, begun.number), replace(outcome, host=seen.host)
    event = Finished(job, outcome, -seconds, 0.0, seconds, 0, seen.queued(time.time()))
    attempt = attempts.attempt_of(study, event, outcome, study.clock)
    if held_back:
        study.record_attempt(changes.held_back(attempt, outcome))
    elif attempt.void or outcome.verdict not in (Verdict.OK, Verdict.INFEASIBLE):
        study.record_attempt(replace(attempt, void=True))  # The change may be the repair.
    else:
        study.record_attempt(attempt)
        study.finish([attempts.record_of(study, trial, outcome, attempt)])


def has_finished(study: Study, trial_id: int) -> bool:
    """Whether its job has left a result, which the next run will take."""
    attempt = study.jobs.get(trial_id)
    return bool(
        attempt and study.directory and Spool(study.directory).traces(attempt.handle).result
    )


def cancel_all(study: Study) -> None:
    """Their trials run again when the study resumes. Results that are already there are kept."""
    assert study.directory
    try:
        Spool(study.directory).cancel_all_but(())
    except Silent as error:
        raise _not_cancelled(error) from None
    for trial_id, attempt in list(study.jobs.items()):
        if not has_finished(study, trial_id):
            study.interrupt(attempt)
    study.commit()
    clear(study)


def clear(study: Study, notify: Callable[[str], None] | None = None) -> None:
    """Cancel the jobs that the study, as it is committed, no longer waits for.

    With `notify`, a silent scheduler is no error.
    """
    assert study.directory
    try:
        Spool(study.directory).clear(study.handles)
    except Silent as error:
        if not notify:
            raise _not_cancelled(error) from None
        notify(str(_not_cancelled(error)))


def any_left(directory: Path) -> bool:
    return bool(Spool(directory).handles())


def on_arrival(study: Study) -> str:
    attached = f"Attached to {counted(len(study.jobs), 'job')}. " * bool(study.jobs)
    return f"{attached}Jobs go on if this process ends, and the same command takes them up again."


def on_leaving(study: Study) -> str:
    assert study.directory
    if not (count := sum(map(Spool(study.directory).has_task, study.handles))):
        return ""
    return (
        f"Leaving {counted(count, 'job')} to the scheduler. The next run takes up the results; "
        f"`distopt stop {shlex.quote(str(study.directory))} --now` cancels instead."
    )


def _not_cancelled(error: Silent) -> DistoptError:
    return DistoptError(
        f"Jobs could not be cancelled, since the scheduler does not answer: {error}. "
        "`distopt stop --now` tries again."
    )
