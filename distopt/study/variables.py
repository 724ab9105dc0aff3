"""Stored trials under a problem whose variables have changed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from distopt.core.problem import Problem
from distopt.core.trials import OFF_GRID, Outcome, Record, Trial, Verdict
from distopt.core.variables import Choice, Design, Fixed, Integer, Real, Variable, describe
from distopt.study.exclusion import own_reason, with_reason
from distopt.study.study import Study


@dataclass(frozen=True)
class Conflict:
    """A change after which the stored results would no longer belong to known designs."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause[0].upper()}{self.cause[1:]}. {self.remedy}."


def conflicts(study: Study, old: Problem, new: Problem) -> list[Conflict]:
    designs = [record.trial.x for record in _results(study)]
    designs += [trial.x for trial in study.pending.values() if _is_issued(study, trial)]
    found = []
    for name, variable in old.variables.items():
        values = Counter(x[name] for x in designs if name in x) if name not in new.variables else {}
        if values and not (isinstance(variable, Fixed) and values.keys() == {variable.value}):
            value = (
                max(values, key=values.__getitem__)
                if variable.default is None
                else variable.default
            )
            found.append(
                Conflict(
                    f"the variable {name!r} was removed, though the results depend on it",
                    "If it was renamed, give it its old name back. To stop varying it, fix it at "
                    f"the value that you want, as in {_lines(name, Fixed(value))}",
                )
            )
    lacking = {name for x in designs for name in {*new.space.lacking(x)} - {*old.space.lacking(x)}}
    for name, variable in new.space.variables.items():
        if name in lacking:
            why = "is active in more designs" if name in old.variables else "is new"
            example: Any = variable.choices[0] if isinstance(variable, Choice) else variable.low
            found.append(
                Conflict(
                    f"the variable {name!r} {why}, so the results have no value for it",
                    "Give the value that they were run with as its default, as in "
                    f"{_lines(name, replace(variable, default=example))}",
                )
            )
    return found


def adapt_trials(study: Study, old: Problem, new: Problem) -> None:
    """Give stored trials the variables that they lack, and withdraw those that cannot be run.

    A finished trial keeps the value of a variable that is gone, in case that comes back.
    """
    if not _results(study):
        # Nothing was learnt, so failures that no longer name a design must not use up the budget.
        failed = [record.trial for record in study.own_records if not record.excluded]
        gone = old.variables.keys() - new.variables.keys()
        study.reopen([t for t in failed if new.space.lacking(t.x) or gone & t.x.keys()])
    updated = [_adapted(record, old, new) for record in study.records.values()]
    study.finish([record for record in updated if record is not study.records[record.trial.id]])

    pending = [replace(t, x=new.space.completed(t.x)) for t in study.pending.values()]
    study.add_pending([trial for trial in pending if trial != study.pending[trial.id]])
    objections = new.space.objections([trial.x for trial in pending])
    for trial, objection in zip(pending, objections, strict=True):
        wanted = trial.label or _is_issued(study, trial)
        allowed = not (objection or _left_grid(trial, old, new))
        if new.space.lacking(trial.x) or not (wanted or allowed):
            study.withdraw([trial])


def completed_imports(
    results: Sequence[tuple[Design, Outcome]], held: Sequence[Record], problem: Problem, origin: str
) -> list[tuple[Design, Outcome]]:
    """Imported rows with the variables that they do not state.

    A row that the study has already keeps the values that it got then, whatever today's defaults
    are. It is known by its stated variables, and by its source or else its outputs.
    """

    def outputs_of(outcome: Outcome) -> str:
        return json.dumps([outcome.outputs.get(name) for name in problem.measured])

    imported = sorted((r for r in held if r.imported), key=lambda record: not record.excluded)
    indexes: dict[tuple[str, ...], dict[object, Design]] = {}
    completed = []
    for x, outcome in results:
        if len(x) < len(problem.variables):
            if (stated := tuple(x)) not in indexes:
                indexes[stated] = {
                    (tuple(map(record.trial.x.get, stated)), mark): record.trial.x
                    for record in imported
                    for mark in (record.origin, outputs_of(record.outcome))
                }
            index, values = indexes[stated], tuple(x.values())
            earlier = index.get((values, outputs_of(outcome))) or index.get((values, origin), {})
            x = problem.space.completed(earlier | x)
        completed.append((x, outcome))
    return completed


def _is_issued(study: Study, trial: Trial) -> bool:
    """Whether it is on a sheet, so that someone may be running it."""
    return study.by_hand and trial.id < study.checkpoint.issued


def _results(study: Study) -> list[Record]:
    """The records that say something of their design, and count or may count again."""
    return [
        record
        for record in study.records.values()
        if record.outcome.verdict != Verdict.FAILED
        and (not own_reason(record) or own_reason(record).endswith(OFF_GRID))
    ]


def _adapted(record: Record, old: Problem, new: Problem) -> Record:
    trial = record.trial
    if (x := new.space.completed(trial.x) | trial.x) != trial.x:
        record = replace(record, trial=replace(trial, x=x))
    if own_reason(record).endswith(OFF_GRID):
        return with_reason(record, _off_grid(trial, list(new.space.variables), new))
    if not (own_reason(record) or record.imported):
        return with_reason(record, _left_grid(trial, old, new))
    return record


def _left_grid(trial: Trial, old: Problem, new: Problem) -> str:
    """Why a design that was on the grid is no longer. One that a user put off it is left alone."""
    changed = [name for name, v in new.space.variables.items() if old.variables.get(name, v) != v]
    return _off_grid(trial, [name for name in changed if not _off_grid(trial, [name], old)], new)


def _off_grid(trial: Trial, names: list[str], problem: Problem) -> str:
    inactive = problem.space.conditions.inactive(trial.x)
    for name in (name for name in names if name not in inactive):
        variable, value = problem.variables[name], trial.x.get(name)
        if (
            isinstance(variable, Real)
            and isinstance(value, int | float)
            and not variable.on_grid(value)
        ):
            return f"{name} = {value!r} {OFF_GRID}"
    return ""


def in_python(variable: Variable | Fixed) -> str:
    """Such as "Real(0.0, 1.0, log=True)"."""
    given, options = _arguments(variable)
    arguments = [*map(repr, given.values()), *(f"{k}={v!r}" for k, v in options.items())]
    return f"{type(variable).__name__}({', '.join(arguments)})"


def _lines(name: str, variable: Variable | Fixed) -> str:
    """How a variable is declared in Python, and in a study file."""
    given, options = _arguments(variable)
    keys = ({"type": "integer"} if isinstance(variable, Integer) else {}) | given | options
    table = f"{{ {', '.join(f'{key} = {_toml(value)}' for key, value in keys.items())} }}"
    value = _toml(given["value"]) if list(keys) == ["value"] else table
    key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)
    return f"`{_toml(name)}: do.{in_python(variable)}`, or in a study file `{key} = {value}`"


def _arguments(variable: Variable | Fixed) -> tuple[dict[str, object], dict[str, object]]:
    """Its positional arguments under the study file's keys, and the options that it sets."""
    keys = {"low": "min", "high": "max", "levels": "fidelity"}
    keys |= {"choices": "choices", "value": "value"}
    described = describe(variable)
    given = {keys[name]: value for name, value in described.items() if name in keys}
    options = (field for field in fields(variable) if field.kw_only)
    return given, {
        f.name: described[f.name] for f in options if getattr(variable, f.name) != f.default
    }


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
