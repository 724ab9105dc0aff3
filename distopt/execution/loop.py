"""The one loop: ask, look in the cache, commit, dispatch, wait, commit, tell."""

import math
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice

from distopt.core.text import counted
from distopt.core.trials import Outcome, Record, Trial, Verdict, with_formulas
from distopt.costs import Costs
from distopt.errors import DistoptError, SetupError
from distopt.execution import attempts
from distopt.execution.backends import Backend
from distopt.execution.deadline import Deadline
from distopt.execution.disk import Disk
from distopt.execution.executors.base import Event, Finished, Moved
from distopt.execution.executors.evaluate import explain
from distopt.execution.jobs import cancel_all
from distopt.execution.monitor import Monitor
from distopt.execution.options import Options, checked
from distopt.execution.progress import Progress, Snapshot
from distopt.execution.schedules import Asynchronous, Synchronous
from distopt.execution.signals import Interrupts, Woken
from distopt.execution.steering import Steering, adopt_settings
from distopt.execution.triage import Triage
from distopt.optimizer import Optimizer
from distopt.simulators.base import Job, Simulator
from distopt.study import changes, inbox, kept
from distopt.study.cache import SharedCache
from distopt.study.requests import Effect
from distopt.study.study import Study

INTERRUPTED = "interrupted"
TIME_LIMIT = "time limit"
STOPPED = "stop requested"
_UPKEEP_SECONDS = 10.0
_EXCUSABLE = (Verdict.FAILED, Verdict.DIED, Verdict.BROKEN)


class Driver:
    """Runs a study until it ends or is stopped. The `optimizer` has been restored from it."""

    def __init__(
        self,
        study: Study,
        optimizer: Optimizer,
        simulator: Simulator,
        backend: Backend,
        options: Options,
        progress: Progress,
        *,
        costs: Costs | None = None,
        cache: SharedCache | None = None,
        deadline: float = math.inf,
    ) -> None:
        self._study = study
        self._optimizer = optimizer
        self._simulator = simulator
        self._executor, self._fitter, self._clock = backend.executor, backend.fitter, backend.clock
        self._options = options
        self._progress = progress
        self._timeout = None if options.timeout is None else float(options.timeout)
        self._costs = costs
        self._cache = cache
        self._deadline = Deadline(deadline, self._clock, optimizer, not self._executor.durable)
        self._deadline.count(study.records.values())
        self.interrupts = Interrupts()
        self._offset = study.begin_driver_run(virtual=self._clock.virtual).started
        self._triage = Triage(study, optimizer, options.retries)
        self.monitor = Monitor(study, optimizer, self._executor.workers)
        self._disk = Disk(study, progress)
        self._schedule = (Synchronous if options.batch else Asynchronous)(
            study, optimizer, self._fitter, self._clock, checked("stop", options.stop or ())
        )
        self._queue = deque(
            t for t in study.unfinished(optimizer.problem.space) if t.id not in study.jobs
        )
        self._steering = Steering(study, optimizer.problem, simulator)
        self._stop: inbox.Stop | None = None
        self._running: dict[int, float] = {}  # When each trial was dispatched.
        self._staged: list[Job] = []  # To be sent once they are on disk.
        self._events: deque[Event] = deque()
        self._error: Exception | None = None  # Raised once the running simulations have finished.
        self._unsaved: list[Record] = []
        self._upkeep_at = time.monotonic()
        for trial_id, begun in study.jobs.items():
            self._running[trial_id] = begun.started
            trial, handle = study.pending[trial_id], begun.handle
            self._executor.submit(Job(trial, begun.number, self._timeout, handle=handle))

    def run(self) -> str:
        """Returns why the study stopped. Whatever is raised, finished results are stored first."""
        reason = "error"
        try:
            with self.interrupts.caught(), ExitStack() as stack:
                if self._executor.in_process and not self._clock.virtual:
                    stack.enter_context(
                        self._steering.watching(self._running, self.interrupts.wake)
                    )
                reason = self._loop()
        except KeyboardInterrupt:
            reason = INTERRUPTED
        finally:
            self._tick()
            self._running.clear()
            self._study.end_driver_run(reason)
            self._study.commit()
            self._executor.keep(self._study.handles)
            self._progress.update(self._snapshot, last=True)
        if self._executor.durable and self._stop and self._stop.now:
            cancel_all(self._study)
        return reason

    def _loop(self) -> str:
        reason = ""
        while not (reason or self.interrupts.received):
            try:
                reason = self._step()
            except Exception as error:
                # A slip in a callback or a fit must not cost the hours that are under way.
                if self._error or not self._running:
                    raise
                self._drain(error)
        if self._error:
            raise self._error
        return reason or INTERRUPTED

    def _drain(self, error: Exception) -> None:
        """Start nothing more, and raise the error when the running simulations have finished."""
        if self._error is None and self._running:
            self._progress.notify(
                f"{explain(error)}\nStopping once the {len(self._running)} running simulations "
                "have finished."
            )
        self._error = self._error or error

    def _step(self) -> str:
        # Requests wait until every result is in use, so that the study and the optimizer agree.
        for effect in self._steering.effects() if self._save() and not self._events else ():
            self._follow(effect)
        draining = "error" if self._error else STOPPED if self._stop else ""
        more = self._save() and not draining and self._dispatch()
        idle = not (more or self._running or self._disk.refusing)
        if idle and (reason := draining or self._ending()):
            return reason
        if self._stop and self._stop.now and not self._disk.refusing:
            return STOPPED
        if self._deadline.passed and not self._disk.refusing:
            return TIME_LIMIT
        self._tick()
        self._progress.update(self._snapshot)
        self._upkeep()
        if not self._events:
            fit_due = math.inf if draining or self._disk.refusing else self._fitter.due
            wake = -math.inf if more else min(self._deadline.moment, fit_due)
            with suppress(Woken), self.interrupts.urgent(self._executor.in_process, wakeable=True):
                self._events += self._executor.wait(wake)
        self._tick()
        while self._events:
            if isinstance(event := self._events.popleft(), Finished):
                self._attempt_ended(event)
            elif isinstance(event, Moved):
                self._moved(event)
            else:
                self._progress.notify(event.text)
        return ""

    def _follow(self, effect: Effect) -> None:
        """Bring the workers and the optimizer into line with what a request did to the study."""
        study, options = self._study, self._options
        for note in effect.notes:
            self._progress.notify(note)
        if effect.stop and not (self._stop and self._stop.now):
            self._stop, running = effect.stop, counted(len(self._running), "simulation")
            self._progress.notify(f"Asked to stop, with {running} running.")
        self._optimizer.restore([], effect.added)
        self._optimizer.budget = study.checkpoint.budget
        for record in effect.cancelled:
            self._executor.cancel(record.trial.id)
            self._running.pop(record.trial.id, None)
        self._staged = [job for job in self._staged if job.trial.id in study.pending]
        self._unsaved += effect.cancelled
        started = {*self._running, *(job.trial.id for job in self._staged)}
        probes = [trial for trial in self._queue if self._triage.is_probe(trial)]
        unfinished = study.unfinished(self._optimizer.problem.space)
        self._queue = deque(probes + [t for t in unfinished if t.id not in started])
        changed = adopt_settings(study, options, self._progress.notify)
        if "workers" in changed and not self._executor.resize(options.workers):
            self._progress.notify("The workers change when the study is next run.")
        if effect.amended:
            self._save()
            self._schedule.amend(effect.amended)

    def _collect_fit(self) -> None:
        with self.interrupts.urgent(not self._fitter.concurrent):
            fitted = self._fitter.collect()
        if fitted:
            self._schedule.fitted(fitted)

    def _dispatch(self) -> bool:
        """Fill the free workers. True if there may be more to do at once."""
        schedule, triage = self._schedule, self._triage
        if schedule.fitting:
            self._collect_fit()
        if probe := triage.begin_probe():
            self._progress.notify(
                f"{len(triage.streak)} trials failed in a row. Running trial {probe.id} again, to "
                "see whether the solver still works."
            )
            self._queue.appendleft(probe)
        waiting = len(self._queue) + len(self._staged)
        self._executor.need(schedule.at_once(waiting + len(self._running) + schedule.remaining))
        if not (self._deadline.allows_any or self._staged):
            return False
        workers, recent = self._executor.workers, self.monitor.recent_seconds
        room = workers * schedule.depth(recent) - len(self._running)
        # The first design loads the method's libraries, so choose it while the workers start.
        wanted = (room if workers else 1) - waiting
        spares = schedule.spares(workers, recent)
        if spare := spares > 0 and room <= 0:
            wanted += spares
        limit = self._deadline.limit
        proposed = [] if triage.holding else schedule.propose(wanted, workers, limit, spare=spare)
        self._queue += self._not_cached(proposed)
        # A design that cannot finish keeps its place, so few are left over for the next call.
        jobs, too_slow = self._staged, []
        while self._queue and len(jobs) < room:
            if triage.holding and not triage.is_probe(self._queue[0]):
                break
            if self._deadline.allows(trial := self._queue.popleft()):
                jobs.append(self._job(trial))
            else:
                too_slow.append(trial)
        self._queue.extendleft(reversed(too_slow))
        hits = bool(self._unsaved)
        if not self._save():
            return False
        self._staged = []
        for job in jobs:
            self._running[job.trial.id] = self._now()
            self._executor.submit(job)
        unfilled = bool(proposed) and len(jobs) < room and not self._options.batch
        return hits or unfilled or bool(spares and jobs)

    def _not_cached(self, trials: list[Trial]) -> list[Trial]:
        if not (self._cache and trials):
            return trials
        self._cache.refresh()
        missing, now = [], self._now()
        for trial in trials:
            hit = self._cache.find(trial)
            if hit and not self._study.versions[-1].changed_inputs(hit[0].used):
                self._record_use(hit[0])
                self._finish(Record(trial, hit[0], "cache", now, now, hit[1], self._study.version))
            else:
                missing.append(trial)
        return missing

    def _job(self, trial: Trial) -> Job:
        place = None if self._triage.is_probe(trial) else kept.kept(self._study, trial)
        handle = self._executor.new_handle(trial.id)
        number = self._study.begin_attempt(trial, self._now(), handle).number
        cost = self._costs(trial) if self._costs else None
        return Job(trial, number, self._timeout, cost, self._options.version is None, place, handle)

    def _moved(self, event: Moved) -> None:
        attempt = self._study.jobs[event.job.trial.id]
        started = (
            max(attempt.started, self._offset + event.started) if event.host else attempt.started
        )
        self._running[attempt.trial_id] = started
        moved = replace(attempt, started=started, host=event.host, queued=event.queued)
        self._study.record_attempt(moved)

    def _attempt_ended(self, event: Finished) -> None:
        job, trial, outcome = event.job, event.job.trial, event.outcome
        del self._running[trial.id]
        if outcome.verdict in _EXCUSABLE and (excuse := self._excuse()):
            outcome = replace(outcome, verdict=Verdict.LOST, reason=f"{outcome.reason} {excuse}")
        attempt = attempts.attempt_of(self._study, event, outcome, self._offset)
        try:
            self._simulator.collect(job, outcome)
        except OSError as error:
            self._progress.notify(f"The files of trial {trial.id} could not be kept: {error}.")
        current = attempts.is_current(self._study, attempt)
        if current and (changed := self._record_use(outcome)):
            self._study.record_attempt(changes.held_back(attempt, outcome))
            self._drain(changes.changed_in_mid_run(changed))
            return
        self._study.record_attempt(attempt)
        probing = self._triage.is_probe(trial)
        if attempt.void or (final := self._triage.settle(trial, outcome)) is None:
            if outcome.verdict in (Verdict.DIED, Verdict.LOST):
                self._progress.inform(f"Trial {trial.id} will run again: {outcome.reason}.")
            # A probe stays at the head of the queue, since nothing else may start before it.
            blocked = self._queue and self._triage.is_probe(self._queue[0])
            self._queue.insert(1 if blocked else 0, trial)
        elif probing:
            self._triage.end_probe(final, attempt.started)
        else:
            self._finish(
                attempts.record_of(self._study, trial, final, attempt), job if current else None
            )

    def _record_use(self, outcome: Outcome) -> list[str]:
        """The inputs that have changed, unless a `version` leaves that question to the user."""
        return self._study.record_use(outcome.used) if self._options.version is None else []

    def _excuse(self) -> str:
        """Why a failure just now says nothing about its design."""
        if self.interrupts.received and not self._executor.durable:
            return "during shutdown"
        return "while the disk was full" if self._disk.full else ""

    def _finish(self, record: Record, job: Job | None = None) -> None:
        self._triage.finished(record)
        # Of a run that went on in a kept directory, not all that it used is known.
        if (
            self._cache
            and job
            and not (job.kept and (record.outcome.step or record.outcome.version))
        ):
            self._cache.add(record)
        if (outcome := record.outcome).log or outcome.used:  # The attempt and version keep those.
            plain = Outcome(outcome.verdict, outcome.outputs, outcome.reason, inputs=outcome.inputs)
            record = replace(record, outcome=plain)
        if label := self._study.pending[record.trial.id].label:  # It may be newer than the job.
            record = replace(record, trial=replace(record.trial, label=label))
        self._study.finish([record])
        self._unsaved.append(record)

    def _save(self) -> bool:
        """Commit, and only then use the results. False while the disk refuses."""
        at_stake = sum(record.seconds or 0 for record in self._unsaved)
        if not self._disk.commit(at_stake, running=bool(self._running)):
            return False
        self._steering.acknowledge()
        self._executor.keep(self._study.handles)
        records, self._unsaved = self._unsaved, []
        if records:
            self._use(records)
        return True

    def _use(self, records: list[Record]) -> None:
        if self._cache:
            self._cache.save()
        self.monitor.count(records)
        self._deadline.count(records)
        if self._error:
            return
        self._schedule.tell(records)
        if callback := self._options.callback:
            for record in records:
                status, reason = self._optimizer.status(record)
                head = {"id": record.trial.id, "status": status.value, "reason": reason or None}
                [values] = with_formulas(self._optimizer.problem, [record])
                callback({**values, **record.trial.x, **head})

    def _out_of_time(self) -> bool:
        """With nothing running: whether nothing more could end in time."""
        # Workers that are still starting, or that wait for a fit, may yet get quicker designs.
        settled = self._queue and self._executor.workers and not self._schedule.fitting
        next_up = islice(self._queue, 1 if self._triage.holding else None)
        stuck = settled and not any(map(self._deadline.allows, next_up))
        return bool(stuck) or not self._deadline.allows_any

    def _ending(self) -> str:
        """With nothing running: why the study is over, or "" if there is something to wait for."""
        schedule, triage = self._schedule, self._triage
        over = not self._queue and schedule.stopped
        if fault := triage.fault(at_end=bool(over)):
            if isinstance(fault, SetupError):
                self._study.record_setup_failure(triage.blameless())
            else:
                self._study.reopen(triage.blameless())
            advice = "Those designs cost no budget. Repair it, and run the same command"
            if triage.known_good:
                advice += ", with `carry_over=True` (--carry-over) if that changes the simulator"
            raise type(fault)(f"{fault}\n{advice}.")
        if over:
            if triage.provisional:
                self._study.record_nothing_worked()
            return over
        if self._out_of_time():
            return TIME_LIMIT
        if schedule.waiting and not (schedule.fitting or self._queue):
            raise DistoptError(f"The method {self._optimizer.method.name!r} waits for nothing.")
        return ""

    def _now(self) -> float:
        """The time on the study's clock."""
        return self._offset + self._clock.now()

    def _tick(self) -> None:
        self.monitor.tick(self._now(), self._executor.workers)

    def _upkeep(self) -> None:
        if time.monotonic() - self._upkeep_at < _UPKEEP_SECONDS:
            return
        self._upkeep_at = time.monotonic()
        if self._cache:
            self._cache.refresh()
        if self._timeout is None:
            self.monitor.flag_overdue(self._running, self._progress)

    def _snapshot(self) -> Snapshot:
        seen = self.monitor.snapshot(self._running, len(self._queue) + self._schedule.remaining)
        most = max(self._deadline.moment - self._clock.now(), 0)
        return replace(seen, seconds_left=seen.seconds_left and min(seen.seconds_left, most))
