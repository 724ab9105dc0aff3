"""Scores each run of a sweep against one reference point and one best hypervolume."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from distopt.analysis.accounting import simulation_rounds
from distopt.core import pareto
from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.runtime.breakeven import Effort
from distopt.runtime.curves import LazyHypervolumes, evaluations_to
from distopt.runtime.grid import Cell, Grid
from distopt.runtime.traces import Trace
from distopt.runtime.workload import Workload

Traces = Mapping[tuple[Cell, int], Trace]  # By cell and seed. Cells may share a trace.


@dataclass(frozen=True)
class Normaliser:
    """Turns hypervolumes into levels: 0 at `floor`, and 1 at the seed's `best`."""

    reference: Floats  # (m,) minimised; NaN if it is to be inferred and nothing is feasible
    start: Floats  # (s, m) the front of the earlier results
    floor: float
    best: Mapping[int, float]
    best_is_known: bool

    @classmethod
    def of(cls, workload: Workload, traces: Traces, known: float | None) -> Self:
        earlier = History.of(workload.problem, workload.earlier)
        start = earlier.y[earlier.front]
        distinct = {id(trace): (seed, trace) for (_, seed), trace in traces.items()}.values()
        fronts = [(seed, _front(np.vstack([start, trace.y]))) for seed, trace in distinct]
        # A pilot keeps its reference point, so that estimates compare with its own hypervolume.
        reference = earlier.reference
        if not workload.is_estimate:
            y = _front(np.vstack([front for _, front in fronts]))
            rows = np.arange(len(y))
            none = np.empty((len(y), 0))
            reference = History(workload.problem, rows, none, y, none, rows < 0).reference
        best: dict[int, float] = {}
        for seed, front in fronts:
            best[seed] = max(best.get(seed, 0.0), pareto.hypervolume(front, reference))
        if workload.is_estimate:  # Each seed has its own emulator, and so its own best.
            return cls(reference, start, earlier.hypervolume, best, False)
        shared = dict.fromkeys(best, known or max(best.values()))
        return cls(reference, start, 0.0, shared, known is not None)

    def hypervolume(self, y: Floats) -> float:
        return pareto.hypervolume(np.vstack([self.start, y]), self.reference)

    def shares(self, trace: Trace, seed: int) -> Floats:
        """(n,) the level after each trial."""
        curve = pareto.hypervolume_curve(np.vstack([self.start, trace.y]), self.reference)
        way = max(self.best[seed] - self.floor, 0.0) or math.inf
        return np.asarray((curve[len(self.start) :] - self.floor).clip(0) / way)

    def trials_to(self, trace: Trace, seed: int, level: float) -> int | None:
        """The trials up to the end of the round that reaches the level; None for a miss."""
        if self.best[seed] <= self.floor * (1 + 1e-9):
            return None
        goal = (self.floor + level * (self.best[seed] - self.floor)) * (1 - 1e-12)
        curve = LazyHypervolumes(np.vstack([self.start, trace.y]), self.reference)
        count = evaluations_to(curve, goal) - len(self.start)
        if count == math.inf:
            return None
        if count <= 0:  # The earlier results reach the level by themselves.
            return 0
        return int(np.searchsorted(trace.round, trace.round[int(count) - 1], side="right"))


@dataclass(frozen=True)
class SeedRun:
    """One seed's run of one cell of the grid, timed with that cell's cost and workers."""

    cell: Cell
    seed: int
    trace: Trace
    ends: Floats  # (n,) when each trial ended
    mean_sim_seconds: float
    hypervolume: float
    trials_to: Mapping[float, int | None]  # By level

    def seconds(self, level: float) -> float:
        """When the level was reached; infinite for a miss."""
        count = self.trials_to[level]
        return math.inf if count is None else float(self.ends[:count].max(initial=0.0))

    def evaluations(self, level: float) -> float:
        """A run at a cheaper level counts as its share of one."""
        count = self.trials_to[level]
        return math.inf if count is None else float(self.trace.share[:count].sum())

    def effort(self, level: float) -> Effort:
        """The rounds and the algorithm's time that a synchronous run needs for the level."""
        count = self.trials_to[level]
        rounds = simulation_rounds(np.bincount(self.trace.round[:count]), self.cell.workers)
        return Effort(rounds, float(self.trace.clock[:count].max(initial=0.0)), count is not None)


def seed_runs_of(
    workload: Workload, grid: Grid, traces: Traces, normaliser: Normaliser
) -> dict[Cell, list[SeedRun]]:
    """Every cell's runs, in the order of the seeds."""
    sharing: dict[int, list[tuple[Cell, int]]] = {}
    for key, trace in traces.items():
        sharing.setdefault(id(trace), []).append(key)
    found = {}
    for keys in sharing.values():
        trace, (first, seed) = traces[keys[0]], keys[0]
        passed = {level: normaliser.trials_to(trace, seed, level) for level in grid.levels}
        hypervolume = normaliser.hypervolume(trace.y)
        durations = {cell.sim_time: trace.seconds for cell, _ in keys}
        if first.batch:
            trials = trace.trials(workload.problem.space)
            bound = {name: grid.costs[name].bind(seed, workload.problem) for name in durations}
            durations = {name: trace.durations(trials, costs) for name, costs in bound.items()}
        for cell, _ in keys:
            seconds = durations[cell.sim_time]
            ends = trace.replay(seconds, cell.workers) if cell.batch else trace.clock
            mean = float(seconds.sum()) / max(1, len(seconds))
            run = SeedRun(cell, seed, trace, ends, mean, hypervolume, passed)
            found[cell, seed] = _cut_off(run, grid.time_limit, normaliser)
    return {cell: [found[cell, seed] for seed in grid.seeds] for cell in grid.cells()}


def _cut_off(run: SeedRun, time_limit: float, normaliser: Normaliser) -> SeedRun:
    """The rounds that end in time. Batches are made without a limit, which changes no design."""
    if not len(late := run.trace.round[run.ends > time_limit]):
        return run
    count = int(np.searchsorted(run.trace.round, late[0]))
    trace = run.trace.first(count)
    passed = {level: None if n is None or n > count else n for level, n in run.trials_to.items()}
    hypervolume = normaliser.hypervolume(trace.y)
    return replace(
        run, trace=trace, ends=run.ends[:count], hypervolume=hypervolume, trials_to=passed
    )


def _front(y: Floats) -> Floats:
    return y[pareto.nondominated(y)]
