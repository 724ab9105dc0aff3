"""`sweep`: makes the runs that are not stored yet, and compares them all."""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from distopt.core.atomic import replacing
from distopt.core.problem import Problem
from distopt.core.text import counted
from distopt.costs import Formula
from distopt.errors import InputError, finite_number, whole_number
from distopt.execution.executors.needs import Needs
from distopt.execution.progress import Progress
from distopt.methods.base import Method
from distopt.optimizer import Optimizer
from distopt.problems import Benchmark
from distopt.result import Result
from distopt.runtime import workload as workloads
from distopt.runtime.comparison import Comparison
from distopt.runtime.grid import Grid
from distopt.runtime.remembered import Remembered
from distopt.runtime.runs import Keys, SimulatedRun
from distopt.runtime.scoring import Normaliser, seed_runs_of
from distopt.runtime.store import Finished, Key, Run, TraceStore, in_processes
from distopt.runtime.traces import Trace
from distopt.runtime.workload import Workload


def sweep(
    target: str | os.PathLike[str] | Benchmark | Result | Problem,
    simulator: Any = None,
    *,
    methods: str | Method[Any] | Sequence[str | Method[Any]] | None = None,
    batches: int | str | Sequence[int | str | None] | None = None,
    workers: int | Sequence[int] | None = None,
    sim_times: Any = None,
    seeds: int | Sequence[int] | None = None,
    budget: int | Mapping[str, int] | None = None,
    time_limit: float | str | None = None,
    levels: float | Sequence[float] | None = None,
    best_hypervolume: float | None = None,
    initial: Any = None,
    directory: str | os.PathLike[str] | None = None,
    name: str | None = None,
    jobs: int | None = None,
    address: str | None = None,
    progress: bool = True,
    real: bool = False,
    timeout: float | str | None = None,
    cache: str | None = None,
    version: str | None = None,
    cpus: float = 1,
    gpus: float = 0,
    memory: int | str | None = None,
    resources: Mapping[str, float] | None = None,
) -> Comparison:
    """Time every combination of method, schedule, workers and cost on the virtual clock.

    Args:
        target: a built-in problem; a pilot study (its directory or Result), which is continued
            on an emulator; or a Problem, with its `simulator` and `real=True`.
        batches: sizes N_seq of synchronous rounds, and None or "async" for no rounds.
        workers: numbers N_sim of simulations at once.
        sim_times: costs T_sim, each as `sim_time` of `optimize`.
        seeds: how many, or which.
        budget: the most trials of a run, or a dict of that by method.
        time_limit: of each run, as in `optimize`. Under one, `bayes` minds what designs take.
        levels: the shares of the best hypervolume to time the runs to.
        best_hypervolume: if it is known. Runs then end at the highest level.
        directory: for the table and the traces, from which a later sweep goes on.
        jobs: runs at once on Ray; 0 makes them in this process. By default one for each core,
            but only one with a real solver.
        timeout, cache, version, cpus, gpus, memory, resources: for a real solver, as in `optimize`.
    """
    source, own_name = workloads.source_of(target)
    _check_solver(source, simulator, real, initial)
    axes = {"methods": methods, "batches": batches, "workers": workers, "sim_times": sim_times}
    axes |= {"seeds": seeds, "budget": budget, "time_limit": time_limit, "levels": levels}
    grid = Grid.of(source, axes)
    needs = Needs("all" if jobs is None else whole_number(jobs, "`jobs`", 0))
    if real:
        needs = Needs(1 if jobs is None else jobs, cpus, gpus, memory, resources or {})
    if address is not None and jobs == 0:
        raise InputError("`address` needs jobs on Ray, not jobs=0.")
    name = name or own_name
    place = Path(directory or f"runs/runtime-{name}").expanduser().absolute()
    if isinstance(source, Problem):
        options: dict[str, Any] = {"cache": cache, "version": version, "timeout": timeout}
        workload = workloads.real(source, simulator, place, initial=initial, cpus=cpus, **options)
    elif isinstance(source, Result):
        workload = workloads.pilot(source)
    else:
        workload = workloads.built_in(source, initial)
    best = _best_known(workload, best_hypervolume)
    for method in grid.methods.values():
        Optimizer(workload.problem, method, initial=workload.initial)
    for cost in grid.costs.values():
        cost.bind(0, workload.problem)

    key_of, goal = Keys(workload), best and best * grid.levels[-1]
    origins = {cell: grid.origin(cell) for cell in grid.cells()}
    pairs = [(origin, seed) for seed in grid.seeds for origin in dict.fromkeys(origins.values())]
    wanted = {pair: grid.run(*pair, goal) for pair in pairs}
    keys = {pair: key_of(run) for pair, run in wanted.items()}
    runs = {keys[pair]: run for pair, run in wanted.items()}
    with closing(Progress(bool(progress))) as display:
        made = _traces(workload, runs, place, needs, address, display)
    traces = {(c, seed): made[keys[origins[c], seed]] for seed in grid.seeds for c in origins}
    normaliser = Normaliser.of(workload, traces, best)
    seed_runs = seed_runs_of(workload, grid, traces, normaliser)
    comparison = Comparison(name, workload, grid, normaliser, seed_runs, place)
    with replacing(comparison.table_path) as draft:
        pq.write_table(comparison.runs, draft, compression="zstd")
    return comparison


def _check_solver(source: object, simulator: object, real: bool, initial: object) -> None:
    if not isinstance(source, Problem):
        if simulator is not None or real:
            raise InputError("`real` (--real) and a simulator go with your own problem only.")
        if isinstance(source, Result) and initial is not None:
            raise InputError("A pilot study goes on from its own results. Leave out `initial`.")
    elif simulator is None or not real:
        raise InputError(
            "A sweep would run your simulator hundreds of times. Give it a pilot study, whose "
            "models emulate the simulator, or give the simulator and `real=True`."
        )


def _best_known(workload: Workload, given: float | None) -> float | None:
    problem = workload.problem
    fixed = len(problem.reference) == len(problem.objectives)
    if given is None:
        return workload.benchmark.best_hypervolume if workload.benchmark and fixed else None
    if workload.is_estimate or not fixed or finite_number(given, "`best_hypervolume`") <= 0:
        raise InputError(
            f"`best_hypervolume` cannot be {given} here. It must be above 0, and needs a "
            "`reference` for every objective and a simulator that is not a pilot's emulator."
        )
    return float(given)


def _traces(
    workload: Workload,
    runs: Mapping[Key, SimulatedRun],
    directory: Path,
    needs: Needs,
    address: str | None,
    display: Progress,
) -> dict[Key, Trace]:
    store = TraceStore(directory / "traces")
    try:
        store.directory.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{directory} cannot hold a sweep: a file is in its way.") from None
    missing = store.missing({k: functools.partial(_arrays, r, workload) for k, r in runs.items()})
    stored = len(runs) - len(missing)
    display.inform(f"Sweep in {directory}: {counted(len(runs), 'run')}, {stored} stored.")
    solver = workload.model if isinstance(workload.model, Remembered) else None
    if solver and missing:
        most = sum(runs[key].budget for key in missing)
        display.notify(f"The real solver will run up to {most:,} times.")

    def count(key: Key) -> None:
        nonlocal stored
        stored += 1
        display.update(lambda: f"{stored}/{len(runs)} runs", last=stored == len(runs))

    parts = {id(part): part for run in runs.values() for part in (run.method, run.cost)}.values()
    code = [workload.code, *(part for part in parts if isinstance(part, Method | Formula))]
    on_ray = functools.partial(_on_ray, code=code, needs=needs, address=address)
    try:
        store.complete(missing, on_ray if needs.workers else in_processes, count)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f"Interrupted. {counted(stored, 'run')} stored; run the same command to go on."
        ) from None
    finally:
        if solver:
            solver.close()
    return {(name, seed): Trace(**store.load(name)[seed]) for name, seed in runs}


def _arrays(run: SimulatedRun, workload: Workload) -> dict[str, Any]:
    return vars(run.trace(workload))


def _on_ray(runs: Sequence[Run], code: object, needs: Needs, address: str | None) -> Finished:
    """`code` is the part of the runs that a user wrote, which other nodes may lack."""
    from distopt.actors.connection import connected
    from distopt.actors.tasks import spread

    with connected(address) as embedded:
        yield from spread(lambda place: runs[place](), len(runs), code, needs, embedded=embedded)
