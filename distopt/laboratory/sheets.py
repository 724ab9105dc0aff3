"""The rows of a sheet: blank as they go out, and as they come back filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from distopt.analysis.columns import unused
from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Trial
from distopt.core.variables import Design
from distopt.errors import InputError
from distopt.laboratory import ids
from distopt.tables import cells, designs, statuses
from distopt.tables.columns import Columns
from distopt.tables.layout import other_rows
from distopt.tables.reader import PARTIAL, Reader
from distopt.tables.sheet import load
from distopt.tables.titles import match


def blank_rows(trials: Sequence[Trial], problem: Problem, tag: str) -> list[dict[str, Any]]:
    labelled = any(trial.label for trial in trials)
    label = unused("label", [*problem.variables, *problem.measured])
    return [
        {"id": ids.written(trial.id, tag)}
        | ({label: trial.label or None} if labelled else {})
        | dict(zip(problem.variables, problem.space.shown(trial.x), strict=True))
        | dict.fromkeys([*problem.measured, "status"])
        for trial in trials
    ]


@dataclass(frozen=True)
class Row:
    place: str  # Such as "line 7".
    id: str  # As written, or empty for a design of the user's own.
    values: Design  # Of the variables that are filled in.
    outcome: Outcome | None  # None until the row holds a whole result.
    label: str


class FilledSheet(Reader):
    """`rows` are those that stand for runs."""

    where = "on its sheet"

    def __init__(self, source: object, problem: Problem) -> None:
        names = [*problem.variables, *problem.measured]
        sheet = load(source, names)
        # A data frame's blank cells are NaN, so here NaN must not count as a result.
        sheet = replace(sheet, columns=[list(map(_without_nan, c)) for c in sheet.columns])
        # With ids, the variables may be left out. If only some are, a title is likely misspelt.
        found = match(sheet.titles, [*names, "id"])
        by_id_alone = "id" in found and found.keys().isdisjoint(problem.variables)
        super().__init__(Columns(sheet, problem, problem.variables if by_id_alone else ()))
        if self.columns.is_export:
            raise InputError(
                f"{sheet.name} is an export, and no sheet. To learn from another study's results, "
                "give it as `initial`. To correct a result, tell a row with its id."
            )
        if len(found.get("id", ())) > 1:
            raise InputError(f"{sheet.name} has two columns titled 'id'. Rename your own.")
        self._ids = [""] * len(sheet.lines)
        if "id" in found:
            column = sheet.columns[found["id"][0]]
            self._ids = ["" if cells.is_missing(cell) else str(cell).strip() for cell in column]
        ours = {*found.get("id", ()), designs.label_column(self.columns)}
        self.extras = {t: v for t, v in self.extras.items() if self.extra_columns[t] not in ours}
        self.rows = self._rows()

    def _rows(self) -> list[Row]:
        columns, sheet, rows = self.columns, self.sheet, self._runs()
        stated = statuses.stated(columns, self.status_columns, rows, self.where)
        for name in self.problem.measured:
            self._check_unread(name, rows, stated)
        values, labels = designs.values_in(columns, rows), designs.labels_in(columns, rows)
        return [
            Row(
                f"{sheet.unit} {sheet.lines[row]}",
                self._ids[row],
                x,
                self._result(row, x, *stated.get(row, ("ok", ""))),
                label or "",
            )
            for row, x, label in zip(rows, values, labels, strict=True)
        ]

    def _runs(self) -> list[int]:
        rows = range(len(self.sheet.lines))
        others = other_rows(self.columns, self.status_columns) if self.problem.variables else {}
        others = {row: what for row, what in others.items() if not ids.parsed(self._ids[row])}
        for row in sorted(others):
            self.remark(f"skipped as {others[row]}", row)
        return [row for row in rows if row not in others]

    def _result(self, row: int, x: Design, meaning: str, reason: str) -> Outcome | None:
        columns, names = self.columns, self.problem.measured
        given = {name: columns.numbers[name][row] for name in names}
        given |= {title: column[row] for title, column in self.extras.items()}
        outputs = {name: value for name, value in given.items() if value is not None}
        blank = [name for name in names if name not in outputs]
        begun = any(columns.text(name, row).strip() for name in names)
        if meaning == "excluded":
            self.remark("marked excluded, and not stored (`distopt exclude` retracts one)", row)
        elif meaning == "pending":
            if begun:
                self.remark("not stored, since the status says that it is not finished", row)
        elif meaning != "ok" or not blank:
            return self._outcome(row, meaning, reason, x, outputs)
        elif len(blank) < len(names) and columns.text("status", row).strip():
            self.remark(PARTIAL, row)
            return self._outcome(row, meaning, reason, x, outputs)
        elif begun or columns.text("status", row).strip():
            lacking, word = ", ".join(map(repr, blank[:5])), "done or failed" if begun else "failed"
            self.remark(f"not stored, for lack of {lacking} or a status such as {word}", row)
        elif not self._ids[row]:
            self.remark("skipped, with neither an id nor a result", row)
        return None


def _without_nan(cell: object) -> object:
    if isinstance(cell, str):
        return "" if cell.strip().casefold() == "nan" else cell
    return None if cell != cell else cell
