"""`optimize`, which opens a study and puts the driver to work, and its dry run, `plan`."""

import inspect
import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

from distopt.core.fidelity import Spending
from distopt.core.problem import Problem
from distopt.execution import jobs
from distopt.execution.backends import Backend, inline_backend, queue_backend, virtual_backend
from distopt.execution.executors.needs import Needs
from distopt.execution.loop import INTERRUPTED, STOPPED, TIME_LIMIT, Driver
from distopt.execution.opening import AnySimulator, Opening
from distopt.execution.options import DECLARATIONS, Options
from distopt.execution.plan import Plan
from distopt.execution.progress import Progress
from distopt.result import Result
from distopt.study import storage
from distopt.study.cache import SharedCache
from distopt.study.cache_file import cache_path
from distopt.study.study import Study

P = ParamSpec("P")
T = TypeVar("T")


def _keywords_of(
    options: Callable[P, Options],
) -> Callable[[Callable[..., T]], Callable[Concatenate[Problem, AnySimulator, P], T]]:
    """Show the declared options to `help` and to type checkers, as the function's own keywords."""

    def decorate(function: Any) -> Any:
        own = inspect.signature(function)
        keywords = inspect.signature(options).parameters.values()
        problem, simulator, _ = own.parameters.values()
        function.__signature__ = own.replace(parameters=[problem, simulator, *keywords])
        lines = (f"    {name}: {declared.help}" for name, declared in DECLARATIONS.items())
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *lines])
        return function

    return decorate


@_keywords_of(Options)
def optimize(problem: Problem, simulator: AnySimulator, **keywords: Any) -> Result:
    """Search for the Pareto front of `simulator`, or carry on the study in `directory`.

    The simulator takes a dict of variables and returns a dict of outputs. For a design without a
    result it returns None or raises `Infeasible`. A class is set up once on each worker.
    """
    began, options = time.monotonic(), Options(**keywords)
    with closing(Progress(bool(options.progress))) as display:
        opening = Opening(problem, simulator, options, display)
        with Study.open(opening.directory, display.notify) as study:
            opening.take_up(study)
            opening.commit(study)
            jobs.clear(study, display.notify)
            done = Spending(opening.optimizer.problem.space, study.own_records).runs
            where = f"study in {study.directory}"
            if opening.is_done(study):
                stopped = opening.optimizer.stopped
                why = f"It is {stopped}." if stopped else "Raise the budget to go on."
                display.inform(f"Nothing ran: the {where} has its {done} trials. {why}")
                return Result.of(study)
            resumed = f", resumed after {done} of {options.budget} trials" if done else ""
            display.inform(f"Study in {study.directory}{resumed}.")
            return _drive(study, opening, display, began)


@_keywords_of(Options)
def plan(problem: Problem, simulator: AnySimulator, **keywords: Any) -> Plan:
    """What `optimize` would keep, read again, leave out and solve. Nothing is run or written."""
    options = Options(**keywords)
    with closing(Progress(False)) as display:
        opening = Opening(problem, simulator, options, display)
        study = Study(opening.directory, storage.read(opening.directory).rows)
        known = len(study.amendments)
        opening.take_up(study)
    changes = [change for amendment in study.amendments[known:] for change in amendment.changes]
    return Plan.of(study, opening, changes)


def _drive(study: Study, opening: Opening, display: Progress, began: float) -> Result:
    options, simulator, cache = opening.options, opening.simulator, _cache(opening, display)
    with _backend(opening, cache) as backend:
        deadline = float(options.time_limit or math.inf)
        if not backend.clock.virtual:
            deadline -= time.monotonic() - began - backend.clock.now()
        if options.address == "slurm":
            from distopt.actors.slurm import seconds_left

            deadline = min(deadline, backend.clock.now() + seconds_left())
        extras: dict[str, Any] = {"costs": opening.costs, "cache": cache, "deadline": deadline}
        driver = Driver(study, opening.optimizer, simulator, backend, options, display, **extras)
        if backend.executor.durable:
            display.inform(jobs.on_arrival(study))
        try:
            stopped = driver.run()
        finally:
            if left := jobs.on_leaving(study):
                display.notify(left)
            if backend.executor.in_process:
                if simulator.observer:
                    simulator.observer.close()
                _record_drift(study, opening, cache)
    advice = f"The study in {study.directory} is stored; run the same command to resume it."
    if stopped == INTERRUPTED:
        if driver.interrupts.received == signal.SIGTERM:
            raise SystemExit(f"Terminated. {advice}")
        raise KeyboardInterrupt(f"Interrupted. {advice}")
    if stopped == TIME_LIMIT and options.queue:
        display.inform(f"The time limit is reached. {advice}")
    elif stopped == TIME_LIMIT:
        display.inform(f"The time limit leaves no room for another run. {advice}")
    elif stopped == STOPPED:
        display.inform(f"Stopped on request. {advice}")
    result = Result.of(study)
    if display.shown:
        display.notify(f"{result.summary()}\n{result.accounting}")
    return result


def _cache(opening: Opening, display: Progress) -> SharedCache | None:
    if (name := opening.options.cache) is None:
        return None
    declared = opening.declared(opening.fingerprint)
    return SharedCache(
        cache_path(name),
        opening.fingerprint | declared,  # Two simulators may well give the same `version`.
        opening.simulator.inspect,
        opening.problem,
        display.notify,
        vouched=declared if opening.options.carry_over else None,
    )


def _record_drift(study: Study, opening: Opening, cache: SharedCache | None) -> None:
    """A value that the runs themselves changed, such as a counter, is as good as it was before."""
    if opening.options.version is None or cache:
        after = opening.simulator.fingerprint()
        study.record_drift(opening.declared(opening.fingerprint), opening.declared(after))
        study.commit()
        if cache:
            cache.record_drift(after | opening.declared(after))


@contextmanager
def _backend(opening: Opening, cache: SharedCache | None) -> Iterator[Backend]:
    options, simulator, optimizer = opening.options, opening.simulator, opening.optimizer
    with ExitStack() as stack:
        if options.clock == "virtual":
            backend = virtual_backend(simulator, optimizer, max(1, int(options.workers)))
        elif options.queue:
            backend = queue_backend(simulator, optimizer, opening.directory, options)
        elif options.workers == 0:
            backend = inline_backend(simulator, optimizer, options.cpus)
        else:
            from distopt.actors.cache import CacheLink
            from distopt.actors.connection import connected
            from distopt.actors.executor import ray_backend

            embedded = stack.enter_context(connected(options.address))
            backend = ray_backend(simulator, optimizer, Needs.of(options), embedded=embedded)
            if cache and not embedded:  # No other driver can reach an embedded Ray.
                cache.relay = CacheLink(cache.channel)
        if cache:
            stack.callback(cache.close)
        yield stack.enter_context(closing(backend))
