"""Where a study stands: whether it runs, how far it has come, and what is being simulated."""

import statistics
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from distopt.core.fidelity import Spending
from distopt.core.ledger import Ledger
from distopt.core.space import Space
from distopt.core.text import counted
from distopt.core.trials import Record
from distopt.errors import listed

RECENT = 64  # Runs by which to judge how long the next will take.
_CUT_SHORT = {
    "stop requested": "stopped on request",
    "interrupted": "interrupted",
    "time limit": "stopped at its time limit",
}


@dataclass(frozen=True)
class Running:
    id: int
    worker: int | None
    seconds: float


@dataclass(frozen=True)
class Standing:
    state: str  # "running", "finished", "stopped" or, without a simulator, "waiting"
    detail: str  # The state, with its cause, to follow "The study is".
    done: int  # Trials that count against the budget; cheaper levels count as their share.
    budget: int
    running: list[Running]
    seconds: float  # On the study's clock.
    seconds_left: float | None
    queued: list[int] = field(default_factory=list)  # Trials whose jobs wait for their turn.


def standing(space: Space, records: Sequence[Record], ledger: Ledger, stopped: str) -> Standing:
    done = Spending(space, records).runs
    last = ledger.driver_runs[-1] if ledger.driver_runs else None
    now = last.finished if last else 0.0
    if ledger.by_hand or not ledger.running:
        state = _by_hand(ledger, done) if ledger.by_hand else _ending(stopped, done, ledger.budget)
        jobs = sum(attempt.verdict is None and bool(attempt.handle) for attempt in ledger.attempts)
        detail = state[1] + f", with {counted(jobs, 'job')} left to the scheduler" * bool(jobs)
        return Standing(state[0], detail, done, ledger.budget, [], now, None)
    if last and not last.stopped and not last.virtual:
        # The driver stores its clock only with a result, which may be hours ago.
        now = max(now, last.started + time.time() - last.began_at)
    attempts = [attempt for attempt in ledger.attempts if attempt.verdict is None]
    queued = [attempt.trial_id for attempt in attempts if attempt.unstarted]
    attempts = [attempt for attempt in attempts if not attempt.unstarted]
    running = [Running(a.trial_id, a.worker, max(0.0, now - a.started)) for a in attempts]
    timed = (r for r in records if r.source == "run" and not space.source(r.trial.x))
    taken = [record.seconds for record in timed if record.seconds is not None]
    held = sum(run.held_seconds for run in ledger.driver_runs) / max(1, done)
    unstarted, workers = ledger.budget - done - len(running), last.workers if last else 0
    left = seconds_left(taken[-RECENT:], [run.seconds for run in running], unstarted, workers, held)
    detail = "running" + f", with {counted(len(queued), 'job')} queued" * bool(queued)
    return Standing("running", detail, done, ledger.budget, running, now, left, queued)


def seconds_left(
    recent: Collection[float], ages: Collection[float], unstarted: int, workers: int, held: float
) -> float | None:
    """From the `recent` durations, the `ages` of running trials, and each proposal's delay."""
    if not (recent and workers):
        return None
    usual, unstarted = statistics.fmean(recent), max(0, unstarted)
    work = unstarted * usual + sum(max(0.0, usual - age) for age in ages)
    return work / workers + held * unstarted


def _by_hand(ledger: Ledger, done: int) -> tuple[str, str]:
    if ledger.pending:
        ids = listed([str(trial.id) for trial in ledger.pending])
        return "waiting", f"waiting for results (trial {ids})"
    if done >= ledger.budget:
        return "finished", "finished"
    return "waiting", "waiting to be asked for designs"


def _ending(stopped: str, done: int, budget: int) -> tuple[str, str]:
    if done >= budget:
        return "finished", "finished"
    if stopped in _CUT_SHORT:
        return "stopped", _CUT_SHORT[stopped]
    if stopped in ("", "error", "budget"):
        return "stopped", "stopped by an error" if stopped == "error" else "stopped unfinished"
    return "finished", f"finished early ({stopped})"
