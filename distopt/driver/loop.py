"""The one loop: ask, look in the cache, commit, dispatch, wait, commit, tell."""

import math
import shutil
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

from distopt.driver.pace import Pace
from distopt.driver.progress import Progress, Snapshot
from distopt.driver.schedule import Schedule
from distopt.driver.settings import Settings
from distopt.driver.shared_cache import SharedCache
from distopt.driver.signals import Interrupts
from distopt.driver.triage import Triage
from distopt.errors import DistoptError, SetupError
from distopt.executors.base import Event, Executor, Finished, Fitted
from distopt.executors.evaluate import explain
from distopt.ledger import Attempt, Sitting
from distopt.optimizer import Optimizer
from distopt.simulators.base import Job, Simulator
from distopt.store.writer import StorageError, Store
from distopt.trials import Record, Status, Trial, Verdict, judge

INTERRUPTED = "interrupted"
TIME_LIMIT = "time limit"
_UPKEEP_SECONDS = 10.0
# How long to wait for a disk to be freed: as long as the unsaved runs took, within these bounds.
_DISK_PATIENCE = (5.0, 3600.0)
_FULL_DISK_BYTES = 2**20
_EXCUSABLE = (Verdict.FAILED, Verdict.DIED, Verdict.BROKEN)


class Driver:
    """Runs one sitting of a study. `untold` are stored results of an unfinished round."""

    def __init__(
        self,
        optimizer: Optimizer,
        simulator: Simulator,
        executor: Executor,
        store: Store,
        settings: Settings,
        progress: Progress,
        cache: SharedCache | None = None,
        untold: Sequence[Record] = (),
    ) -> None:
        self._optimizer = optimizer
        self._simulator = simulator
        self._executor = executor
        self._store = store
        self._settings = settings
        self._progress = progress
        self._cache = cache
        self.interrupts = Interrupts()
        self._offset = store.clock()
        self._sitting = Sitting(time.time(), self._offset, self._offset, virtual=executor.virtual)
        store.follow(self._sitting)

        records = [*optimizer.records, *untold]
        # A design that today's problem excludes must not be run again, even as a probe.
        usable = {*optimizer.history.ids.tolist(), *optimizer.pending}
        self._triage = Triage(
            optimizer.problem,
            [record for record in records if record.trial.id in usable],
            store.open_attempts(),
            settings.retries,
            store.get("stalled", 0),
        )
        self._pace = Pace()
        self._counts: Counter[str] = Counter()
        for record in records:
            self._count(record)
        settled = {record.trial.id for record in untold}
        unfinished = [trial for trial in optimizer.pending.values() if trial.id not in settled]
        self._queue = deque(unfinished[: max(0, settings.budget - self._counts["done"])])
        self._schedule = Schedule(optimizer, executor, store, settings, self._sitting, untold)
        self._running: dict[int, float] = {}  # When each trial was dispatched.
        self._staged: list[Job] = []  # To be sent once they are on disk.
        self._events: deque[Event] = deque()
        self._error: Exception | None = None
        self._unsaved: list[Record] = []
        self._disk_down_since: float | None = None
        self._overdue: set[int] = set()
        self._upkeep_at = time.monotonic()
        self._ready = executor.workers

    def run(self) -> str:
        """Returns why the study stopped. Whatever is raised, finished results are stored first."""
        reason = "error"
        try:
            with self.interrupts.caught():
                reason = self._loop()
        except KeyboardInterrupt:
            reason = INTERRUPTED
        finally:
            self._tick()
            self._sitting.stopped = reason
            self._store.mark_interrupted()
            self._running.clear()
            self._store.commit(always=True)
            self._progress.update(self._snapshot, last=True)
        return reason

    @property
    def long_run(self) -> float:
        return self._pace.long_run

    def _loop(self) -> str:
        reason = ""
        while not (reason or self.interrupts.received):
            try:
                reason = self._step()
            except Exception as error:
                # A slip in a callback or a fit must not cost the hours that are under way.
                if self._error or not self._running:
                    raise
                self._error = error
                self._progress.notify(
                    f"{explain(error)}\nStopping once the {len(self._running)} running "
                    "simulations have finished."
                )
        if self._error:
            raise self._error
        return reason or INTERRUPTED

    def _step(self) -> str:
        limit = self._settings.time_limit or math.inf
        more = self._save() and not self._error and self._dispatch()
        idle = not (more or self._running or self._disk_down_since)
        if idle and (reason := "error" if self._error else self._ending()):
            return reason
        if self._executor.now() >= limit and not self._disk_down_since:
            return TIME_LIMIT
        self._tick()
        self._progress.update(self._snapshot)
        self._upkeep()
        if not self._events:
            with self.interrupts.urgent(self._executor.in_process):
                self._events += self._executor.wait(-math.inf if more else limit)
        self._tick()
        while self._events:
            self._handle(self._events.popleft())
        return ""

    def _dispatch(self) -> bool:
        """Fill the free workers. True if there may be more to do at once."""
        if probe := self._triage.wants_probe():
            self._progress.notify(
                f"{len(self._triage.streak)} trials failed in a row. Running trial {probe.id} "
                "again, to see whether the solver still works."
            )
            self._triage.begin_probe(probe, self._store.attempt_count(probe.id))
            self._queue.appendleft(probe)
        waiting = len(self._queue) + len(self._staged)
        outstanding = waiting + len(self._running) + self._schedule.remaining
        self._executor.need(min(outstanding, self._settings.batch or outstanding))
        if self._out_of_time() and not self._staged:
            return False
        ahead = self._settings.batch or not self._optimizer.method.learns
        depth = self._pace.depth if ahead else 1
        room = self._executor.workers * depth - len(self._running)
        # The first design loads the method's libraries, so choose it while the workers start.
        wanted = (room if self._executor.workers else 1) - waiting
        proposed = [] if self._triage.holding else self._schedule.propose(wanted)
        self._queue += self._not_cached(proposed)
        jobs = self._staged
        while self._queue and len(jobs) < room:
            if self._triage.holding and not self._triage.is_probe(self._queue[0]):
                break
            jobs.append(self._job(self._queue.popleft()))
        hits = bool(self._unsaved)
        if not self._save():
            return False
        self._staged = []
        for job in jobs:
            self._running[job.trial.id] = self._executor.now()
            self._executor.submit(job)
        return hits or (bool(proposed) and len(jobs) < room and not self._settings.batch)

    def _not_cached(self, trials: list[Trial]) -> list[Trial]:
        if not (self._cache and trials):
            return trials
        self._cache.refresh()
        missing, now = [], self._offset + self._executor.now()
        for trial in trials:
            if hit := self._cache.find(trial):
                self._finish(Record(trial, hit[0], "cache", now, now, hit[1]))
            else:
                missing.append(trial)
        return missing

    def _job(self, trial: Trial) -> Job:
        settings, number = self._settings, self._triage.next_attempt(trial)
        self._store.put_attempt(Attempt(trial.id, number, self._offset + self._executor.now()))
        return Job(
            trial, number, settings.timeout, settings.costs(trial) if settings.costs else None
        )

    def _handle(self, event: Event) -> None:
        if isinstance(event, Finished):
            self._attempt_ended(event)
        elif isinstance(event, Fitted):
            self._schedule.fitted(event)
        else:
            self._progress.notify(event.text)

    def _attempt_ended(self, event: Finished) -> None:
        job, outcome = event.job, event.outcome
        # The optimizer's own copy of the trial is beyond the simulator's reach.
        trial = self._optimizer.pending.get(job.trial.id, job.trial)
        del self._running[trial.id]
        if outcome.verdict in _EXCUSABLE and (excuse := self._excuse()):
            outcome = replace(outcome, verdict=Verdict.LOST, reason=f"{outcome.reason} {excuse}")
        times = self._offset + event.started, self._offset + event.finished, event.seconds
        ending = event.worker, outcome.verdict, outcome.reason, outcome.log
        self._store.put_attempt(Attempt(trial.id, job.attempt, *(times + ending)))
        try:
            self._simulator.collect(job, outcome)
        except OSError as error:
            self._progress.notify(f"The files of trial {trial.id} could not be kept: {error}.")
        probing = self._triage.is_probe(trial)
        if (final := self._triage.settle(trial, outcome)) is None:
            if outcome.verdict in (Verdict.DIED, Verdict.LOST):
                self._progress.inform(f"Trial {trial.id} will run again: {outcome.reason}.")
            # A probe stays at the head of the queue, since nothing else may start before it.
            blocked = self._queue and self._triage.is_probe(self._queue[0])
            self._queue.insert(int(bool(blocked)), trial)
        elif probing:
            self._triage.end_probe(final, times[0])
        else:
            self._finish(Record(trial, final, "run", *times))

    def _excuse(self) -> str:
        """Why a failure just now says nothing about its design."""
        if self.interrupts.received:
            return "during shutdown"
        directory = self._store.directory
        full = directory and shutil.disk_usage(directory).free < _FULL_DISK_BYTES
        return "while the disk was full" if full or self._disk_down_since else ""

    def _finish(self, record: Record) -> None:
        self._triage.finished(record)
        if record.outcome.log:  # The attempt keeps it.
            record = replace(record, outcome=replace(record.outcome, log=""))
        self._store.put_records([record])
        self._unsaved.append(record)

    def _save(self) -> bool:
        """Commit, and only then use the results. False while the disk refuses."""
        try:
            self._store.commit()
        except StorageError as error:
            self._outlast(error)
            return False
        if self._disk_down_since:
            self._disk_down_since = None
            self._progress.notify("The disk can be written again, and every result is stored.")
        records, self._unsaved = self._unsaved, []
        if records:
            self._use(records)
        return True

    def _outlast(self, error: StorageError) -> None:
        if self._disk_down_since is None:
            self._disk_down_since = time.monotonic()
            self._progress.notify(f"{error} Holding results in memory, and starting nothing new.")
        at_stake = sum(record.seconds or 0 for record in self._unsaved)
        patience = min(max(at_stake, _DISK_PATIENCE[0]), _DISK_PATIENCE[1])
        if self._running:
            self._disk_down_since = time.monotonic()
        elif time.monotonic() - self._disk_down_since > patience:
            raise error
        time.sleep(0.2)

    def _use(self, records: list[Record]) -> None:
        if self._cache:
            self._cache.add(records)
        for record in records:
            self._count(record)
        if self._error:
            return
        self._schedule.tell(records)
        for record in records if self._settings.callback else ():
            status, reason = judge(record.outcome, self._optimizer.problem)
            head = {"id": record.trial.id, "status": status.value, "reason": reason or None}
            row = {**record.outcome.outputs, **record.trial.x, **head}
            assert self._settings.callback is not None
            self._settings.callback(row)

    def _count(self, record: Record) -> None:
        if record.source != "imported":
            status, _ = judge(record.outcome, self._optimizer.problem)
            self._counts.update(("done", record.source, status))
        if record.source == "run":
            self._pace.add(record.seconds or 0.0, record.outcome.verdict == Verdict.OK)

    def _out_of_time(self) -> bool:
        limit = self._settings.time_limit
        return limit is not None and self._executor.now() + self._pace.long_run > limit

    def _ending(self) -> str:
        """With nothing running: why the study is over, or "" if there is something to wait for."""
        schedule = self._schedule
        over = not self._queue and schedule.stopped
        if fault := self._triage.fault(at_end=bool(over)):
            self._store.reopen(self._triage.blameless())
            if isinstance(fault, SetupError):
                self._store.put("stalled", self._store.get("stalled", 0) + 1)
            advice = "Those designs cost no budget. Repair it, and run the same command"
            if self._triage.known_good:
                advice += ", with `carry_over=True` (--carry-over) if that changes the simulator"
            raise type(fault)(f"{fault}\n{advice}.")
        if over:
            self._store.put("provisional", self._triage.provisional)
            return over
        if self._out_of_time():
            return TIME_LIMIT
        if schedule.waiting and not (schedule.fitting or self._queue):
            raise DistoptError(f"The method {self._optimizer.method.name!r} waits for nothing.")
        return ""

    def _tick(self) -> None:
        sitting, now = self._sitting, self._offset + self._executor.now()
        sitting.worker_seconds += self._ready * (now - sitting.finished)
        self._ready = self._executor.workers
        sitting.workers, sitting.finished = max(sitting.workers, self._ready), now

    def _upkeep(self) -> None:
        if time.monotonic() - self._upkeep_at < _UPKEEP_SECONDS:
            return
        self._upkeep_at = time.monotonic()
        if self._cache:
            self._cache.refresh()
        now = self._executor.now()
        overdue = self._pace.overdue((i, now - since) for i, since in self._running.items())
        for trial_id in set(overdue) - self._overdue if self._settings.timeout is None else ():
            self._progress.notify(
                f"Trial {trial_id} is overdue: it has run far longer than the others. "
                "A `timeout` would end such runs."
            )
        self._overdue = set(overdue)

    def _snapshot(self) -> Snapshot:
        counts, history, mean = self._counts, self._optimizer.history, self._pace.mean
        left = len(self._queue) + len(self._running) / 2 + self._schedule.remaining
        seconds = None
        if mean is not None and not self._sitting.stopped:
            each = self._sitting.held_seconds / max(1, counts["done"])
            seconds = left * (mean / max(1, self._ready) + each)
        return Snapshot(
            done=counts["done"],
            budget=self._settings.budget,
            running=min(len(self._running), self._ready),
            infeasible=counts[Status.INFEASIBLE] + counts[Status.VIOLATED],
            failed=counts[Status.FAILED],
            hits=counts["cache"],
            overdue=len(self._overdue & self._running.keys()),
            hypervolume=history.hypervolume if history.feasible.any() else None,
            seconds_left=seconds,
        )
