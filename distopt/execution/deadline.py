"""The time limit of a driver run, and which trials can still end within it."""

import math
from collections import deque
from collections.abc import Iterable

from distopt.core.history import History
from distopt.core.trials import Record, Trial
from distopt.execution.clock import Clock
from distopt.models.durations import ROWS, Durations, TimeLimit
from distopt.optimizer import Optimizer

_REFIT_GROWTH = 0.1


class Deadline:
    """It keeps its own records, since in a batch the optimizer hears of none until the end."""

    def __init__(self, moment: float, clock: Clock, optimizer: Optimizer, ends_runs: bool) -> None:
        self._ends_runs = ends_runs  # Jobs in a queue go on after it.
        self.moment, self._clock, self._optimizer = moment, clock, optimizer
        self._space = optimizer.problem.space
        self._records: deque[Record] = deque(maxlen=ROWS)
        self._durations = Durations.fit(History.of(optimizer.problem, []))
        self._counted = self._fitted = 0

    def count(self, records: Iterable[Record]) -> None:
        for record in records:
            if record.seconds is not None and not self._space.source(record.trial.x):
                self._records.append(record)
                self._counted += 1

    @property
    def limit(self) -> TimeLimit | None:
        if self.moment == math.inf or not self._ends_runs:
            return None
        if self._counted - self._fitted > min(_REFIT_GROWTH * self._fitted, ROWS):
            history = History.of(self._optimizer.problem, list(self._records))
            self._durations, self._fitted = Durations.fit(history), self._counted
        return TimeLimit(self.moment - self._clock.now(), self._durations)

    @property
    def passed(self) -> bool:
        return self._clock.now() >= self.moment

    @property
    def allows_any(self) -> bool:
        return not (limit := self.limit) or limit.allows_any

    def allows(self, trial: Trial) -> bool:
        if not (limit := self.limit):
            return True
        [seconds] = limit.durations.long_run(self._space.encode([trial.x]))
        share = self._optimizer.shares[self._space.source(trial.x)]
        return bool(share * seconds <= limit.seconds_left)
