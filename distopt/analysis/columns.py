"""Records as columns of plain lists. Arrow is not used here, since it is slow to import."""

from collections.abc import Container, Sequence
from typing import Any

from distopt.core.ledger import Attempt
from distopt.core.problem import RESERVED, Problem
from distopt.core.trials import Record, Status, with_formulas


def columns_of(
    problem: Problem,
    records: Sequence[Record],
    statuses: Sequence[tuple[Status, str]],
    rows: Sequence[int],
    attempts: Sequence[Attempt],
) -> dict[str, list[Any]]:
    """The values of `rows`. There is a column for every output that any record has."""
    seen = dict.fromkeys(name for record in records for name in record.outcome.outputs)
    labelled = any(record.trial.label for record in records)
    records = [records[row] for row in rows]
    columns: dict[str, list[Any]] = {
        "id": [record.trial.id for record in records],
        "status": [statuses[row][0].value for row in rows],
        "reason": [statuses[row][1] or None for row in rows],
    }
    designs = [problem.space.shown(record.trial.x) for record in records]
    for i, name in enumerate(problem.variables):
        columns[name] = [design[i] for design in designs]
    values = with_formulas(problem, records)
    for name in dict.fromkeys([*problem.outputs, *problem.formulas]):
        columns[name] = [row.get(name) for row in values]
    for name in dict.fromkeys(problem.measured) | seen:
        if name in problem.outputs and name not in problem.formulas:
            continue
        title = name
        while title in columns or title in RESERVED or (title != name and title in seen):
            title = f"output_{title}"
        columns[title] = [record.outcome.outputs.get(name) for record in records]
    if labelled:
        columns[unused("trial_label", [*columns, *seen])] = [r.trial.label or None for r in records]
    directories = {attempt.trial_id: attempt.directory for attempt in attempts}
    if any(directories.values()):
        columns[unused("trial_directory", columns)] = [
            directories.get(record.trial.id) or None for record in records
        ]
    for name in ("source", "started", "finished", "seconds", "version"):
        columns[unused(f"trial_{name}", columns)] = [getattr(record, name) for record in records]
    return columns


def unused(name: str, taken: Container[str]) -> str:
    """A name for a column of ours that leaves the user's own alone."""
    while name in taken:
        name += "_"
    return name
