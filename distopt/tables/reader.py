"""What every reader of a table of runs shares: each row's outcome, and remarks on rows."""

from typing import Any

from distopt.core import numerals
from distopt.core.trials import MAX_REASON, Outcome, Record, Status, Trial, Verdict, judge
from distopt.core.variables import Design
from distopt.tables import cells, statuses
from distopt.tables.columns import HIDDEN_OUTCOME, Columns

AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Save the file without thousands "
    "separators, and with one kind of decimal mark."
)
PARTIAL = "with a blank output, kept off the front but learnt from"
_LINES_SHOWN = 8


class Reader:
    """`extras` are the columns that the problem does not name, by title."""

    where = "in earlier results"  # Ends the reason of a row that has only a status.

    def __init__(self, columns: Columns) -> None:
        self.columns, self.sheet, self.problem = columns, columns.sheet, columns.problem
        self.remarks: dict[str, list[int]] = {}
        self.status_columns = statuses.status_columns(columns)
        self.extra_columns: dict[str, int] = {}
        for index in columns.unclaimed():
            title = columns.titles[index]
            while title in self.extra_columns or title in columns.place:
                title += "_"
            # An export's formulas were computed, and are computed again.
            computed = columns.is_export and title in self.problem.formulas
            if index not in self.status_columns and not computed:
                self.extra_columns[title] = index
        self.extras = {title: columns.extra(index) for title, index in self.extra_columns.items()}

    def remarked(self) -> list[str]:
        """A sentence for each kind of remark, with its lines."""
        notes = []
        for what, lines in self.remarks.items():
            plural = "s" if len(lines) > 1 else ""
            shown = ", ".join(map(str, lines[:_LINES_SHOWN]))
            if len(lines) > _LINES_SHOWN:
                shown += f" and {len(lines) - _LINES_SHOWN:,} more"
            notes.append(
                f"{self.sheet.name}: {len(lines):,} row{plural} {what}: "
                f"{self.sheet.unit}{plural} {shown}."
            )
        return notes

    def remark(self, what: str, row: int) -> None:
        self.remarks.setdefault(what, []).append(self.sheet.lines[row])

    def _check_unread(self, name: str, rows: list[int], stated: dict[int, tuple[str, str]]) -> None:
        """Refuse cells that gave no number, unless they are blank or say that the run failed."""
        column, numbers = self.columns[name], self.columns.numbers[name]
        is_output = name not in self.problem.variables
        for row in rows:
            if numbers[row] is not None or cells.is_missing(cell := column[row]):
                continue
            said = statuses.meaning_of(str(cell))
            if numerals.number(cell, ".") is not None and numerals.number(cell, ",") is not None:
                cause = AMBIGUOUS
            elif is_output and row in stated:
                continue
            elif is_output and said in ("failed", "infeasible", "pending"):
                stated[row] = said, f"marked {said} {self.where}"
                continue
            else:
                cause = "is not a number. Remove any unit, or leave the cell blank."
            raise self.sheet.error(row, self.columns.place[name], cause)

    def _outcome(
        self, row: int, meaning: str, reason: str, x: Design, outputs: dict[str, Any]
    ) -> Outcome:
        worked = Outcome(Verdict.OK, outputs)
        if meaning == "ok":
            return worked
        if meaning == "excluded":
            verdict, _, reason = self.columns.text(HIDDEN_OUTCOME, row).partition(": ")
            hidden = verdict in (Verdict.FAILED, Verdict.INFEASIBLE)
            return Outcome(Verdict(verdict), outputs, reason) if hidden else worked
        given = self.columns.text("reason", row)[:MAX_REASON]
        if meaning == "infeasible":
            # Where the numbers show why, they are judged anew, so that a changed limit counts.
            trial = Trial(0, self.problem.space.completed(x))
            [(status, why)] = judge(self.problem, [Record(trial, worked)])
            if status == Status.VIOLATED and not self.columns.is_export:
                return worked
            if status == Status.INFEASIBLE and given in ("", why):
                return worked
        return Outcome(
            Verdict(meaning), outputs, given if given or self.columns.is_export else reason
        )
