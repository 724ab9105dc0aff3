"""Records as a table in the user's units."""

import json
from collections.abc import Container, Sequence
from typing import Any

import pyarrow as pa

from distopt.history import statuses
from distopt.problem import RESERVED, Problem
from distopt.trials import Record


def trials_table(problem: Problem, records: Sequence[Record]) -> pa.Table:
    judged = statuses(problem, records)
    columns = {
        "id": pa.array([record.trial.id for record in records], pa.int64()),
        "status": pa.array([status.value for status, _ in judged], pa.string()),
        "reason": pa.array([reason or None for _, reason in judged], pa.string()),
    }
    for name in problem.variables:
        columns[name] = column([record.trial.x.get(name) for record in records])
    seen = dict.fromkeys(name for record in records for name in record.outcome.outputs)
    for name in dict.fromkeys(problem.outputs) | seen:
        title = name
        while title in columns or title in RESERVED or (title != name and title in seen):
            title = f"output_{title}"
        columns[title] = column([record.outcome.outputs.get(name) for record in records])
    columns["trial_source"] = pa.array([record.source for record in records], pa.string())
    for name in ("started", "finished", "seconds"):
        columns[f"trial_{name}"] = pa.array([getattr(r, name) for r in records], pa.float64())
    return pa.table(columns)


def column(values: list[Any]) -> pa.Array:
    """Typed where the values agree, and otherwise text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({bool}, {str}) or (kinds == {int} and all(abs(v or 0) < 2**63 for v in values)):
        return pa.array(values)
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([v if isinstance(v, str | None) else json.dumps(v) for v in values])


def unused(name: str, taken: Container[str]) -> str:
    """A name for a column of ours that leaves the user's own alone."""
    while name in taken:
        name += "_"
    return name


def is_numeric(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(values.type) or pa.types.is_integer(values.type))
