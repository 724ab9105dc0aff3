"""What a sweep optimises: a built-in problem, an emulator for a pilot, or a real solver."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distopt import problems
from distopt.analysis.outlook import forecast
from distopt.core.fidelity import Spending
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.sources import TRUTH
from distopt.core.text import seconds_of
from distopt.core.trials import Record, Trial
from distopt.core.variables import Fidelity
from distopt.errors import InputError, near_miss
from distopt.execution.options import checked
from distopt.models.guided import Guided
from distopt.problems import Benchmark
from distopt.result import Result, load
from distopt.runtime.emulator import Emulator
from distopt.runtime.remembered import Remembered
from distopt.simulators.base import Simulator
from distopt.simulators.python.function import Function
from distopt.study.cache_file import cache_path
from distopt.study.schema import FILE_NAME

_FEWEST_FOR_PILOT = 5

Source = Benchmark | Result | Problem


@dataclass(frozen=True)
class Workload:
    """A problem and what evaluates it. Every run starts with the `earlier` results, at no cost."""

    problem: Problem
    model: Simulator | Guided
    fingerprint: Mapping[str, str]
    benchmark: Benchmark | None = None
    initial: int | Sequence[Mapping[str, Any]] | None = None
    earlier: Sequence[Record] = field(default=(), repr=False)
    doubling: float = 0.0  # For a pilot, the hypervolume that its outlook expects of as many again.

    def __post_init__(self) -> None:
        space = self.problem.space
        if space.fidelity and not space.fidelity.costs:
            raise InputError(
                f"A sweep simulates durations, so it cannot measure what the levels of "
                f"{space.fidelity_name!r} cost. Give that fidelity its `costs`."
            )

    @property
    def is_estimate(self) -> bool:
        return isinstance(self.model, Guided)

    @property
    def code(self) -> object:
        """The user's Python simulator, if there is one, to be shipped to other nodes."""
        model = self.model.solver if isinstance(self.model, Remembered) else self.model
        return model.target if isinstance(model, Function) else None

    def simulator(self, seed: int) -> Simulator:
        return Emulator(self.model, seed) if isinstance(self.model, Guided) else self.model

    def initial_designs(self, seed: int) -> int | Sequence[Mapping[str, Any]] | None:
        if self.benchmark and self.initial is None:
            return self.benchmark.initial_designs(seed)
        return self.initial


def source_of(target: object) -> tuple[Source, str]:
    """A sweep's first argument, resolved, and its name. A local study hides a built-in problem."""
    if isinstance(target, str) and target in problems.names() and not holds_study(target):
        target = problems.get(target)
    elif isinstance(target, str | os.PathLike):
        if not Path(target).expanduser().exists():
            hint = near_miss(target, problems.names())
            raise InputError(f"{str(target)!r} is neither a study nor a built-in problem. {hint}")
        target = load(target)
    if isinstance(target, Benchmark):
        return target, target.name
    if isinstance(target, Result):
        return target, target.directory.absolute().name if target.directory else "pilot"
    if isinstance(target, Problem):
        return target, "study"
    raise InputError(
        "A sweep takes a built-in problem's name, a pilot study (its directory or Result), or a "
        f"Problem with its simulator, not {target!r}."
    )


def holds_study(path: str | os.PathLike[str]) -> bool:
    return (Path(path).expanduser() / FILE_NAME).is_file()


def built_in(benchmark: Benchmark, initial: Any) -> Workload:
    simulator = Function(benchmark.simulate)
    start = _start(benchmark.problem, initial)
    return Workload(benchmark.problem, simulator, simulator.fingerprint(), benchmark, **start)


def pilot(result: Result) -> Workload:
    history = result.history
    worked = int(history.worked.sum())
    if worked < _FEWEST_FOR_PILOT or not history.feasible.any():
        raise InputError(
            f"The pilot has {worked} trials with outputs, {history.feasible.sum()} of them "
            f"feasible. An emulator needs {_FEWEST_FOR_PILOT} and 1: run the study further."
        )
    problem, space = result.problem, result.problem.space
    if space.fidelity and not space.fidelity.costs:
        measured = Spending(space, result.records).shares[::-1]
        if (np.diff(measured) > 0).all():
            fidelity = Fidelity(space.fidelity.levels, costs=measured.tolist())
            problem = problem.replace(
                variables={**problem.variables, space.fidelity_name: fidelity}
            )
    models = Emulator.fit(History.of(problem, result.records, every_source=True))
    ahead = forecast(history, history.ids, models.alone[TRUTH])
    return Workload(problem, models, {}, earlier=result.records, doubling=ahead.gain * ahead.volume)


def real(
    problem: Problem,
    simulator: Any,
    directory: Path,
    *,
    initial: Any,
    cache: str | None,
    version: str | None,
    timeout: float | str | None,
    cpus: float,
) -> Workload:
    solver = simulator if isinstance(simulator, Simulator) else Function(simulator)
    limit = solver.timeout if timeout is None else seconds_of(timeout, "`timeout`")
    solver = solver.prepare(problem, directory)
    problem = solver.restrict(problem)
    start = _start(problem, initial)
    if isinstance(designs := start["initial"], list | tuple):
        start["initial"] = [solver.as_read(problem.space.canonical(x)) for x in designs]
    fingerprint = solver.fingerprint() | ({} if version is None else {"version": str(version)})
    where = directory / "solved.sqlite" if cache is None else cache_path(checked("cache", cache))
    model = Remembered(solver, problem, fingerprint, where, limit, cpus)
    return Workload(problem, model, model.fingerprint(), **start)


def _start(problem: Problem, initial: Any) -> dict[str, Any]:
    if initial is None or isinstance(initial, int | list | tuple):
        return {"initial": initial}
    from distopt.tables import read_results

    found = read_results(initial.trials if isinstance(initial, Result) else initial, problem)
    earlier = [Record(Trial(i, x), outcome) for i, (x, outcome) in enumerate(found.results)]
    return {"earlier": earlier, "initial": found.planned or None}
