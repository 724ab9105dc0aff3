"""The answer of a sweep, as tables and as one sentence."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.errors import InputError, near_miss
from distopt.runtime import advice
from distopt.runtime.breakeven import Effort, break_even
from distopt.runtime.courses import Course, Yardstick, quartiles
from distopt.runtime.grid import Cell, Grid
from distopt.runtime.subject import Subject
from distopt.runtime.traces import write_table

_WHOLE = ("batch", "rival_batch", "workers", "seed", "seeds", "misses", "trials", "rounds")
_TYPES = dict.fromkeys(_WHOLE, pa.int64())
_TYPES |= dict.fromkeys(("method", "rival", "sim_time", "verdict", "words"), pa.string())
_TYPES |= dict.fromkeys(("reached", "bound"), pa.bool_())


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The tables are pyarrow's. A `batch` of null means asynchronous.

    A run that misses a level counts as taking forever, and a figure that such runs decide is null.
    """

    name: str
    subject: Subject
    grid: Grid
    yardstick: Yardstick
    courses: Mapping[Cell, Sequence[Course]]
    directory: Path

    @cached_property
    def runs(self) -> pa.Table:
        """One row for each run and level."""
        rows = []
        for course, level in itertools.product(self._all_courses(), self.grid.levels):
            reached = course.trials_to[level] is not None
            effort = course.effort(level) if reached and course.cell.batch else None
            rows.append(
                vars(course.cell)
                | {"seed": course.seed, "level": level, "reached": reached}
                | {"seconds": course.seconds(level), "evaluations": course.evaluations(level)}
                | {"rounds": effort and effort.rounds}
                | {"algorithm_seconds": effort and effort.algorithm_seconds}
                | {"trials": len(course.trace), "run_seconds": course.ends.max(initial=0.0)}
                | {"hypervolume": course.hypervolume, "mean_sim_seconds": course.mean_sim_seconds}
            )
        return _table(rows)

    @cached_property
    def summary(self) -> pa.Table:
        """The median time and evaluations to each level, with their quartiles and the misses."""
        pairs = itertools.product(self.courses, self.grid.levels)
        return _table([self.figures(cell, level) for cell, level in pairs])

    @cached_property
    def best(self) -> pa.Table:
        """The map: the quickest method and schedule for each number of workers and each cost."""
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
            cells = [c for c in self.courses if (c.method, c.sim_time) == (method, sim_time)]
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
                ours, theirs = ([run.effort(level) for run in self.courses[c]] for c in (a, b))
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
        for cell in self.courses if self.subject.is_estimate else ():
            budget = self.grid.budgets[cell.method]
            counts = sorted({-(-budget // 4), -(-budget // 2), budget})
            rows += [self.prospect(cell, count) for count in counts]
        return _table(rows)

    @property
    def reference(self) -> dict[str, float]:
        """The one reference point of all runs, in the user's units."""
        point = self.yardstick.reference * self.subject.problem.signs
        return dict(zip(self.subject.problem.objectives, point.tolist(), strict=True))

    @property
    def recommendation(self) -> str:
        """For the most workers and the last cost."""
        return self.recommend()

    @property
    def notes(self) -> list[str]:
        """What the figures rest on."""
        return advice.notes(self)

    def recommend(self, workers: int | None = None, sim_time: str | None = None) -> str:
        """For one of the swept numbers of workers, and one cost as the tables name it."""
        workers, sim_time = workers or self.grid.workers[-1], sim_time or [*self.grid.costs][-1]
        for value, axis in ((workers, self.grid.workers), (sim_time, self.grid.costs)):
            if value not in axis:
                raise InputError(f"{value!r} was not swept. {near_miss(value, map(str, axis))}")
        return advice.recommendation(self, workers, sim_time)

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML page, by default beside the table."""
        from distopt.runtime.page import page_of

        return page_of(self).write(path or self.directory / "runtime.html")

    def write_table(self) -> None:
        write_table(self.runs, self.table_path)

    @property
    def table_path(self) -> Path:
        return self.directory / "runtime.parquet"

    def __repr__(self) -> str:
        return f"<Comparison: {self.recommendation}>"

    # The rest is what the tables and the advice are made of.

    def seconds(self, cell: Cell, level: float) -> float:
        return quartiles([course.seconds(level) for course in self.courses[cell]])[1]

    def figures(self, cell: Cell, level: float) -> dict[str, Any]:
        courses = self.courses[cell]
        misses = sum(course.trials_to[level] is None for course in courses)
        return (
            asdict(cell)
            | {"level": level, "seeds": len(courses), "misses": misses}
            | _spread("seconds", [course.seconds(level) for course in courses])
            | _spread("evaluations", [course.evaluations(level) for course in courses])
        )

    def prospect(self, cell: Cell, count: int) -> dict[str, Any]:
        """What the first `count` trials to start come to, as in a run with that budget."""
        volumes, times = [], []
        for course in self.courses[cell]:
            rows = np.argsort(course.trace.ids)[:count]
            volumes.append(self.yardstick.hypervolume(course.trace.y[rows]))
            times.append(float(course.ends[rows].max(initial=0.0)))
        head = asdict(cell) | {"trials": count}
        return head | _spread("hypervolume", volumes) | _spread("seconds", times)

    def ranking(self, workers: int, sim_time: str) -> tuple[float, list[Cell]]:
        """The highest level that some plan reaches with most seeds, and the plans, best first."""
        plans = [(method, n) for method, sizes in self.grid.batches.items() for n in sizes]
        cells = [Cell(*plan, workers, sim_time) for plan in plans]
        for level in reversed(self.grid.levels):
            times = {cell: self.seconds(cell, level) for cell in cells}
            if min(times.values()) < math.inf:
                break
        return level, sorted(cells, key=times.__getitem__)

    def _fewest_rounds(self, workers: int, level: float) -> Iterator[Cell]:
        def merit(cell: Cell) -> tuple[bool, float]:
            effort = Effort.median([course.effort(level) for course in self.courses[cell]])
            return not effort.reached, effort.rounds

        for method, sizes in self.grid.batches.items():
            cell = Cell(method, None, workers, next(iter(self.grid.costs)))
            if cells := [replace(cell, batch=size) for size in sizes if size]:
                yield min(cells, key=merit)

    def _all_courses(self) -> Iterator[Course]:
        return itertools.chain.from_iterable(self.courses.values())


def _spread(name: str, values: Sequence[float]) -> dict[str, float]:
    low, median, high = quartiles(values)
    return {name: median, f"{name}_low": low, f"{name}_high": high}


def _table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return pa.table(
        {
            name: pa.array([None if v == math.inf else v for v in values], _TYPES.get(name, "f8"))
            for name, values in columns.items()
        }
    )
