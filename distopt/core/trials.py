"""Trials, the outcomes of their simulations, and the status that an outcome has by itself."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from distopt.core.problem import Problem
from distopt.core.text import exact
from distopt.core.variables import Design
from distopt.errors import Infeasible, InputError, near_miss

MAX_REASON = 2000
MAX_OUTPUT_BYTES = 10 * 2**20
# Begins the reason of a run whose answer could not be used.
UNUSABLE = "unusable answer: "
LACKING = "The outputs lack "  # Goes on from that, if the answer had no other fault.
_NO_VALUE = "has no value for "
# In place of a digest, for a file that the simulator writes itself and so does not depend on.
OWN = "own"
CANCELLED = "cancelled by the user"  # The reason of a failure that is never retried.
SUPERSEDED = "superseded by a later version of the simulator"
OFF_GRID = "is off its grid"  # Ends the reason of a run that a new step has taken off the front.


class Status(StrEnum):
    FEASIBLE = "feasible"
    VIOLATED = "violated"
    INFEASIBLE = "infeasible"
    FAILED = "failed"
    APPROXIMATE = "approximate"  # It gave outputs, at a cheaper level of the fidelity.
    # Retracted, contradicted, incomplete or outside today's problem. It is kept, off the front.
    EXCLUDED = "excluded"


WORKED = (Status.FEASIBLE, Status.VIOLATED)  # The statuses of a run that gave every output.


class Verdict(StrEnum):
    """How an attempt ended, whatever the problem's objectives and constraints."""

    OK = "ok"
    INFEASIBLE = "infeasible"
    FAILED = "failed"
    # The rest say nothing of the design, so a trial never ends with one.
    BROKEN = "broken"  # The set-up cannot work for any design.
    DIED = "died"  # The worker died, perhaps of the design.
    LOST = "lost"  # The node was lost, or the study was interrupted.


@dataclass(frozen=True, slots=True)
class Trial:
    """A design to simulate. `replicate` counts the earlier trials of the same design."""

    id: int
    x: Design
    replicate: int = 0
    label: str = ""  # Of a design that the user added, such as "baseline".


@dataclass(frozen=True, slots=True)
class Outcome:
    """A simulation's raw answer. `log` is a traceback or the end of a solver's output."""

    verdict: Verdict
    outputs: Mapping[str, Any] = field(default_factory=dict)
    reason: str = ""
    log: str = ""
    # A digest of each file, program and environment variable that the run used, by name.
    used: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    directory: str = field(default="", compare=False)  # Where its files are kept, if anywhere.
    host: str = field(default="", compare=False)  # The node that has them.
    step: str = field(default="", compare=False)  # Of a program with steps: the last that ran.
    inputs: str = field(default="", compare=False, repr=False)  # Digests of each step's deck.
    # The earlier version of the simulator whose work it builds on, if that was carried over.
    version: int | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Record:
    """A finished trial. Times are seconds on the study's clock, which stops between runs."""

    trial: Trial
    outcome: Outcome
    source: str = "run"  # Or "cache", or "imported".
    started: float | None = None
    finished: float | None = None
    seconds: float | None = None
    version: int | None = None  # Of the simulator that gave it; None if it was imported.
    origin: str = ""  # The file or table that it was imported from.
    excluded: str = ""  # Why it was retracted, if it was. It then counts for nothing.

    @property
    def imported(self) -> bool:
        return self.source == "imported" or bool(self.origin)


class Lacking(InputError):
    """An answer without an output that the problem needs. `outputs` are those that it has."""

    outputs: dict[str, Any]


def outcome_of(answer: object, problem: Problem) -> Outcome:
    """What a simulator's answer means: a dict of outputs, None, an exception or an Outcome."""
    if isinstance(answer, Outcome):
        if answer.verdict != Verdict.OK:
            return answer
        return replace(answer, outputs=outcome_of(answer.outputs, problem).outputs)
    if answer is None or isinstance(answer, Infeasible):
        return Outcome(Verdict.INFEASIBLE, reason=_text(answer or "") or "no result")
    if isinstance(answer, BaseException):
        return Outcome(Verdict.FAILED, reason=_text(f"{type(answer).__name__}: {answer}"))
    if not isinstance(answer, Mapping):
        example = ", ".join(f"{name!r}: ..." for name in problem.measured)
        raise InputError(
            f"Outputs must be a dict like {{{example}}}, or None for an infeasible design, "
            f"not {_text(repr(answer))[:200]}."
        )
    outputs = {str(name): _plain(value) for name, value in answer.items()}
    for name in filter(outputs.__contains__, problem.measured):
        outputs[name] = _number(outputs[name], name, problem)
    for name in (name for name in problem.measured if name not in outputs):
        error = Lacking(lacking(name, outputs, problem))
        error.outputs = outputs
        raise error
    return Outcome(Verdict.OK, outputs)


def unusable(error: Exception) -> Outcome:
    """The failure of a run whose answer `outcome_of` refused."""
    outputs = error.outputs if isinstance(error, Lacking) else {}
    return Outcome(Verdict.FAILED, outputs, f"{UNUSABLE}{error}")


def lacking(name: str, given: Collection[str], problem: Problem) -> str:
    """Say that a raw output is not among those `given`. In a formula it may be a misspelling."""
    spare = [other for other in given if other not in problem.measured] or list(given)
    users = [user for user, formula in problem.derived.parsed.items() if name in formula.names]
    if not users or name in problem.outputs:
        return f"{LACKING}{name!r}. {near_miss(name, spare)}".strip()
    hint = near_miss(name, [*spare, *problem.variables, *problem.formulas])
    return f"{LACKING}{name!r}, which the formula {users[0]!r} uses. {hint}"


def _number(value: object, name: str, problem: Problem) -> float:
    """The value of an output that the problem needs. None, as from a masked array, is NaN."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, bool):
        # As a number, False would be a perfect mass, and True would meet "<= 250".
        limits = [limit for limit in problem.limits if limit.output == name]
        if not any((limit.excess(0) > 0) != (limit.excess(1) > 0) for limit in limits):
            raise InputError(
                f"The output {name!r} must be a number, not {value}. If 1 and 0 are meant, "
                "convert it with float()."
            )
    if not isinstance(value, int | float | None):
        raise InputError(f"The output {name!r} must be a number, not {repr(value)[:200]}.")
    return math.nan if value is None else _float(value)


def with_formulas(problem: Problem, records: Sequence[Record]) -> list[Mapping[str, Any]]:
    """Each record's outputs and formulas. A formula hides a raw output of the same name."""
    outputs = [record.outcome.outputs for record in records]
    if not problem.formulas:
        return outputs
    designs = [problem.space.effective(record.trial.x) for record in records]
    values = problem.derived.values(designs, outputs, in_either_precision(problem.missing))
    return [{**raw, **derived} for raw, derived in zip(outputs, values, strict=True)]


def judge(problem: Problem, records: Sequence[Record]) -> list[tuple[Status, str]]:
    """The status of each record by itself, and the reason unless it is feasible.

    `core.statuses` has the last word, since it also compares a result with the others.
    """
    return [
        _without_result(record.outcome, problem)
        or _undefined(values, problem)
        or _approximate(record.trial.x, problem)
        or _by_limits(values, problem)
        for record, values in zip(records, with_formulas(problem, records), strict=True)
    ]


def _without_result(outcome: Outcome, problem: Problem) -> tuple[Status, str] | None:
    if outcome.verdict != Verdict.OK:
        return Status(outcome.verdict.value), outcome.reason
    absent = None
    for name in problem.measured:
        value = outcome.outputs.get(name)
        if not isinstance(value, int | float):
            absent = absent or (Status.EXCLUDED, _NO_VALUE + name)
        elif not math.isfinite(value):
            return Status.INFEASIBLE, f"{name} is {value}"
        elif problem.missing and value in in_either_precision(problem.missing):
            return Status.INFEASIBLE, f"{name} is {exact(value)}, which is declared missing"
    return absent


def is_incomplete(status: Status, reason: str) -> bool:
    """Whether a run is excluded only because one of its outputs was never recorded."""
    return status == Status.EXCLUDED and reason.startswith(_NO_VALUE)


def _approximate(design: Design, problem: Problem) -> tuple[Status, str] | None:
    if not problem.space.source(design):
        return None
    name = problem.space.fidelity_name
    return Status.APPROXIMATE, f"{name} = {design[name]!r} is a cheaper level"


def _undefined(values: Mapping[str, Any], problem: Problem) -> tuple[Status, str] | None:
    for name in problem.outputs if problem.formulas else ():
        if values[name] is None:
            return Status.INFEASIBLE, f"the formula {name} is undefined"
    return None


def _by_limits(values: Mapping[str, Any], problem: Problem) -> tuple[Status, str]:
    broken = [
        f"{limit.output} is not {limit.relation} {limit.bound:g}"
        for limit in problem.limits
        if limit.excess(values[limit.output]) > 0
    ]
    return (Status.VIOLATED, "; ".join(broken)) if broken else (Status.FEASIBLE, "")


def worked(outcome: Outcome, problem: Problem) -> bool:
    """Whether the run gave every output, which shows that the simulator is in order."""
    return _without_result(outcome, problem) is None


def in_either_precision(values: Sequence[float]) -> frozenset[float]:
    """The values, and what they become in a solver that holds them in 32 bits."""
    with np.errstate(over="ignore"):
        return frozenset([*values, *np.array(values, dtype=np.float32).tolist()])


def _text(value: object) -> str:
    return str(value)[:MAX_REASON].encode(errors="replace").decode()


def _plain(value: object) -> Any:
    """`value` as JSON data, so that it is the same in memory and after loading."""
    if type(value) in (float, int, bool) or value is None:
        return value
    try:
        text = json.dumps(value, default=_listed, skipkeys=True)
    except (ValueError, RecursionError):
        text = json.dumps(repr(value))
    if len(text) > MAX_OUTPUT_BYTES:
        return f"(not kept: over {MAX_OUTPUT_BYTES >> 20} MiB)"
    return json.loads(text)


def _listed(value: Any) -> Any:
    """What stands for a value that JSON has no form for."""
    if isinstance(value, complex | np.complexfloating):
        return f"the complex {value}" if value.imag else float(value.real)
    if hasattr(value, "tolist") and not isinstance(value, np.floating):
        return value.tolist()
    try:
        return _float(value)
    except (TypeError, ValueError):
        return str(value)


def _float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
