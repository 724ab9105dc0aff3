"""One run of a sweep: the usual driver, on the virtual clock and in memory."""

import functools
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import distopt
from distopt.core.digest import digest
from distopt.core.history import History
from distopt.costs import Constant, Cost, Formula
from distopt.execution.in_memory import run_in_memory
from distopt.methods.base import Method
from distopt.optimizer import Optimizer
from distopt.runtime.curves import RunningHypervolume
from distopt.runtime.store import Key
from distopt.runtime.traces import Trace
from distopt.runtime.workload import Workload
from distopt.simulators.python.fingerprint import fingerprint_of

_warmed: set[type] = set()


@dataclass(frozen=True)
class SimulatedRun:
    """A run ends after `budget` trials, at its `time_limit`, or at the hypervolume `goal`.

    A run with a `batch` is made without a `cost`, and timed afterwards by `Trace.replay`.
    """

    method: Method[Any]
    seed: int
    budget: int
    batch: int | None
    workers: int
    cost: Cost | None = None
    goal: float | None = None
    time_limit: float = math.inf

    def trace(self, workload: Workload, cpu_clock: Callable[[], float] = time.thread_time) -> Trace:
        problem, simulator = workload.problem, workload.simulator(self.seed)
        _warm_up(workload, self.method)
        initial = workload.initial_designs(self.seed)
        optimizer = Optimizer(problem, self.method, self.seed, initial=initial, budget=self.budget)
        result = run_in_memory(
            optimizer,
            simulator,
            workers=self.workers,
            batch=self.batch,
            costs=(self.cost or Constant(0)).bind(self.seed, problem),
            stop=[] if self.goal is None else [_StopAtHypervolume(self.goal)],
            earlier=workload.earlier,
            time_limit=self.time_limit,
            cpu_clock=cpu_clock,
        )
        return Trace.of(result)


class Keys:
    """Names each run by a digest of all its inputs, so that a stored trace is never stale."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        earlier = [(r.trial.x, r.outcome.verdict, r.outcome.outputs) for r in workload.earlier]
        problem = workload.problem.describe()
        self._shared = _json_digest([_source_digest(), problem, workload.fingerprint, earlier])
        self._parts: dict[int, str] = {}

    def __call__(self, run: SimulatedRun) -> Key:
        initial = self._workload.initial_designs(run.seed)
        numbers = run.seed, run.budget, run.batch, run.workers, run.goal, run.time_limit
        parts = self._part(run.method), self._part(run.cost)
        return _json_digest([self._shared, initial, numbers, parts]), run.seed

    def _part(self, part: Method[Any] | Cost | None) -> str:
        if id(part) not in self._parts:
            known: object = repr(part)
            if isinstance(part, Method):
                known = part.name, part.options(), fingerprint_of(part)
            elif isinstance(part, Formula):
                known = str(part), fingerprint_of(part.function)
            self._parts[id(part)] = _json_digest(known)
        return self._parts[id(part)]


class _StopAtHypervolume:
    """Like `HypervolumeReached`, but looks only at new results, since sweeps make long runs."""

    def __init__(self, goal: float) -> None:
        self._goal = goal
        self._running: RunningHypervolume | None = None
        self._seen = 0

    def __call__(self, history: History) -> bool:
        self._running = self._running or RunningHypervolume(history.given_reference)
        new, self._seen = history[self._seen :], len(history)
        return any(self._running.add(y) >= self._goal for y in new.feasible_y)


def _warm_up(workload: Workload, method: Method[Any]) -> None:
    """Run the method on random results, so that no timed run pays for importing libraries."""
    if type(method) in _warmed:
        return
    _warmed.add(type(method))
    optimizer, rng = Optimizer(workload.problem, method, initial=8), np.random.default_rng(0)
    population = getattr(method, "population", 0)
    for count in (population or 8, population or 1, 1):
        for trial in optimizer.ask(count):
            outputs = {name: rng.random() for name in workload.problem.measured}
            optimizer.tell(trial, outputs if trial.id % 3 else None)


@functools.cache
def _source_digest() -> str:
    """Another version of distopt may choose other designs."""
    files = sorted(Path(distopt.__file__).parent.rglob("*.py"))
    return digest(b"".join(file.read_bytes() for file in files))


def _json_digest(value: object) -> str:
    return digest(json.dumps(value, default=str))
