"""What a job runs: `python -m` this module, with the job's folder and the variable of its id.

The simulation is in a child process, so that its crash is reported too. A scheduler's SIGTERM ends
both processes, and so a job that is cancelled or preempted leaves no result.
"""

import faulthandler
import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from distopt.core import steps
from distopt.core.ledger import Attempt
from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Verdict
from distopt.execution.executors import evaluate
from distopt.execution.executors.queue import schedulers, spool
from distopt.simulators.base import Job, Simulator
from distopt.simulators.dependencies.observer import note_driver
from distopt.simulators.process import adopt_children
from distopt.simulators.program.diagnosis import tail


@dataclass(frozen=True)
class ProgramBundle:
    """Like a `CodeBundle`, for a simulator that has no code of the user's."""

    contents: tuple[Simulator, Problem]
    variables: list[str]
    search_path: str | None

    def unpack(self) -> tuple[Simulator, Problem]:
        note_driver(self.variables, self.search_path)
        return self.contents


def main(folder: Path, variable: str) -> None:
    job_id = os.environ[variable]
    if not (folder / spool.TASK).exists() or (folder / spool.RESULT).exists():
        return
    with suppress(FileExistsError):
        (folder / spool.CLAIM).symlink_to(job_id)  # Atomic even on NFS.
    if str((folder / spool.CLAIM).readlink()) != job_id:
        return
    requeued = (folder / spool.STARTED).exists()
    spool.write(folder / spool.STARTED, os.uname().nodename.encode())
    resumed: list[int] = []
    signal.signal(signal.SIGCONT, lambda number, frame: resumed.append(number))

    outcome, seconds = _supervised(folder, requeued)
    if outcome.verdict not in (Verdict.OK, Verdict.LOST):
        # A solver may well notice such trouble first, and give up with an ordinary error.
        trouble = schedulers.slurm_trouble(outcome.log) if variable == "SLURM_JOB_ID" else ""
        if resumed and outcome.verdict != Verdict.INFEASIBLE:
            trouble = trouble or "its job was suspended"
        if trouble == schedulers.ENDING:
            return  # Slurm may run it again.
        if trouble:
            outcome = replace(outcome, verdict=Verdict.LOST, reason=f"{trouble}: {outcome.reason}")
    spool.write_result(folder / spool.RESULT, outcome, seconds)


def _supervised(folder: Path, requeued: bool) -> tuple[Outcome, float]:
    job: Job
    job, bundle, cpus = pickle.loads((folder / spool.TASK).read_bytes())
    answer, stack = folder / "answer.json", folder / "stack.txt"
    answer.unlink(missing_ok=True)
    adopt_children()
    began = time.monotonic()
    if not (child := os.fork()):
        job = _taken_up(job, folder.parents[1]) if requeued else job
        _simulate(job, folder.parent / bundle, cpus, answer, stack)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if answer.exists():
        return spool.read_result(answer)
    if (log := tail(stack)).startswith("Timeout") and job.timeout:
        return replace(evaluate.timed_out(job), log=log), job.timeout
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    reason = f"the simulator's process died ({how})"
    return Outcome(Verdict.DIED, reason=reason, log=log), time.monotonic() - began


def _simulate(job: Job, bundle: Path, cpus: float, answer: Path, stack: Path) -> NoReturn:
    try:
        faulthandler.enable(file := stack.open("w"))
        try:
            simulator, problem = pickle.loads(bundle.read_bytes()).unpack()
            evaluate.start(simulator, cpus)
        except Exception as error:
            found = Outcome(Verdict.BROKEN, reason=evaluate.explain(error)), 0.0
        else:
            if job.timeout and not simulator.enforces_timeout:
                # This ends the process even while compiled code holds the interpreter's lock.
                faulthandler.dump_traceback_later(job.timeout, file=file, exit=True)
            found = evaluate.evaluate_and_wait(simulator, problem, job)
        spool.write_result(answer, *found)
        sys.stdout.flush()
    except BaseException:
        stack.write_text(traceback.format_exc())
    finally:
        os._exit(1 - answer.exists())


def _taken_up(job: Job, study: Path) -> Job:
    """So that a job which the scheduler starts again keeps the steps that it had finished."""
    runs = study / steps.RUNS
    if not (earlier := [*runs.glob(job.name), *runs.glob(f"{job.name}-*")]):
        return job
    latest = max(earlier, key=lambda directory: directory.stat().st_mtime)
    attempt = Attempt(job.trial.id, job.attempt, 0.0)
    return replace(job, kept=steps.Kept(latest, attempt, {}, {}, solved=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
