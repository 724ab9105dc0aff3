"""A whole study on the virtual clock and in memory, as runtime studies and benchmarks need."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from distopt.core.trials import Record, Verdict
from distopt.costs import Costs
from distopt.execution import opening
from distopt.execution.backends import virtual_backend
from distopt.execution.loop import INTERRUPTED, Driver
from distopt.execution.options import Options
from distopt.execution.progress import Progress
from distopt.optimizer import Optimizer
from distopt.result import Result
from distopt.simulators.base import Simulator
from distopt.stopping import StopRule
from distopt.study.imports import TABLE, import_results
from distopt.study.study import Study


def run_in_memory(
    optimizer: Optimizer,
    simulator: Simulator,
    *,
    workers: int,
    batch: int | None,
    costs: Costs,
    stop: Sequence[StopRule] = (),
    earlier: Sequence[Record] = (),
    time_limit: float = math.inf,
    cpu_clock: Callable[[], float] = time.thread_time,
) -> Result:
    """Spend the budget of a new `optimizer`, which knows the `earlier` results at no cost.

    Under a `time_limit` it also knows what they would have cost.
    """
    assert optimizer.budget is not None
    options = Options(budget=optimizer.budget, batch=batch, stop=stop)
    study, quiet = Study(), _Silent(False)
    study.define(opening.definition_of(optimizer, batch))
    study.configure({"budget": options.budget})
    study.begin_version({})
    results = [(record.trial.x, record.outcome) for record in earlier if not record.excluded]
    import_results(study, optimizer.problem, results, TABLE, quiet.notify)
    if time_limit < math.inf:
        study.finish(
            [
                replace(r, seconds=costs(r.trial)[r.outcome.verdict != Verdict.OK])
                for r in study.records.values()
            ]
        )
    opening.restore(optimizer, study)
    backend = virtual_backend(simulator, optimizer, workers, cpu_clock)
    driver = Driver(
        study, optimizer, simulator, backend, options, quiet, costs=costs, deadline=time_limit
    )
    if driver.run() == INTERRUPTED:
        raise KeyboardInterrupt
    return Result.of(study)


class _Silent(Progress):
    def notify(self, message: str) -> None:
        """A simulated straggler is no news."""
