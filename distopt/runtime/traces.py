"""The trace of one simulated run, and its replay under other costs and workers."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np

from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.fidelity import Spending
from distopt.core.history import History
from distopt.core.space import Space
from distopt.core.trials import Trial, Verdict
from distopt.costs import Costs
from distopt.result import Result


@dataclass(frozen=True)
class Trace:
    """A run's trials in the order in which the method was told of them.

    A synchronous run chooses the same designs whatever its workers and costs. So it is made once,
    with simulations that take no time, and its `clock` then shows the algorithm's time alone.
    """

    ids: Ints  # (n,)
    x: Floats  # (n, d) in the unit cube
    y: Floats  # (n, m) minimised; NaN unless feasible
    worked: Bools  # (n,) the simulator gave outputs
    round: Ints  # (n,) counted from 0; in an asynchronous run, each trial has its own
    clock: Floats  # (n,) when the trial ended
    seconds: Floats  # (n,) how long it took
    source: Ints  # (n,) how many levels of the fidelity below the true one it was run
    share: Floats  # (n,) what it counts for in the budget

    @classmethod
    def of(cls, result: Result) -> Self:
        assert result.ledger is not None
        records = [record for record in result.records if record.source != "imported"]
        sizes = result.ledger.driver_runs[0].rounds
        if not result.ledger.batch:
            records.sort(key=lambda record: record.finished or 0.0)
            sizes = [1] * len(records)
        ids = np.array([record.trial.id for record in records], dtype=np.int64)
        history = History.of(result.problem, result.records, every_source=True)
        history = history[np.searchsorted(history.ids, ids)]
        return cls(
            ids,
            history.x,
            history.feasible_y,
            np.array([record.outcome.verdict == Verdict.OK for record in records], dtype=bool),
            np.repeat(np.arange(len(sizes)), sizes),
            np.array([record.finished for record in records], dtype=float),
            np.array([record.seconds for record in records], dtype=float),
            history.source,
            Spending(result.problem.space).shares[history.source],
        )

    def __len__(self) -> int:
        return len(self.ids)

    def first(self, count: int) -> Self:
        return type(self)(**{name: column[:count] for name, column in vars(self).items()})

    def trials(self, space: Space) -> list[Trial]:
        designs = map(space.at_source, space.decode(self.x), self.source)
        return list(map(Trial, self.ids.tolist(), designs))

    def durations(self, trials: list[Trial], costs: Costs) -> Floats:
        """(n,) what each trial takes under these costs."""
        pairs = np.array([costs(trial) for trial in trials]).reshape(-1, 2)
        return np.where(self.worked, pairs[:, 0], pairs[:, 1])

    def replay(self, durations: Floats, workers: int) -> Floats:
        """(n,) when each trial of a synchronous run would end, each free worker taking the next."""
        ends, simulated, number = [], 0.0, -1
        for round_number, seconds in zip(self.round.tolist(), durations.tolist(), strict=True):
            if round_number != number:
                start, number, busy = simulated, round_number, list[float]()
            end = (heapq.heappop(busy) if len(busy) == workers else start) + seconds
            heapq.heappush(busy, end)
            ends.append(end)
            simulated = max(simulated, end)
        return np.asarray(self.clock + ends)
