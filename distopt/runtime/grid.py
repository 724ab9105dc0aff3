"""The axes of a sweep: checked, with their defaults filled in, and the runs that they call for."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from distopt import methods as known_methods
from distopt.analysis import accounting
from distopt.costs import Cost, cost_of
from distopt.errors import InputError, finite_number, near_miss, whole_number
from distopt.execution.options import MAX_BATCH, MAX_WORKERS, checked
from distopt.methods.base import Method
from distopt.problems import Benchmark
from distopt.result import Result
from distopt.runtime.emulator import EmulatedCost
from distopt.runtime.runs import SimulatedRun
from distopt.runtime.workload import Source

MAX_TIMED_RUNS = 100_000
_MOST_SEEDS = 10_000
_MOST_LEVELS = 100
# Budgets for a built-in problem, as multiples of its own. Runs end early at the highest level.
_BUDGET_FACTOR, _GENETIC_BUDGET_FACTOR = 4, 25
_PILOT_BUDGET = (20, 400)


@dataclass(frozen=True)
class Cell:
    """One way to run a study: N_seq (`batch`, or None for asynchronous), N_sim and T_sim."""

    method: str
    batch: int | None
    workers: int
    sim_time: str

    @property
    def plan(self) -> str:
        if self.batch is None:
            return f"{self.method} asynchronously"
        return f"{self.method} in batches of {self.batch}"


@dataclass(frozen=True)
class Grid:
    """Methods and costs are keyed by the names that they have in the tables."""

    methods: Mapping[str, Method[Any]]
    batches: Mapping[str, Sequence[int | None]]
    budgets: Mapping[str, int]
    workers: Sequence[int]
    costs: Mapping[str, Cost]
    seeds: Sequence[int]
    levels: Sequence[float]
    time_limit: float = math.inf

    @classmethod
    def of(cls, source: Source, given: Mapping[str, Any]) -> Self:
        """From the arguments of `sweep`, None standing for the default."""
        axes = _defaults(source) | {name: axis for name, axis in given.items() if axis is not None}
        for name in sorted({"sim_times", "budget"} - axes.keys() - _optional(source)):
            option = name.replace("_times", "-time")
            raise InputError(f"This sweep has no default for `{name}` (--{option}). Give one.")
        methods = _named([known_methods.resolve(m) for m in _items(axes["methods"], "methods")])
        workers = sorted(
            {_count(n, "workers", MAX_WORKERS) for n in _items(axes["workers"], "workers")}
        )
        costs = [cost_of(spec) for spec in _items(axes["sim_times"], "sim_times")]
        grid = cls(
            methods,
            {name: _batches(axes.get("batches"), m, workers) for name, m in methods.items()},
            _budgets(axes.get("budget"), methods, source),
            workers,
            _numbered([(str(cost), cost) for cost in dict.fromkeys(costs)]),
            _seeds(axes["seeds"]),
            _levels(axes["levels"]),
            checked("time_limit", axes["time_limit"]) if "time_limit" in axes else math.inf,
        )
        plans = sum(map(len, grid.batches.values()))
        if (size := plans * len(workers) * len(grid.costs) * len(grid.seeds)) > MAX_TIMED_RUNS:
            raise InputError(
                f"The sweep has {size:,} combinations; the limit is {MAX_TIMED_RUNS:,}. "
                "Give fewer seeds, batches, workers or costs."
            )
        return grid

    def cells(self) -> Iterator[Cell]:
        for method, batches in self.batches.items():
            for batch, cost, workers in itertools.product(batches, self.costs, self.workers):
                yield Cell(method, batch, workers, cost)

    def origin(self, cell: Cell) -> Cell:
        """The cell that is really run for `cell`. Cells with one method and batch share a run."""
        return Cell(cell.method, cell.batch, cell.batch, "") if cell.batch else cell

    def run(self, origin: Cell, seed: int, goal: float | None) -> SimulatedRun:
        method, budget = self.methods[origin.method], self.budgets[origin.method]
        cost = self.costs.get(origin.sim_time)
        limit = math.inf if origin.batch else self.time_limit
        return SimulatedRun(method, seed, budget, origin.batch, origin.workers, cost, goal, limit)


def worker_counts(most: int) -> list[int]:
    """A few numbers of workers that lead up to `most`."""
    return sorted({1, max(1, most // 16), max(1, most // 4), most})


def _defaults(source: Source) -> dict[str, Any]:
    axes = {"methods": ["bayes", "nsga2"], "workers": worker_counts(16), "seeds": 5}
    axes["levels"] = [0.8, 0.9, 0.95]
    if isinstance(source, Benchmark):
        axes["sim_times"] = ["10ms", "1s", "10m"]
    elif isinstance(source, Result):
        ledger, trials = source.ledger, len(source.records)
        workers = max(1, accounting.of(source.records, ledger).workers) if ledger else 1
        known = ledger and ledger.method in known_methods.CLASSES
        ahead = max(trials, (ledger.budget if ledger else 0) - trials)
        budget = min(max(ahead, _PILOT_BUDGET[0]), _PILOT_BUDGET[1])
        axes |= {
            "methods": ledger.method if ledger and known else "bayes",
            "batches": [None, ledger and ledger.batch],
            "workers": {workers, *(max(workers, min(workers * more, budget)) for more in (4, 16))},
            "budget": budget,
            "seeds": 9,
            "levels": [0.5, 0.8, 0.9],
        }
        if any(record.seconds is not None for record in source.records):
            axes["sim_times"] = EmulatedCost.of(source)
    return axes


def _optional(source: Source) -> set[str]:
    return {"budget"} if isinstance(source, Benchmark) else set()


def _items(axis: object, name: str) -> list[Any]:
    many = isinstance(axis, Iterable) and not isinstance(axis, str)
    items = list(itertools.islice(axis, MAX_TIMED_RUNS + 1)) if many else [axis]  # type: ignore[call-overload]
    if not 0 < len(items) <= MAX_TIMED_RUNS:
        raise InputError(f"`{name}` must have 1 to {MAX_TIMED_RUNS:,} values.")
    return items


def _count(value: object, name: str, most: int) -> int:
    if (count := whole_number(value, f"`{name}`", 1)) > most:
        raise InputError(f"`{name}` must be at most {most:,}, not {count:,}.")
    return count


def _named(methods: list[Method[Any]]) -> dict[str, Method[Any]]:
    """Variants of one method are told apart by the options in which they differ."""
    named = []
    for method in (m for place, m in enumerate(methods) if m not in methods[:place]):
        alike = [other.options() for other in methods if other.name == method.name]
        own = [f"{k}={v}" for k, v in method.options().items() if any(o.get(k) != v for o in alike)]
        named.append((f"{method.name}({', '.join(own)})" if own else method.name, method))
    return _numbered(named)


def _numbered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for place, (name, value) in enumerate(pairs, 1):
        named[f"{name} #{place}" if name in named else name] = value
    return named


def _batches(axis: object, method: Method[Any], workers: Sequence[int]) -> list[int | None]:
    if axis is None:
        population = getattr(method, "population", None)
        axis = [None, *([population] if population else workers)]
    sizes = [
        None if size is None or size == "async" else _count(size, "batches", MAX_BATCH)
        for size in _items(axis, "batches")
    ]
    return list(dict.fromkeys(sizes))


def _budgets(budget: object, methods: Mapping[str, Method[Any]], source: Source) -> dict[str, int]:
    names = {*methods, *(method.name for method in methods.values())}
    for name in budget.keys() - names if isinstance(budget, Mapping) else ():
        raise InputError(f"`budget` names {name!r}, which is not swept. {near_miss(name, names)}")
    budgets = {}
    for name, method in methods.items():
        own = budget.get(name, budget.get(method.name)) if isinstance(budget, Mapping) else budget
        if own is None and isinstance(source, Benchmark):
            genetic = hasattr(method, "population")
            own = source.budget * (_GENETIC_BUDGET_FACTOR if genetic else _BUDGET_FACTOR)
        budgets[name] = whole_number(own, f"The `budget` of {name}", 1)
    return budgets


def _seeds(axis: object) -> list[int]:
    if not isinstance(axis, Iterable):
        return list(range(_count(axis, "seeds", _MOST_SEEDS)))
    return sorted({whole_number(seed, "A seed", 0) for seed in _items(axis, "seeds")})


def _levels(axis: object) -> list[float]:
    levels = sorted({finite_number(level, "A level") for level in _items(axis, "levels")})
    if levels[0] <= 0 or levels[-1] > 1 or len(levels) > _MOST_LEVELS:
        raise InputError(
            f"`levels` are up to {_MOST_LEVELS} shares above 0 and at most 1, such as 0.95, "
            f"not {str(levels)[:200]}."
        )
    return levels
