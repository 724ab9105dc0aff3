"""Where a result comes from: today's true simulator, or something that only resembles it.

A source is a number: `TRUTH`, that many levels of the fidelity below it, or, if negative, a
superseded version of the simulator.
"""

from collections.abc import Iterable, Sequence

from distopt.core.problem import Problem
from distopt.core.trials import SUPERSEDED, Record, Status, judge

TRUTH = 0


def source_of(problem: Problem, record: Record) -> int:
    if record.excluded == SUPERSEDED:
        return -1 - (record.version or 0)
    return problem.space.source(record.trial.x)


def by_trust(sources: Iterable[int]) -> list[int]:
    """Each once: superseded versions from the oldest, levels from the cheapest, and the truth."""
    return sorted({*map(int, sources), TRUTH}, key=lambda source: (source >= 0, -source))


def superseded_statuses(problem: Problem, records: Sequence[Record]) -> dict[int, Status]:
    """By id, what the superseded runs at the true level would be if they still held."""
    space = problem.space
    old = [r for r in records if r.excluded == SUPERSEDED and not space.source(r.trial.x)]
    objections = space.objections([record.trial.x for record in old]) if old else []
    old = [record for record, objection in zip(old, objections, strict=True) if not objection]
    return {r.trial.id: status for r, (status, _) in zip(old, judge(problem, old), strict=True)}
