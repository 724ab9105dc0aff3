"""What runs at each level of a `Fidelity` count for in the budget."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.space import Space
from distopt.core.trials import Record, Trial, Verdict

_SLACK = 1e-9


class Spending:
    """Counts a study's own trials. Arrays are by `Space.source`, so the true level is first."""

    def __init__(
        self, space: Space, records: Iterable[Record] = (), pending: Iterable[Trial] = ()
    ) -> None:
        self._space = space
        self._fidelity = space.fidelity
        levels = len(space.fidelity.levels) if space.fidelity else 1
        self._trials, self._timed, self._seconds = np.zeros((3, levels))
        records = list(records)
        self.begin([*(record.trial for record in records), *pending])
        self.finish(records)

    def begin(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._trials[self._space.source(trial.x)] += 1

    def finish(self, records: Iterable[Record]) -> None:
        for record in records:
            source = self._space.source(record.trial.x)
            if record.source == "imported":
                self._trials[source] -= 1
            if record.seconds and record.outcome.verdict == Verdict.OK:
                self._timed[source] += 1
                self._seconds[source] += record.seconds

    def affordable(self, trials: Sequence[Trial], budget: int) -> list[Trial]:
        """The first of these further trials, as far as the budget goes."""
        shares = self.shares
        costs = np.cumsum([shares[self._space.source(trial.x)] for trial in trials])
        return list(compress(trials, self._trials @ shares + costs <= budget + _SLACK))

    @property
    def shares(self) -> Floats:
        """Each level's cost as a share of the true one's. It is 1 until that is known."""
        if self._fidelity and self._fidelity.shares:
            return np.array(self._fidelity.shares)
        with np.errstate(invalid="ignore"):
            usual = self._seconds / self._timed
            return np.asarray(np.fmin(usual / usual[0], 1.0))

    @property
    def runs(self) -> int:
        """The cost so far in runs at the true level, rounded up."""
        if not self._fidelity:
            return int(self._trials[0])
        return math.ceil(self._trials @ self.shares - _SLACK)
