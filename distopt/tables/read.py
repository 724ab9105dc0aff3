"""Earlier results from a table: the design in each row, and what became of its run."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from distopt.core.problem import Problem
from distopt.core.trials import Outcome
from distopt.core.variables import Design
from distopt.errors import InputError
from distopt.tables import cells, contradictions, dialects, plans, statuses
from distopt.tables.columns import Columns
from distopt.tables.layout import other_rows
from distopt.tables.reader import PARTIAL, Reader
from distopt.tables.sheet import load

# The reasons for an exclusion that lie in the problem, and so may not hold for another one.
_OUT_OF_PROBLEM = re.compile(
    r"breaks the rule ['\"].*|has no value for .*"
    r"|[^:]* = .* is (outside its (bounds|choices)|not its fixed value .*)",
    re.S,
)


@dataclass(frozen=True)
class Imported:
    """Canonical designs with their outcomes, and notes on what was skipped or is excluded."""

    results: list[tuple[Design, Outcome]]
    notes: list[str]
    stated: list[tuple[Design, Outcome]]  # The same, before defaults were filled in.
    planned: list[Design]  # Those that the table asks to be run.


def read_results(source: object, problem: Problem) -> Imported:
    """Read a CSV, Parquet or JSON file, a workbook, or a table such as a DataFrame."""
    sheet = load(source, [*problem.variables, *problem.measured])
    if plan := plans.without_results(sheet, problem):
        return Imported([], plan.notes, [], plan.designs)
    return _Results(Columns(sheet, problem)).read()


class _Results(Reader):
    def read(self) -> Imported:
        columns, problem = self.columns, self.problem
        rows = self._runs()
        stated = statuses.stated(columns, self.status_columns, rows, self.where)
        for name in columns.numbers:
            self._check_unread(name, rows, stated)
        outputs = {name: columns.numbers[name] for name in problem.measured} | self.extras
        given = list(zip(*map(columns.values, problem.variables), strict=True))
        inactive = self._blank_inactive(given)
        designs = self._with_defaults(given, rows, inactive)
        # A conditional variable needs no column, as long as no row needs its value.
        absent = problem.space.conditions.of.keys() - {*problem.variables, *problem.space.defaults}
        answers = list(zip(*outputs.values(), strict=True)) if outputs else [()] * len(given)
        outcomes: dict[int, Outcome] = {}
        planned = []
        for row in rows:
            meaning, reason = stated.get(row, ("ok", ""))
            cells_of = zip(problem.variables, designs[row], strict=True)
            blank = {*absent, *(name for name, v in cells_of if v is None)} - inactive[row]
            if meaning == "pending" and not blank and plans.is_planned(self, row):
                planned.append(row)
            elif meaning == "pending":
                self.remark("skipped as not finished", row)
            elif meaning == "excluded" and not self._is_out_of_problem(row):
                self.remark("skipped as marked excluded", row)
            elif blank and meaning != "excluded":
                self.remark("skipped for a blank variable", row)
            elif meaning == "ok" and set(answers[row][: len(problem.measured)]) == {None}:
                self.remark("skipped for blank outputs, with no status that says it failed", row)
            else:
                if meaning == "ok" and None in answers[row][: len(problem.measured)]:
                    self.remark(PARTIAL, row)
                x, values = _filled(problem.variables, designs[row]), _filled(outputs, answers[row])
                outcomes[row] = self._outcome(row, meaning, reason, x, values)
        self._check_parameters(outcomes)
        for row in self._contradicted(outcomes, designs, stated):
            del outcomes[row]
        results = written = [(_filled(problem.variables, given[r]), o) for r, o in outcomes.items()]
        if problem.space.defaults:
            results = [(problem.space.completed(x), outcome) for x, outcome in written]
        plan = plans.of_rows(columns, planned)
        return Imported(results, self._notes(results, outcomes) + plan.notes, written, plan.designs)

    def _blank_inactive(self, designs: list[Any]) -> list[frozenset[str]]:
        """Clear the cells of the variables that are inactive in each row, and give their names."""
        names, space = self.problem.variables, self.problem.space
        inactive = [frozenset[str]()] * len(designs)
        for row, values in enumerate(designs if space.conditions else ()):
            x = _filled(names, values)
            inactive[row] = space.conditions.inactive(space.defaults | x)
            designs[row] = tuple(None if name in inactive[row] else x.get(name) for name in names)
        return inactive

    def _with_defaults(
        self, designs: list[Any], rows: list[int], inactive: list[frozenset[str]]
    ) -> list[Any]:
        """The designs with defaults in their blank cells. Each use of a default is noted."""
        columns, defaults = self.columns, self.problem.space.defaults
        names, designs = list(self.problem.variables), designs[:]
        for name, value in defaults.items():
            what = f"taken to have {name} = {value!r}, which is not stated"
            active = [row for row in rows if name not in inactive[row]]
            if name not in names:
                self.remarks |= {what: [self.sheet.lines[row] for row in active]} if active else {}
                continue
            i = names.index(name)
            for row in active:
                if designs[row][i] is None and cells.is_missing(columns[name][row]):
                    designs[row] = (*designs[row][:i], value, *designs[row][i + 1 :])
                    self.remark(what, row)
        return designs

    def _runs(self) -> list[int]:
        """The rows that stand for runs of the simulator."""
        sheet = self.sheet
        others = other_rows(self.columns, self.status_columns)
        interfaces = dialects.interfaces(sheet.titles, sheet.columns)
        for row, interface in enumerate(interfaces):
            if str(interface).startswith("APPROX_INTERFACE"):
                others[row] = "a prediction of Dakota's surrogate"
        models = sorted({str(name) for row, name in enumerate(interfaces) if row not in others})
        if len(models) > 1:
            raise InputError(
                f"{sheet.name} has results of the interfaces {', '.join(models[:10])}. Keep only "
                "the rows of the one that is this study's simulator."
            )
        for row in sorted(others):
            self.remark(f"skipped as {others[row]}", row)
        return [row for row in range(len(sheet.lines)) if row not in others]

    def _is_out_of_problem(self, row: int) -> bool:
        """Whether an excluded row is a sound result, unlike one that was retracted or doubted."""
        return bool(_OUT_OF_PROBLEM.fullmatch(self.columns.text("reason", row)))

    def _check_parameters(self, rows: Iterable[int]) -> None:
        """Refuse an Optuna parameter that varied but is no variable: it changed the results."""
        if not dialects.is_optuna(self.sheet.titles):
            return
        for title, index in self.extra_columns.items():
            values = {repr(self.extras[title][row]) for row in rows} - {"None"}
            if self.sheet.titles[index].strip().startswith("params_") and len(values) > 1:
                raise InputError(
                    f"{self.sheet.name}: the parameter {title!r} varied, but is no variable of "
                    "this study. Make it one, or keep only the rows that have the value which the "
                    "simulator now uses."
                )

    def _contradicted(
        self, outcomes: Mapping[int, Outcome], designs: list[Any], stated: Mapping[int, object]
    ) -> list[int]:
        """The rows that cannot be believed, since a design in the table has different outputs."""
        columns, problem = self.columns, self.problem
        if problem.noisy:
            return []
        rows = {row: outcome for row, outcome in outcomes.items() if row not in stated}
        groups = contradictions.contradicting(problem, rows, designs)
        if not groups:
            return []
        varied = contradictions.varied(groups, self.extras)
        first_output = min(columns.place[name] for name in problem.measured)
        inputs = [
            title
            for title in varied
            if not columns.is_export
            and contradictions.is_input(
                [self.extras[title][row] for row in rows],
                before_outputs=self.extra_columns[title] < first_output,
            )
        ]
        titles = ", ".join(map(repr, (inputs or varied)[:5]))
        if inputs:
            # The other rows depend on that column too, though no second row shows it.
            lines = " and ".join(str(self.sheet.lines[row]) for row in groups[0][:2])
            skipped = list(outcomes)
            what = (
                f"skipped, because {self.sheet.unit}s {lines} give one design different outputs, "
                f"and {titles} varied between them but is no variable (make it one, keep only the "
                "rows with the value that the simulator now uses, or declare the problem noisy)"
            )
        else:
            skipped = sorted(row for group in groups for row in group)
            cause = f"{titles} also varied between them; " if varied else ""
            what = (
                f"skipped for giving one design different outputs ({cause}keep the right row, or "
                "declare the problem noisy)"
            )
        for row in skipped:
            self.remark(what, row)
        return skipped

    def _notes(self, results: list[tuple[Design, Outcome]], rows: Iterable[int]) -> list[str]:
        objections = self.problem.space.objections([design for design, _ in results])
        first = next(filter(None, objections), "")[:200]
        for row, objection in zip(rows, objections, strict=True):
            if objection:
                self.remark(f"excluded by today's bounds or rules (the first: {first})", row)
        notes = [] if results else [f"{self.sheet.name} holds no results."]
        return notes + self.remarked()


def _filled(names: Iterable[str], values: tuple[Any, ...]) -> dict[str, Any]:
    if None in values:
        return {name: v for name, v in zip(names, values, strict=True) if v is not None}
    return dict(zip(names, values, strict=True))
