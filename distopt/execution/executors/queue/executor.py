"""The executor that submits a job for each simulation, and follows them all with one poll."""

import math
import os
import pickle
import secrets
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Verdict
from distopt.errors import DistoptError, InputError
from distopt.execution.clock import Clock
from distopt.execution.executors.base import Event, Executor, Finished, Moved, Notice
from distopt.execution.executors.needs import Needs
from distopt.execution.executors.queue import runner, spool
from distopt.execution.executors.queue.schedulers import (
    Listed,
    Refused,
    Silent,
    State,
    scheduler_named,
)
from distopt.execution.executors.queue.settings import SCHEDULERS, Queue
from distopt.execution.executors.queue.spool import Spool, Traces
from distopt.execution.options import Options, checked
from distopt.simulators import environment
from distopt.simulators.base import Job, Simulator
from distopt.simulators.program.chain import Chain
from distopt.simulators.program.command import cores
from distopt.simulators.python.function import Function

_SLICE_SECONDS = 0.25  # After which the loop may look for requests and signals.
_MARGIN_SECONDS = 300.0  # Of a job's time beyond the timeout, for starting and for reading outputs.


@dataclass
class _Followed:
    job: Job
    worker: int
    # It has never been offered, it may have been submitted, it is known not to be, or it has been.
    stage: Literal["new", "in doubt", "absent", "submitted"]
    seen: Traces = field(default_factory=Traces)
    attached: bool = False  # An earlier driver made it, perhaps with other settings.
    started: float | None = math.nan  # As last reported.
    last_running: float = 0.0  # Unix time
    over_since: float | None = None  # When it was first found to have ended, or to be impossible.
    listed: Listed | None = None


class QueueExecutor(Executor):
    in_process = False
    durable = True

    def __init__(
        self, simulator: Simulator, problem: Problem, study: Path, options: Options, clock: Clock
    ) -> None:
        queue: Queue = checked("queue", options.queue)
        needs = Needs.of(options)
        if cores(needs.cpus) % queue.nodes:
            raise InputError(
                f"`cpus` counts the cores of all {queue.nodes} nodes, so it must be a multiple of "
                f"that, not {needs.cpus:g}."
            )
        self._scheduler = scheduler_named(queue.scheduler)
        self._spool = Spool(study)
        self._queue, self._needs, self._clock = queue, needs, clock
        self._timeouts = simulator.timeouts
        self._workers = int(needs.workers)
        self._bundle = _packed(simulator, problem)
        self._bundle_name = f"simulator-{secrets.token_hex(4)}.pickle"
        self._jobs: dict[int, _Followed] = {}
        self._kept: Collection[str] = self._spool.handles()
        self._poll_at = 0.0
        self._paused = False  # Nothing is submitted until the next poll is answered.
        self._silent = False
        self._in_queue = False  # At the last poll: any job of the study, even one with a result.
        self._proven = False  # A job that was submitted from here has started.
        self._said: set[str] = set()
        self._events: list[Event] = []

    @property
    def workers(self) -> int:
        return self._workers

    def new_handle(self, trial_id: int) -> str:
        return spool.new_handle(self._queue.scheduler, trial_id)

    def keep(self, handles: Collection[str]) -> None:
        self._kept = handles

    def submit(self, job: Job) -> None:
        taken = {followed.worker for followed in self._jobs.values()}
        worker = min(set(range(len(taken) + 1)) - taken)
        if self._spool.has_task(job.handle):
            followed = _Followed(
                job, worker, "in doubt", self._spool.traces(job.handle), attached=True
            )
        else:
            followed = _Followed(job, worker, "new")
        self._jobs[job.trial.id] = followed

    def cancel(self, trial_id: int) -> None:
        if self._jobs.pop(trial_id, None):
            self._poll_at = 0.0

    def resize(self, workers: int | Literal["all"]) -> bool:
        self._workers = self._workers if workers == "all" else workers
        return workers != "all"

    def wait(self, deadline: float) -> list[Event]:
        if self._clock.now() >= self._poll_at:
            self._poll()
            self._poll_at = self._clock.now() + self._queue.poll
        self._submit_waiting(self._clock.now() + _SLICE_SECONDS)
        if not self._events:
            time.sleep(
                max(0.0, min(_SLICE_SECONDS, min(deadline, self._poll_at) - self._clock.now()))
            )
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        """The jobs that the study keeps go on. The next run clears whatever cannot be now."""
        with suppress(DistoptError):
            self._spool.clear(self._kept)

    def _submit_waiting(self, until: float) -> None:
        waiting = [one for one in self._jobs.values() if one.stage in ("new", "absent")]
        out = len(self._jobs) - len(waiting)
        for followed in waiting:
            if self._paused or out >= self._workers or self._clock.now() > until:
                return
            try:
                self._send(followed)
                out += 1
            except Refused as error:
                followed.stage = "absent"
                if out or self._in_queue:  # Sites limit the jobs that one user may have.
                    self._paused = True
                    self._say(f"Further jobs wait, since the scheduler refuses them: {error}.")
                else:
                    self._end(followed, Verdict.BROKEN, f"The scheduler refuses the job: {error}")
            except (Silent, OSError) as error:
                self._paused = True
                self._say(f"A job could not be submitted, and will be tried again: {error}.")

    def _send(self, followed: _Followed) -> None:
        job, root, queue = followed.job, self._spool.root, self._queue
        folder = root / job.handle
        if followed.stage == "new":
            folder.mkdir(parents=True, exist_ok=True)
            if not (root / self._bundle_name).exists():
                spool.write(root / self._bundle_name, self._bundle)
            task = job, self._bundle_name, self._needs.cpus
            spool.write(folder / spool.TASK, pickle.dumps(task))
        limits = list(self._timeouts(job.timeout).values())
        if queue.time is None and all(limits):
            queue = replace(queue, time=sum(filter(None, limits)) + _MARGIN_SECONDS)
        words = [sys.executable, "-m", runner.__name__, str(folder), SCHEDULERS[queue.scheduler]]
        followed.stage = "in doubt"
        followed.seen.id = self._scheduler.submit(
            self._spool.prefix + job.handle, words, folder / spool.SCRIPT, queue, self._needs
        )
        followed.stage = "submitted"
        spool.write(folder / spool.ID, followed.seen.id.encode())

    def _poll(self) -> None:
        """The scheduler first, so that the files are never older than what it has said."""
        ids = {one.job.handle: one.seen.id for one in self._jobs.values()}
        ids |= {h: self._spool.traces(h).id for h in self._spool.handles() if h not in ids}
        try:
            listed = self._spool.poll(self._scheduler, ids)
            self._spool.cancel_others(self._scheduler, listed, self._kept)
        except Silent as error:
            if not self._silent:
                text = f"The scheduler does not answer: {error}. Its jobs are waited for."
                self._events.append(Notice(text))
            self._silent, listed = True, {}
        else:
            self._spool.remove_all_but(self._kept)
            self._in_queue = any(job.state.alive for jobs in listed.values() for job in jobs)
            if self._silent:
                self._events.append(Notice("The scheduler answers again."))
            self._silent = False
        self._paused = self._silent
        followed = [one for one in self._jobs.values() if one.stage != "new"]
        for one in followed:
            try:
                seen = self._spool.traces(one.job.handle)
            except OSError as error:  # Such as a stale handle, on NFS.
                self._say(f"The files of a job cannot be read for now: {error}.")
                continue
            one.seen = replace(seen, id=seen.id or one.seen.id)
            self._proven |= seen.claimed and not one.attached
            if seen.result:
                self._finish(one, *seen.result)
            elif not self._silent:
                self._follow(one, listed.get(one.job.handle, []))

    def _follow(self, one: _Followed, jobs: list[Listed]) -> None:
        """Act on what the scheduler says of a job that has no result."""
        seen = one.seen
        if not (jobs or seen.id):
            one.stage = "absent"
            return
        one.stage = "submitted"
        own = [job for job in jobs if job.id == seen.id or not seen.claimed]
        listed = max(own, key=lambda job: job.state.alive, default=None)
        if listed or (one.listed and one.listed.state.alive):  # Its ending outlasts the listing.
            one.listed = listed
        state = one.listed.state if one.listed else State.KILLED
        if state == State.RUNNING:
            one.last_running = time.time()
        if (started := None if state.waits else seen.started) != one.started:
            one.started = started
            moment, host = self._on_clock(started), seen.host if started else ""
            self._events.append(Moved(one.job, moment, host, seen.queued(time.time())))
        if listed and state in (State.HELD_UP, State.IMPOSSIBLE):
            self._say(f"Jobs cannot start for now. The scheduler's reason: {listed.words}.")
        # What has been possible may be so again, when a node comes back.
        hopeless = state == State.STUCK or (state == State.IMPOSSIBLE and not self._proven)
        if state.alive and not hopeless:
            one.over_since = None
        elif one.over_since is None:
            one.over_since = self._clock.now()
        elif hopeless or self._clock.now() - one.over_since >= self._queue.file_delay:
            self._end(one, *self._blame(one, state))

    def _blame(self, one: _Followed, state: State) -> tuple[Verdict, str]:
        words = one.listed.words if one.listed else "no longer known"
        if state == State.IMPOSSIBLE:
            return Verdict.BROKEN, (
                f"Its job can never start. The scheduler's reason: {words}. Ask for less, or for "
                "another partition"
            )
        if state == State.EXITED and not (one.seen.claimed or self._proven):
            return Verdict.BROKEN, (
                f"Its job ended before distopt began in it. The nodes must see {sys.executable} "
                f"and {self._spool.root.parent}"
            )
        if state == State.OUT_OF_TIME and one.seen.claimed:
            return Verdict.FAILED, "reached the time limit of its job"
        if state == State.OUT_OF_MEMORY:
            return Verdict.DIED, "its job ran out of memory"
        return Verdict.LOST, f"its job ended without a result ({words})"

    def _end(self, one: _Followed, verdict: Verdict, reason: str) -> None:
        seconds = max(0.0, one.last_running - (one.seen.started or math.inf))
        log = self._spool.log(one.job.handle)
        self._finish(one, Outcome(verdict, reason=reason, log=log), seconds)

    def _finish(self, one: _Followed, outcome: Outcome, seconds: float) -> None:
        del self._jobs[one.job.trial.id]
        started, now = self._on_clock(one.seen.started), self._clock.now()
        outcome, queued = replace(outcome, host=one.seen.host), one.seen.queued(time.time())
        span = started, min(now, started + seconds)
        self._events.append(Finished(one.job, outcome, *span, seconds, one.worker, queued))

    def _on_clock(self, moment: float | None) -> float:
        return self._clock.now() - max(0.0, time.time() - (moment or math.inf))

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._events.append(Notice(text))


def _packed(simulator: Simulator, problem: Problem) -> bytes:
    """The simulator as it is now, which its jobs run however long they wait."""
    contents = simulator, problem
    if not isinstance(simulator, Chain):
        from distopt.actors.bundle import CodeBundle

        code = simulator.target if isinstance(simulator, Function) else None
        return pickle.dumps(CodeBundle.pack(contents, code, "The simulator", same_machine=False))
    variables = list(environment.for_workers(same_machine=False))
    return pickle.dumps(runner.ProgramBundle(contents, variables, os.environ.get("PATH")))
