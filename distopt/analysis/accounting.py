"""Where a study's time went: simulation, the algorithm, and waiting."""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from distopt.core.ledger import Attempt, DriverRun, Ledger
from distopt.core.text import counted, duration
from distopt.core.trials import Record


@dataclass(frozen=True)
class Accounting:
    """Times are in seconds, summed over every run of the driver. Shares are None until known."""

    wall_seconds: float
    effective_seconds: float  # T_eff
    simulation_seconds: float  # Summed over workers and attempts, retried and lost ones too.
    mean_simulation_seconds: float  # T_sim
    algorithm_seconds: float  # T_alg: proposing and fitting.
    held_seconds: float  # The part of it during which a free worker waited.
    queued_seconds: float  # Summed over jobs, in a scheduler's queue.
    idle_seconds: float  # Summed over the workers that were ready.
    workers: int  # N_sim: the most that were ready at once.
    utilisation: float | None  # The share of the ready workers' time that was simulation.
    busy: float | None  # The share of all `workers` between the first dispatch and the last.
    cache_hits: int
    saved_seconds: float  # What the cache hits took when they were run.
    virtual: bool  # Whether any of this time passed on the virtual clock.

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        used = "" if self.utilisation is None else f", utilisation {self.utilisation:.0%}"
        saved = f" Cache hits: {self.cache_hits}, which saved {duration(self.saved_seconds)}."
        queued = f"queued {duration(self.queued_seconds)}, " * bool(self.queued_seconds)
        return (
            f"{'Virtual' if self.virtual else 'Wall'} time {duration(self.wall_seconds)} "
            f"(T_eff {duration(self.effective_seconds)}) on {counted(self.workers, 'worker')}"
            f"{used}.\n"
            f"Simulation {duration(self.simulation_seconds)}, {queued}"
            f"idle {duration(self.idle_seconds)}, "
            f"algorithm {duration(self.algorithm_seconds)} ({duration(self.held_seconds)} of it "
            f"held workers up).{saved * bool(self.cache_hits)}"
        )


def simulation_rounds(sizes: Iterable[int], workers: int) -> int:
    """R, the sum of ceil(n_k / N_sim) over batches of these `sizes`."""
    return sum(-(-int(size) // workers) for size in sizes)


def effective_runtime(
    sim_time: float, sizes: Iterable[int], workers: int, algorithm_seconds: float
) -> float:
    """T_eff = T_sim sum ceil(n_k / N_sim) + T_alg (Heese and Bortz, arXiv:2008.12005)."""
    return sim_time * simulation_rounds(sizes, workers) + algorithm_seconds


def of(records: Sequence[Record], ledger: Ledger) -> Accounting:
    """The accounting of a finished or running study.

    T_eff charges a cache hit like any other trial, and takes an asynchronous run as one batch.
    """
    driver_runs = ledger.driver_runs
    own = [record for record in records if record.source != "imported"] if driver_runs else []
    hits = [record.seconds or 0.0 for record in own if record.source == "cache"]
    mean = statistics.fmean([record.seconds or 0.0 for record in own] or [0.0])
    starts = [driver_run.started for driver_run in driver_runs]

    def driver_run_at(time: float | None) -> int:
        return max(0, bisect.bisect_right(starts, time or 0.0) - 1)

    trials = Counter(driver_run_at(record.started) for record in own)
    spans: list[list[tuple[float, float]]] = [[] for _ in driver_runs]
    queued, with_jobs = 0.0, set()
    for attempt in ledger.attempts if driver_runs else ():
        number = driver_run_at(attempt.started)
        start, end = _span(attempt, driver_runs[number])
        waited = attempt.unstarted and not attempt.seconds
        queued += max(attempt.queued, (attempt.finished or end) - start if waited else 0.0)
        spans[number].append((start, start if waited else end))
        with_jobs |= {number} if attempt.handle else set()

    effective = simulated = filled = window = 0.0
    for number, (driver_run, runs) in enumerate(zip(driver_runs, spans, strict=True)):
        workers = max(1, driver_run.workers)
        algorithm = driver_run.propose_seconds + driver_run.fit_seconds
        effective += effective_runtime(
            mean, driver_run.rounds or [trials[number]], workers, algorithm
        )
        # Attempts without an end may have been waiting for a worker. Jobs go on without a driver.
        most = math.inf if number in with_jobs else driver_run.worker_seconds
        simulated += min(sum(end - start for start, end in runs), most)
        if runs:
            first, last = min(runs)[0], max(runs)[0]
            filled += sum(min(end, last) - start for start, end in runs)
            window += workers * (last - first)
    ready = sum(driver_run.worker_seconds for driver_run in driver_runs)
    return Accounting(
        wall_seconds=sum(driver_run.finished - driver_run.started for driver_run in driver_runs),
        effective_seconds=effective,
        simulation_seconds=simulated,
        mean_simulation_seconds=mean,
        algorithm_seconds=sum(s.propose_seconds + s.fit_seconds for s in driver_runs),
        held_seconds=sum(driver_run.held_seconds for driver_run in driver_runs),
        queued_seconds=queued,
        idle_seconds=max(0.0, ready - simulated - queued),
        workers=max((driver_run.workers for driver_run in driver_runs), default=0),
        utilisation=min(1.0, simulated / ready) if ready else None,
        busy=min(1.0, filled / window) if window else None,
        cache_hits=len(hits),
        saved_seconds=sum(hits),
        virtual=any(driver_run.virtual for driver_run in driver_runs),
    )


def _span(attempt: Attempt, driver_run: DriverRun) -> tuple[float, float]:
    """When the simulator worked. An attempt without an end lasts until that of its driver run."""
    if attempt.seconds is None:
        return attempt.started, max(attempt.started, driver_run.finished)
    return attempt.started, attempt.started + attempt.seconds
