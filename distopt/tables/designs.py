"""Designs from a table in which the outputs may be absent or blank."""

from distopt.core import numerals
from distopt.core.problem import Problem
from distopt.core.variables import Design
from distopt.errors import InputError
from distopt.tables import cells
from distopt.tables.columns import Columns
from distopt.tables.layout import names_branch
from distopt.tables.reader import AMBIGUOUS
from distopt.tables.sheet import load
from distopt.tables.titles import loose

_LABEL_TITLES = ("label", "trial_label")
# "Mean", "min" and "max" are not among these, since people give such names to designs.
_FOOTERS = {"total", "totals", "sum", "average"}


def read_designs(source: object, problem: Problem) -> tuple[list[Design], list[str | None]]:
    """The designs in a CSV, Parquet or JSON file, a workbook or a table, and their labels.

    The designs are canonical, and may lie outside the bounds. Any outputs are ignored.
    """
    columns = Columns(load(source, list(problem.variables)), problem, optional=problem.measured)
    if not (rows := design_rows(columns)):
        raise InputError(f"{columns.sheet.name} holds no designs. Give one row for each.")
    return designs_in(columns, rows), labels_in(columns, rows)


def design_rows(columns: Columns) -> list[int]:
    """The rows that are not units, comments, repeated titles or totals.

    A row is never taken for a summary by its numbers: a centre point is the mean of the others.
    """
    return [row for row in range(len(columns.sheet.lines)) if not _is_remark(columns, row)]


def designs_in(columns: Columns, rows: list[int]) -> list[Design]:
    """The canonical design in each row."""
    designs = values_in(columns, rows)
    for row, design in zip(rows, designs, strict=True):
        for name in columns.problem.space.lacking(design):
            if name not in columns.place:
                raise InputError(f"{columns.sheet.name} has no column for {name!r}. Add one.")
            raise columns.sheet.error(row, columns.place[name], "is no value. Fill in the cell.")
    return list(map(columns.problem.space.canonical, designs))


def values_in(columns: Columns, rows: list[int]) -> list[Design]:
    """For each row, the canonical values of the variables that are filled in."""
    sheet, found = columns.sheet, [Design() for _ in rows]
    for name, variable in columns.problem.variables.items():
        values, place = columns.values(name), columns.place[name]
        for row, design in zip(rows, found, strict=True):
            if values[row] is not None:
                try:
                    design[name] = variable.canonical(values[row])
                except InputError as error:
                    cause = str(error).removeprefix(f"{values[row]!r} ")
                    raise sheet.error(row, place, cause) from None
            elif not cells.is_missing(cell := columns[name][row]):
                raise sheet.error(row, place, _why_no_number(cell))
    return found


def label_column(columns: Columns) -> int | None:
    return next((i for i in columns.unclaimed() if loose(columns.titles[i]) in _LABEL_TITLES), None)


def labels_in(columns: Columns, rows: list[int]) -> list[str | None]:
    if (index := label_column(columns)) is None:
        return [None] * len(rows)
    column = columns.sheet.columns[index]
    texts = ("" if column[row] is None else str(column[row]).strip() for row in rows)
    return [(cells.unguarded(text) if columns.sheet.separator else text) or None for text in texts]


def _why_no_number(cell: object) -> str:
    readings = [numerals.number(cell, mark) for mark in ".,"]
    if None not in readings and numerals.either_number(cell) is None:
        return AMBIGUOUS
    return "is not a finite number. Remove any unit."


def _is_remark(columns: Columns, row: int) -> bool:
    variables = columns.problem.variables
    texts = {name: columns.text(name, row).strip() for name in variables}
    filled = {name: text for name, text in texts.items() if not cells.is_missing(text)}
    if all(text == columns.sheet.titles[columns.place[n]].strip() for n, text in filled.items()):
        return True
    first = str(columns.sheet.columns[0][row]).strip()
    is_choice = any(columns.place[name] == 0 for name in variables if name not in columns.reals)
    if not is_choice and (first.startswith("# ") or first.casefold().rstrip(":") in _FOOTERS):
        return True
    if not columns.reals or any(columns.numbers[name][row] is not None for name in columns.reals):
        return False
    if names_branch(columns, row):
        return False
    are_units = row == 0 and not any(text[0].isdigit() for text in filled.values())
    is_footnote = len(variables) > 1 and list(filled.values()) == [first] and first[0].isalpha()
    return are_units or is_footnote
