"""Which rows of a study's `initial` table ask to be run.

A run is costly, so a row must leave no doubt. Beside results, a blank or pending row may be a run
that crashed or is under way elsewhere; only the status "planned" says that it is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from distopt.core import numerals
from distopt.core.problem import Problem
from distopt.core.variables import Design
from distopt.tables import designs, dialects
from distopt.tables.columns import Columns
from distopt.tables.reader import Reader
from distopt.tables.sheet import Sheet
from distopt.tables.titles import match


@dataclass(frozen=True)
class Plan:
    designs: list[Design]
    notes: list[str]


def without_results(sheet: Sheet, problem: Problem) -> Plan | None:
    """The designs of a table that holds nothing else, and otherwise None."""
    found = match(sheet.titles, [*problem.variables, *problem.measured])
    outputs = [sheet.columns[found[name][0]] for name in problem.measured if name in found]
    # The first row may hold units.
    if _is_a_tools(sheet) or any(_text(cell) for column in outputs for cell in column[1:]):
        return None
    needed = (n for n, v in problem.variables.items() if v.default is None and not v.when)
    if any(name not in found for name in needed):
        return None
    reader = Reader(columns := Columns(sheet, problem, optional=problem.measured))
    rows = designs.design_rows(columns)
    words = {_text(sheet.columns[i][row]) for i in reader.status_columns for row in rows}
    if not rows or words - {"", "planned", "pending"} or any(_text(c[rows[0]]) for c in outputs):
        return None
    others = ([sheet.columns[i][row] for row in rows] for i in reader.extra_columns.values())
    if len(outputs) < len(problem.measured) and any(map(_may_be_results, others)):
        return None
    for row in sorted(set(range(len(sheet.lines))).difference(rows)):
        reader.remark("skipped as not a design", row)
    plan = of_rows(columns, rows)
    return Plan(plan.designs, plan.notes + reader.remarked())


def is_planned(reader: Reader, row: int) -> bool:
    """Whether a row in a table of results is marked as one to run."""
    sheet, columns = reader.sheet, reader.columns
    words = {_text(sheet.columns[index][row]) for index in reader.status_columns}
    blank = not any(_text(columns[name][row]) for name in reader.problem.measured)
    return words == {"planned"} and blank and not _is_a_tools(sheet)


def of_rows(columns: Columns, rows: list[int]) -> Plan:
    """Those of the rows' designs that today's problem allows."""
    if not rows:
        return Plan([], [])
    reader, given, allowed = Reader(columns), designs.designs_in(columns, rows), []
    objections = columns.problem.space.objections(given)
    first = next(filter(None, objections), "")[:200]
    for row, design, objection in zip(rows, given, objections, strict=True):
        if objection:
            reader.remark(f"not run, for today's bounds or rules (the first: {first})", row)
        else:
            reader.remark("to run first, unless the study has them", row)
            allowed.append(design)
    for row, label in zip(rows, designs.labels_in(columns, rows), strict=True):
        if label:
            reader.remark("with a label, which only `distopt add` keeps", row)
    return Plan(allowed, reader.remarked())


def _is_a_tools(sheet: Sheet) -> bool:
    """Whether a program wrote it, as a record of runs."""
    titles = sheet.titles
    return dialects.is_optuna(titles) or dialects.is_dakota(titles) or "trial_source" in titles


def _may_be_results(column: Sequence[Any]) -> bool:
    """Whether it holds numbers, which may be outputs under another title, and no mere count."""
    read = (numerals.number(cell, ".") or numerals.number(cell, ",") for cell in column)
    numbers = sorted(number for number in read if number is not None)
    counts = [list(range(first, first + len(column))) for first in (0, 1)]
    return bool(numbers) and numbers not in counts


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip().casefold()
