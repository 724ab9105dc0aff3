"""When to fit, propose and tell: as each result arrives, or in synchronous rounds."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from distopt.core.trials import Record, Trial
from distopt.execution import bundling
from distopt.execution.clock import Clock
from distopt.execution.fitters import Fitted, Fitter
from distopt.methods.base import FitJob
from distopt.models.durations import TimeLimit
from distopt.optimizer import Optimizer
from distopt.stopping import StopRule, reason_to_stop
from distopt.study.study import Study

# With many free workers, the first can start while the designs of the others are chosen.
_PROPOSALS_AT_ONCE = 64
# A design chosen ahead misses a result or two, which matters little among many that are running.
_WORKERS_PER_SPARE, _MOST_SPARES = 8, 2
_NOTABLE_WAIT = 0.005  # The time of a proposal, as a share of that of a simulation.


class Schedule(ABC):
    """The optimizer's side of the loop. What it proposes is in the study's next commit."""

    def __init__(
        self,
        study: Study,
        optimizer: Optimizer,
        fitter: Fitter,
        clock: Clock,
        stop: Sequence[StopRule],
    ) -> None:
        self._study = study
        self._optimizer = optimizer
        self._fitter = fitter
        self._clock = clock
        self._stop = stop
        self._times = study.driver_runs[-1]
        self._fitting: FitJob | None = None
        self._fit_awaited = False
        self._fit_revision = optimizer.revision
        self._proposed = 0
        self._rule_stop, self._rule_revision = "", optimizer.revision
        checkpoint = study.checkpoint
        self._redo = FitJob(**checkpoint.fit) if checkpoint.fit else None
        self.waiting = False  # The method had no design to give when last asked.
        # The stored results of an unfinished round, which the method must not see yet.
        self._untold = [r for r in study.records.values() if r.trial.id in optimizer.pending]
        self.tell([])

    @abstractmethod
    def tell(self, records: Sequence[Record]) -> None: ...

    @abstractmethod
    def propose(
        self, wanted: int, workers: int, limit: TimeLimit | None, *, spare: bool
    ) -> list[Trial]:
        """New trials, for `wanted` free places. No worker waits for a `spare` one."""

    @abstractmethod
    def at_once(self, outstanding: int) -> int:
        """How many of the `outstanding` trials can ever run together."""

    def depth(self, recent_seconds: Collection[float]) -> int:
        """How many designs a worker may be given ahead."""
        return bundling.depth(recent_seconds)

    def spares(self, workers: int, recent_seconds: Collection[float]) -> int:
        """How many designs to keep ready, so that a free worker need not wait for a proposal."""
        return 0

    @property
    def fitting(self) -> bool:
        return self._fitting is not None

    @property
    def remaining(self) -> int:
        return 0 if self.stopped else self._study.checkpoint.budget - self._optimizer.asked

    @property
    def stopped(self) -> str:
        """Why no more designs will be proposed, or ""."""
        spent = self._optimizer.asked >= self._study.checkpoint.budget
        return self._rule_stop or self._optimizer.stopped or ("budget" if spent else "")

    def amend(self, records: Sequence[Record]) -> None:
        """Follow the study, in which these finished trials were retracted, restored or labelled."""
        latest = {record.trial.id: record for record in records}
        self._untold = [latest.pop(record.trial.id, record) for record in self._untold]
        # A driver that is ending with an error tells the optimizer nothing more.
        self._optimizer.amend([r for i, r in latest.items() if i not in self._optimizer.pending])
        self._check_rules()
        checkpoint, self._redo = self._study.checkpoint, None
        self._optimizer.state, self._optimizer.stopped = checkpoint.state, checkpoint.stopped

    def fitted(self, event: Fitted) -> None:
        assert self._fitting is not None
        if self._fit_revision == self._optimizer.revision:  # Or else its rows were judged anew.
            self._study.record_fit(self._fitting)
            self._optimizer.fit = event.fit
        self._fitting = None
        self._times.fit_seconds += event.seconds
        if self._fit_awaited:
            self._times.held_seconds += event.seconds

    def _record(self, records: Sequence[Record]) -> None:
        revision = self._optimizer.revision
        self._optimizer.record(records)
        if self._optimizer.revision != revision:
            self._study.record_fit(None)
        self._check_rules()

    def _check_rules(self) -> None:
        """A rule that was met stays so, unless the results that met it are judged anew."""
        revision = self._optimizer.revision
        if self._stop and (not self._rule_stop or revision != self._rule_revision):
            self._rule_stop = reason_to_stop(self._stop, self._optimizer.history.inside)
        self._rule_revision = revision

    def _ask(
        self, count: int, limit: TimeLimit | None = None, *, spare: bool = False
    ) -> list[Trial]:
        optimizer = self._optimizer
        if (count := min(count, self.remaining)) <= 0:
            return []
        trials, seconds = self._clock.timed(lambda: optimizer.propose(count, limit))
        self._times.propose_seconds += seconds
        if not spare:
            self._times.held_seconds += seconds
        self._study.record_proposal(trials, optimizer.state, optimizer.stopped)
        self._proposed += len(trials)
        self.waiting = not trials
        if self.waiting and not self.stopped:
            # The new state may call for a fit that the old one did not.
            self._start_fit()
            self._fit_awaited = self.fitting
        return trials

    def _start_fit(self) -> None:
        if self._fitting:
            return
        job, self._redo = self._redo, None
        if not job or job.size > len(self._optimizer.history):
            job = self._optimizer.due_fit()
        if job:
            self._fitting, self._fit_awaited = job, False
            self._fit_revision = self._optimizer.revision
            self._fitter.submit(job)


class Asynchronous(Schedule):
    """A free worker gets a design at once, from the latest model that is ready."""

    def tell(self, records: Sequence[Record]) -> None:
        self._record(records)

    def propose(
        self, wanted: int, workers: int, limit: TimeLimit | None, *, spare: bool
    ) -> list[Trial]:
        if self.stopped:
            return []
        self._start_fit()
        if self._must_await_fit(workers):
            self._fit_awaited |= wanted > 0 and not spare
            return []
        learns = self._optimizer.method.learns
        return self._ask(min(wanted, _PROPOSALS_AT_ONCE) if learns else wanted, limit, spare=spare)

    def at_once(self, outstanding: int) -> int:
        return outstanding

    def depth(self, recent_seconds: Collection[float]) -> int:
        return 1 if self._optimizer.method.learns else super().depth(recent_seconds)

    def spares(self, workers: int, recent_seconds: Collection[float]) -> int:
        if not (self._optimizer.method.learns and recent_seconds):
            return 0
        simulated = self._proposed * sum(recent_seconds) / len(recent_seconds)
        if self._times.propose_seconds <= _NOTABLE_WAIT * simulated:
            return 0
        return min(_MOST_SPARES, workers // _WORKERS_PER_SPARE)

    def _must_await_fit(self, workers: int) -> bool:
        if not self._fitting:
            return False
        if not (self._proposed and self._fitter.concurrent):
            return True
        # Simulations far quicker than a fit would otherwise spend the budget on a stale model.
        newer = len(self._optimizer.history) - self._fitting.size
        return newer > max(self._fitting.size // 4, 3 * workers)


class Synchronous(Schedule):
    """Rounds of `batch` designs, each of which depends only on what is stored."""

    @property
    def _batch(self) -> int:
        assert self._study.definition and self._study.definition.batch
        return self._study.definition.batch

    def tell(self, records: Sequence[Record]) -> None:
        self._untold += records
        if len(self._untold) >= len(self._optimizer.pending):
            whole, self._untold = sorted(self._untold, key=lambda record: record.trial.id), []
            self._record(whole)

    def propose(
        self, wanted: int, workers: int, limit: TimeLimit | None, *, spare: bool
    ) -> list[Trial]:
        if self.stopped or self._optimizer.pending:
            return []
        self._start_fit()
        if self.fitting:
            self._fit_awaited |= wanted > 0
            return []
        self._optimizer.scratch.clear()
        if trials := self._ask(self._batch):
            self._study.record_round(trials)
        return trials

    def at_once(self, outstanding: int) -> int:
        return min(outstanding, self._batch)
