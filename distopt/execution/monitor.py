"""Keeping count of a running study, for the progress display and the accounts."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping

from distopt.analysis.standing import RECENT, seconds_left
from distopt.core.fidelity import Spending
from distopt.core.trials import CANCELLED, Record, Status, judge
from distopt.execution.progress import Progress, Snapshot
from distopt.models.durations import long_run
from distopt.optimizer import Optimizer
from distopt.study.study import Study

_OVERDUE_FACTOR = 5
_OVERDUE_SECONDS = 60.0


class Monitor:
    def __init__(self, study: Study, optimizer: Optimizer, workers: int) -> None:
        self._study = study
        self._optimizer = optimizer
        self._times = study.driver_runs[-1]
        self._workers = workers
        self._counts: Counter[str] = Counter()
        self._overdue: set[int] = set()
        self.recent_seconds: deque[float] = deque(maxlen=RECENT)
        self._working_seconds: deque[float] = deque(maxlen=RECENT)  # Of runs that gave outputs.
        self._spending = Spending(optimizer.problem.space)
        self.count(study.own_records)

    @property
    def done(self) -> int:
        return self._spending.runs

    @property
    def long_run(self) -> float:
        """Nine in ten runs that give outputs end within this. Rejections can be far quicker."""
        return long_run(self._working_seconds or self.recent_seconds)

    def count(self, records: Iterable[Record]) -> None:
        records = list(records)
        self._spending.begin(record.trial for record in records)
        self._spending.finish(records)
        judged = judge(self._optimizer.problem, records)
        for record, (status, _) in zip(records, judged, strict=True):
            self._counts.update((record.source, status))
            cheap = self._optimizer.problem.space.source(record.trial.x)
            if record.source == "run" and record.outcome.reason != CANCELLED and not cheap:
                self.recent_seconds.append(record.seconds or 0.0)
                if status in (Status.FEASIBLE, Status.VIOLATED):
                    self._working_seconds.append(record.seconds or 0.0)

    def tick(self, now: float, workers: int) -> None:
        times = self._times
        times.worker_seconds += self._workers * (now - times.finished)
        times.workers, times.finished = max(times.workers, workers), now
        self._workers = workers

    def flag_overdue(self, running: Mapping[int, float], progress: Progress) -> None:
        """`running` has the time at which each trial started."""
        if len(self._working_seconds) < 3:
            return
        latest = self._times.finished - max(_OVERDUE_FACTOR * self.long_run, _OVERDUE_SECONDS)
        overdue = {i for i, started in running.items() if started < latest} - self._queued()
        for trial_id in overdue - self._overdue:
            progress.notify(
                f"Trial {trial_id} is overdue: it has run far longer than the others. "
                "A `timeout` would end such runs."
            )
        self._overdue = overdue

    def _queued(self) -> set[int]:
        return {i for i, attempt in self._study.jobs.items() if attempt.unstarted}

    def snapshot(self, running: Mapping[int, float], unstarted: int) -> Snapshot:
        counts, history, left = self._counts, self._optimizer.history, None
        queued = self._queued() & running.keys()
        if not self._times.stopped:
            ages = [self._times.finished - at for i, at in running.items() if i not in queued]
            unstarted += len(queued)
            held = sum(run.held_seconds for run in self._study.driver_runs) / max(1, self.done)
            left = seconds_left(self.recent_seconds, ages, unstarted, self._workers, held)
        return Snapshot(
            done=self.done,
            budget=self._study.checkpoint.budget,
            running=min(len(running) - len(queued), self._workers),
            queued=len(queued),
            approximate=counts[Status.APPROXIMATE],
            violated=counts[Status.VIOLATED],
            infeasible=counts[Status.INFEASIBLE],
            failed=counts[Status.FAILED],
            hits=counts["cache"],
            overdue=len(self._overdue & running.keys()),
            hypervolume=history.hypervolume if history.feasible.any() else None,
            seconds_left=left,
        )
