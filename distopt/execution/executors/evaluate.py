"""Running one job, wherever that is, and turning whatever happens into an outcome."""

import errno
import time
import traceback
from contextlib import nullcontext
from dataclasses import replace

from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Verdict, outcome_of, unusable
from distopt.errors import Infeasible, InputError, SetupError
from distopt.simulators.base import Job, Simulator, observed

MAX_LOG = 20_000
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def start(simulator: Simulator, cpus: float) -> None:
    try:
        with simulator.observer.following(None) if simulator.observer else nullcontext():
            simulator.start(cpus)
    except (Exception, SystemExit) as error:
        raise SetupError(f"The simulator cannot be set up. {explain(error)}") from error


def evaluate(simulator: Simulator, problem: Problem, job: Job) -> tuple[Outcome, float]:
    """The outcome, and the seconds that it took, without any simulated cost."""
    seconds = 0.0

    def run() -> Outcome:
        nonlocal seconds
        outcome, seconds = _run(simulator, problem, job)
        return outcome

    return observed(simulator.observer, job, run), seconds


def _run(simulator: Simulator, problem: Problem, job: Job) -> tuple[Outcome, float]:
    began = time.perf_counter()
    try:
        answer = simulator.run(job)
    except Infeasible as error:
        answer = error
    except (Exception, SystemExit) as error:
        answer = replace(outcome_of(error, problem), verdict=_blame(error), log=_log(error))
    seconds = time.perf_counter() - began
    try:
        outcome = outcome_of(answer, problem)
    except (InputError, OverflowError) as error:
        outcome = unusable(error)
    if isinstance(answer, Outcome):
        outcome = replace(
            answer, verdict=outcome.verdict, outputs=outcome.outputs, reason=outcome.reason
        )
    return outcome, seconds


def with_cost(job: Job, outcome: Outcome, seconds: float) -> tuple[Outcome, float]:
    """The outcome and the duration once the job's simulated cost is counted."""
    if job.cost is None:
        return outcome, seconds
    cost = job.cost[outcome.verdict != Verdict.OK]
    if job.timeout is not None and cost > job.timeout:
        return replace(timed_out(job), used=outcome.used), job.timeout
    return outcome, cost


def evaluate_and_wait(simulator: Simulator, problem: Problem, job: Job) -> tuple[Outcome, float]:
    """As `evaluate`, and then really wait out the rest of the simulated cost."""
    outcome, seconds = evaluate(simulator, problem, job)
    outcome, cost = with_cost(job, outcome, seconds)
    if cost > seconds:
        time.sleep(cost - seconds)
    return outcome, max(cost, seconds)


def timed_out(job: Job) -> Outcome:
    return Outcome(Verdict.FAILED, reason=f"timed out after {job.timeout:g} s")


def explain(error: BaseException) -> str:
    """An exception and the line that raised it."""
    if isinstance(error, SetupError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def _blame(error: BaseException) -> Verdict:
    if isinstance(error, SetupError | ImportError | SyntaxError):
        return Verdict.BROKEN
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        return Verdict.DIED  # Perhaps of the design, which fills it each time.
    return Verdict.FAILED


def _log(error: BaseException) -> str:
    if isinstance(error, SetupError):
        return ""
    # The first two frames are distopt's own.
    frames = error.__traceback__
    for _ in range(2):
        frames = frames and (frames.tb_next or frames)
    return "".join(traceback.format_exception(type(error), error, frames))[-MAX_LOG:]
