"""The tables that summarise the runs of a sweep."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import harmonic_mean, median
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.runtime.breakeven import Effort, break_even
from distopt.runtime.curves import quartiles
from distopt.runtime.grid import Cell, Grid
from distopt.runtime.scoring import Normaliser, SeedRun
from distopt.runtime.workload import Workload

AS_QUICK = 1.1  # Times within this ratio count as alike.
# Times the lesser and the greater estimate. Of 52 pilots, a tenth gained less and a tenth more.
_GAIN_RANGE = (0.55, 1.6)
_WHOLE = ("batch", "rival_batch", "workers", "seed", "seeds", "misses", "trials", "rounds")
_TYPES = dict.fromkeys(_WHOLE, pa.int64())
_TYPES |= dict.fromkeys(("method", "rival", "sim_time", "verdict", "words"), pa.string())
_TYPES |= dict.fromkeys(("reached", "bound"), pa.bool_())


@dataclass(frozen=True, repr=False, eq=False)
class Summaries:
    """The tables are pyarrow's. A `batch` of null means asynchronous.

    A run that misses a level counts as taking forever, and a figure that such runs decide is null.
    """

    name: str
    workload: Workload
    grid: Grid
    normaliser: Normaliser
    seed_runs: Mapping[Cell, Sequence[SeedRun]]
    directory: Path

    @cached_property
    def runs(self) -> pa.Table:
        """One row for each run and level."""
        rows = []
        for run, level in itertools.product(self._all_seed_runs(), self.grid.levels):
            reached = run.trials_to[level] is not None
            effort = run.effort(level) if reached and run.cell.batch else None
            rows.append(
                vars(run.cell)
                | {"seed": run.seed, "level": level, "reached": reached}
                | {"seconds": run.seconds(level), "evaluations": run.evaluations(level)}
                | {"rounds": effort and effort.rounds}
                | {"algorithm_seconds": effort and effort.algorithm_seconds}
                | {"trials": len(run.trace), "run_seconds": run.ends.max(initial=0.0)}
                | {"hypervolume": run.hypervolume, "mean_sim_seconds": run.mean_sim_seconds}
            )
        return _table(rows)

    @cached_property
    def summary(self) -> pa.Table:
        """The median time and evaluations to each level, with their quartiles and the misses."""
        pairs = itertools.product(self.seed_runs, self.grid.levels)
        return _table([self.figures(cell, level) for cell, level in pairs])

    @cached_property
    def best(self) -> pa.Table:
        """The quickest method and schedule for each number of workers and each cost."""
        rows = []
        for sim_time, workers in itertools.product(self.grid.costs, self.grid.workers):
            level, (winner, *_) = self.ranking(workers, sim_time)
            row = self.figures(winner, level)
            rows.append(
                row | {"method": None, "batch": None} if row["seconds"] == math.inf else row
            )
        return _table(rows)

    @cached_property
    def speed_up(self) -> pa.Table:
        """Each method, asynchronous and with its best batch, against its best on fewest workers."""
        rows = []
        for method, sim_time in itertools.product(self.grid.methods, self.grid.costs):
            cells = [c for c in self.seed_runs if (c.method, c.sim_time) == (method, sim_time)]
            for level in self.grid.levels:
                times = {cell: self.seconds(cell, level) for cell in cells}
                base = min(times[cell] for cell in cells if cell.workers == self.grid.workers[0])
                quickest: dict[tuple[bool, int], Cell] = {}
                for cell in sorted(cells, key=times.__getitem__):
                    quickest.setdefault((bool(cell.batch), cell.workers), cell)
                for _, cell in sorted(quickest.items()):
                    ratio = base / times[cell] if 0 < times[cell] < math.inf else None
                    figures = {"level": level, "seconds": times[cell], "speed_up": ratio}
                    rows.append(asdict(cell) | figures)
        return _table(rows)

    @cached_property
    def break_even(self) -> pa.Table:
        """For which constant T_sim each method is quicker than each one listed after it.

        Each has the batch that needs the fewest rounds. `low` and `high` are the quartiles, over
        seeds, of the time above which it stays ahead.
        """
        rows = []
        for workers, level in itertools.product(self.grid.workers, self.grid.levels):
            for a, b in itertools.combinations(self._fewest_rounds(workers, level), 2):
                ours, theirs = ([run.effort(level) for run in self.seed_runs[c]] for c in (a, b))
                answer = break_even(Effort.median(ours), Effort.median(theirs))
                low, _, high = quartiles([each.threshold for each in map(break_even, ours, theirs)])
                rows.append(
                    {"method": a.method, "batch": a.batch, "rival": b.method}
                    | {"rival_batch": b.batch, "workers": workers, "level": level}
                    | asdict(answer)
                    | {"low": low, "high": high, "words": str(answer)}
                )
        return _table(rows)

    @cached_property
    def outlook(self) -> pa.Table:
        """For a pilot: the hypervolume, and the time taken, after some numbers of more trials."""
        rows = []
        for cell in self.seed_runs if self.workload.is_estimate else ():
            budget = self.grid.budgets[cell.method]
            counts = sorted({-(-budget // 4), -(-budget // 2), budget})
            rows += [self.prospect(cell, count) for count in counts]
        return _table(rows)

    @property
    def reference(self) -> dict[str, float]:
        """The one reference point of all runs, in the user's units."""
        point = self.normaliser.reference * self.workload.problem.signs
        return dict(zip(self.workload.problem.objectives, point.tolist(), strict=True))

    @property
    def table_path(self) -> Path:
        return self.directory / "runtime.parquet"

    def seconds(self, cell: Cell, level: float) -> float:
        return quartiles([run.seconds(level) for run in self.seed_runs[cell]])[1]

    def figures(self, cell: Cell, level: float) -> dict[str, Any]:
        seed_runs = self.seed_runs[cell]
        misses = sum(run.trials_to[level] is None for run in seed_runs)
        return (
            asdict(cell)
            | {"level": level, "seeds": len(seed_runs), "misses": misses}
            | _spread("seconds", [run.seconds(level) for run in seed_runs])
            | _spread("evaluations", [run.evaluations(level) for run in seed_runs])
        )

    def prospect(self, cell: Cell, count: int) -> dict[str, Any]:
        """The hypervolume and time of the first `count` trials, as if that were the budget."""
        gain, _, times = self._emulated(cell, count)
        most, calibrated = self._best_gain
        share, floor = gain / most if most else 1.0, self.normaliser.floor
        volumes = {f"hypervolume{end}": floor + share * each for end, each in calibrated.items()}
        return asdict(cell) | {"trials": count} | volumes | _spread("seconds", times)

    def _emulated(self, cell: Cell, count: int) -> tuple[float, float, list[float]]:
        """Within a budget of `count`: the median gain, the median spent, and each seed's time."""
        volumes, spent, times = [], [], []
        for run in self.seed_runs[cell]:
            rows = np.argsort(run.trace.ids)
            rows = rows[np.cumsum(run.trace.share[rows]) <= count + 1e-9]
            volumes.append(self.normaliser.hypervolume(run.trace.y[rows]))
            spent.append(float(run.trace.share[rows].sum()))
            times.append(float(run.ends[rows].max(initial=0.0)))
        return max(median(volumes) - self.normaliser.floor, 0.0), median(spent), times

    @cached_property
    def _best_gain(self) -> tuple[float, dict[str, float]]:
        """The best plan's gain on the emulators, and the real one to expect with its 80% range.

        A search exploits an emulator's errors, and can gain far more there than is possible. The
        pilot's own outlook cannot see far. Their harmonic mean is at most twice the lesser.
        """
        plans = (self._emulated(cell, self.grid.budgets[cell.method]) for cell in self.seed_runs)
        (emulated, more, _), workload = max(plans), self.workload
        done = sum(not workload.problem.space.source(r.trial.x) for r in workload.earlier)
        # The gap to the true front shrinks about as one over the number of trials.
        both = emulated, workload.doubling * 2 * more / (done + more)
        low, high = _GAIN_RANGE[0] * min(both), _GAIN_RANGE[1] * max(both)
        return emulated, {"": float(harmonic_mean(both)), "_low": low, "_high": high}

    def ranking(self, workers: int, sim_time: str) -> tuple[float, list[Cell]]:
        """The highest level that some plan reaches with most seeds, and the plans, best first."""
        plans = [(method, n) for method, sizes in self.grid.batches.items() for n in sizes]
        cells = [Cell(*plan, workers, sim_time) for plan in plans]
        for level in reversed(self.grid.levels):
            times = {cell: self.seconds(cell, level) for cell in cells}
            if min(times.values()) < math.inf:
                break
        return level, sorted(cells, key=times.__getitem__)

    def enough_workers(self, sim_time: str) -> int:
        """The fewest that come within a tenth of the best time to the highest level reached."""
        for level in reversed(self.grid.levels):
            times = {c: self.seconds(c, level) for c in self.seed_runs if c.sim_time == sim_time}
            if (best := min(times.values())) < math.inf:
                return min(c.workers for c in times if times[c] <= AS_QUICK * best)
        return self.grid.workers[-1]

    def _fewest_rounds(self, workers: int, level: float) -> Iterator[Cell]:
        def rank(cell: Cell) -> tuple[bool, float]:
            effort = Effort.median([run.effort(level) for run in self.seed_runs[cell]])
            return not effort.reached, effort.rounds

        for method, sizes in self.grid.batches.items():
            cell = Cell(method, None, workers, next(iter(self.grid.costs)))
            if cells := [replace(cell, batch=size) for size in sizes if size]:
                yield min(cells, key=rank)

    def _all_seed_runs(self) -> Iterator[SeedRun]:
        return itertools.chain.from_iterable(self.seed_runs.values())


def _spread(name: str, values: Sequence[float]) -> dict[str, float]:
    low, middle, high = quartiles(values)
    return {name: middle, f"{name}_low": low, f"{name}_high": high}


def _table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return pa.table(
        {
            name: pa.array([None if v == math.inf else v for v in values], _TYPES.get(name, "f8"))
            for name, values in columns.items()
        }
    )
