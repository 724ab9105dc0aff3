"""Runs that gave some outputs and not others. They are never on the front, but they can teach."""

import math
from collections.abc import Sequence

from distopt.core.problem import Problem
from distopt.core.trials import (
    LACKING,
    UNUSABLE,
    Lacking,
    Outcome,
    Record,
    Status,
    Verdict,
    in_either_precision,
    judge,
    outcome_of,
    unusable,
)
from distopt.errors import InputError


def usable_outputs(problem: Problem, record: Record) -> list[float]:
    """`problem.measured` for a run that did not give them all, with NaN where it has none to use.

    It has none at all if it shows an infinity or a placeholder, or was declared to have failed.
    """
    outcome, missing = record.outcome, in_either_precision(problem.missing)
    values = [outcome.outputs.get(name) for name in problem.measured]
    numbers = [v if isinstance(v, int | float) and v not in missing else math.nan for v in values]
    sound = all(not abs(number) >= 1e308 for number in numbers) and _ran_its_course(problem, record)
    return numbers if sound else [math.nan] * len(numbers)


def _ran_its_course(problem: Problem, record: Record) -> bool:
    outcome = record.outcome
    if outcome.verdict == Verdict.OK:  # If it looks whole, the other runs showed a placeholder.
        return judge(problem, [record])[0][0] in (Status.INFEASIBLE, Status.EXCLUDED)
    if outcome.verdict == Verdict.FAILED:
        return outcome.reason.startswith(UNUSABLE + LACKING)
    return record.source == "run"  # Stopped after a step whose outputs broke a constraint.


def told_outcome(
    answer: object, problem: Problem, records: Sequence[Record], *, is_earlier: bool
) -> Outcome:
    """As `outcome_of`, but an output may be absent where that cannot be a misspelling.

    A run of the study's own has then failed. An earlier result is merely incomplete.
    """
    try:
        return outcome_of(answer, problem)
    except Lacking as error:
        absent = set(problem.measured) - error.outputs.keys()
        stored = (record.outcome.outputs.keys() for record in reversed(records))
        known = next((names for names in stored if absent <= names), None)
        strange = error.outputs.keys() - {*problem.measured, *(known or ())}
        if strange or len(absent) == len(problem.measured) or not (known or is_earlier):
            remedy = "drop the outputs that are not used" if is_earlier else "give it as None"
            raise InputError(f"{error} If the run has no value for it, {remedy}.") from None
        return Outcome(Verdict.OK, error.outputs) if is_earlier else unusable(error)
