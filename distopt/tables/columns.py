"""A sheet's columns as the variables and outputs of a problem: where each is, and its values."""

import contextlib
import copy
import difflib
import json
import math
import unicodedata
from collections.abc import Container, Sequence
from decimal import Decimal
from typing import Any

from distopt.core import numerals
from distopt.core.problem import RESERVED, Problem
from distopt.core.variables import Choice, Fixed, Real, is_number, options_of
from distopt.errors import InputError, near_miss
from distopt.tables import cells, dialects
from distopt.tables.sheet import Sheet
from distopt.tables.titles import in_other_unit, match, other_unit, unit_of

# An export adds this for excluded rows, whose status hides that the run failed.
HIDDEN_OUTCOME = "trial_outcome"


class Columns:
    """`place` is the column of each name, and `numbers` holds those that must be numeric.

    `problem` is without the names that have no column, and are `optional`, conditional or
    have a default.
    """

    def __init__(self, sheet: Sheet, problem: Problem, optional: Container[str] = ()) -> None:
        declared, problem = problem.variables, _as_stated(sheet, problem, optional)
        self.sheet, self.problem = sheet, problem
        self.needed = [*problem.variables, *problem.measured]
        self.titles = dialects.plain_titles(sheet.titles, self.needed)
        self.place = self._places()
        self.is_export = "trial_source" in self.place
        self.reals = [name for name, v in problem.variables.items() if is_number(v)]
        marks = {name: numerals.decimal_marks(self[name]) for name in self.reals + problem.measured}
        self._sheet_marks: set[str] = set().union(*marks.values())
        self.numbers = {name: self._numbers(self[name], proven) for name, proven in marks.items()}
        self._check_misspelt([name for name in declared if name not in problem.variables])
        self._check_units()
        self._check_measured()

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.sheet.columns[self.place[name]]

    def text(self, name: str, row: int) -> str:
        cell = self[name][row] if name in self.place else None
        text = "" if cell is None else str(cell)
        return cells.unguarded(text) if self.sheet.separator else text

    def unclaimed(self) -> list[int]:
        """The titled columns that hold nothing which the problem names."""
        claimed = set(self.place.values())
        return [
            index
            for index, title in enumerate(self.titles)
            if index not in claimed and title.strip() and not title.startswith("__index_level_")
        ]

    def values(self, name: str) -> list[Any]:
        """A variable's value in each row, or None where it is blank."""
        variable = self.problem.variables[name]
        if isinstance(variable, Choice):
            return self._choices(name, variable)
        if isinstance(variable, Fixed) and name not in self.reals:
            options = [True, False] if isinstance(variable.value, bool) else options_of(variable)
            return self._choices(name, Choice(options))
        finite = [
            n + 0.0 if n is not None and math.isfinite(n) else None for n in self.numbers[name]
        ]
        if isinstance(variable, Real) and variable.step is None and not variable.periodic:
            return finite
        known = {n: None if n is None else variable.canonical(n) for n in set(finite)}
        return [known[n] for n in finite]

    def extra(self, index: int) -> list[Any]:
        """The values of a column that the problem does not name, with the type that fits them."""
        column = self.sheet.columns[index]
        if not self.sheet.separator:
            return list(map(_plain, column))
        if not self.is_export:
            column = [cell.strip() for cell in column]
        typed = cells.typed(column, self._mark(set()) or ".")
        return typed or [cells.unguarded(cell) if cell else None for cell in column]

    def _places(self) -> dict[str, int]:
        sheet = self.sheet
        found = match(self.titles, [*self.needed, *RESERVED, HIDDEN_OUTCOME, "trial_directory"])
        found |= dialects.further_columns(sheet.titles, found, self.problem)
        if missing := [name for name in self.needed if name not in found]:
            used = {column for columns in found.values() for column in columns}
            spare = [title[:60] for i, title in enumerate(self.titles) if title and i not in used]
            for title in spare:
                if in_other_unit(missing[0], title):
                    self._check_unit(missing[0], title, unit_of(title))
            remedy = "" if missing[0] in self.problem.variables else dialects.remedy(sheet.titles)
            if missing[0] in self.problem.measured and not remedy:
                remedy = f"{near_miss(missing[0], spare)} If the runs lack it, add an empty one."
            raise InputError(
                f"{sheet.name} has no column for {', '.join(map(repr, missing[:10]))}. It needs "
                "one for each variable, and each output that an objective or a constraint uses. "
                f"{remedy.strip() or near_miss(missing[0], spare)}"
            )
        for name in (*self.needed, "status"):
            if len(found.get(name, ())) > 1:
                twins = " and ".join(repr(sheet.titles[column]) for column in found[name][:2])
                raise InputError(f"{sheet.name} has two columns for {name!r}: {twins}. Rename one.")
        for name in dialects.AX_REASONS:
            if name in self.titles and name not in found:
                found.setdefault("reason", [self.titles.index(name)])
        if "trial_source" not in found:
            found.pop("id", None)  # Not an export's, so it is the user's own label, and is kept.
        return {name: columns[0] for name, columns in found.items()}

    def _check_misspelt(self, absent: list[str]) -> None:
        """Refuse to do without a variable's column where another seems to hold its values."""
        titles = {self.titles[index].casefold(): self.titles[index] for index in self.unclaimed()}
        for name in () if self.is_export else absent:
            if close := difflib.get_close_matches(name.casefold(), titles, n=1, cutoff=0.8):
                raise InputError(
                    f"{self.sheet.name} has no column for {name!r}, but has {titles[close[0]]!r}. "
                    f"Rename that column if it is the same, or else add one for {name!r}."
                )

    def _check_units(self) -> None:
        """Refuse a unit, in a title or in a row below it, that is not the one in the name."""
        has_unit_row = self.sheet.lines and all(c[0] is None for c in self.numbers.values())
        for name in self.numbers:
            title = self.sheet.titles[self.place[name]]
            below = self.text(name, 0).strip() if has_unit_row else ""
            for unit in (unit_of(title), "" if cells.is_missing(below) else below.strip("()[]")):
                self._check_unit(name, title, unit)

    def _check_unit(self, name: str, title: str, unit: str) -> None:
        if own := other_unit(name, unit):
            raise InputError(
                f"{self.sheet.name}: the column {title!r} is in {unit}, but the study's "
                f"{name!r} is in {own}. Convert the column and correct its unit."
            )

    def _check_measured(self) -> None:
        """Refuse the front of a noisy study, in which each output is followed by its `_std`."""
        problem, titles = self.problem, [*self.titles, ""]
        if not (outputs := [name for name in problem.outputs if name in problem.measured]):
            return
        paired = all(titles[self.place[name] + 1].rstrip("_") == f"{name}_std" for name in outputs)
        # A lone output may be followed by the simulator's own `_std`, but its front has one row.
        if self.is_export and paired and (len(problem.outputs) > 1 or len(self.sheet.lines) == 1):
            raise InputError(
                f"{self.sheet.name} is the front of a noisy study, and holds estimates in place of "
                "results. Export the whole study, without --front."
            )

    def _mark(self, proven: set[str]) -> str | None:
        """The decimal mark of a column that proves these, or None if 1,234 could be either."""
        marks = proven or self._sheet_marks
        return next(iter(marks)) if len(marks) == 1 else None

    def _numbers(self, column: Sequence[Any], proven: set[str]) -> list[float | None]:
        mark = self._mark(proven)
        # Most columns are plain, and `float` reads those several times faster.
        with contextlib.suppress(TypeError, ValueError):
            if mark == "," and self.sheet.separator and "." not in "".join(column):
                return [float(cell.replace(",", ".")) if cell else None for cell in column]
            if mark == "." or str not in set(map(type, column)):
                return [None if cell in (None, "") else float(cell) for cell in column]
        if mark:
            return [numerals.number(cell, mark) for cell in column]
        # Where nothing proves either, the separator tells which mark is usual.
        usual, other = ",." if self.sheet.separator == ";" else ".,"
        return [
            numerals.either_number(cell)
            if self._sheet_marks or other in str(cell)
            else numerals.number(cell, usual)
            for cell in column
        ]

    def _choices(self, name: str, variable: Choice) -> list[Any]:
        exact = {str(choice): choice for choice in variable.choices}
        loose: dict[object, list[Any]] = {}
        for choice in variable.choices:
            for key in _loose_keys(choice, "."):
                loose.setdefault(key, []).append(choice)
        mark = self._mark(set()) or "."

        def choice_of(row: int) -> Any:
            cell, text = self[name][row], self.text(name, row)
            for written in (text, str(cell)) if cell is not None else ():
                if written in exact:
                    return exact[written]
            for key in _loose_keys(text, mark):
                if len(found := loose.get(key, [])) > 1:
                    raise self.sheet.error(row, self.place[name], f"could be any of {found[:5]}.")
                if found:
                    return found[0]
            if cells.is_missing(cell) or cell != cell:
                return None
            # No choice of today's problem: the row is kept, as excluded.
            return cell if isinstance(cell, int | float) else text

        texts = list(map(repr, self[name]))
        first = {text: row for row, text in reversed(list(enumerate(texts)))}
        chosen = {text: choice_of(row) for text, row in first.items()}
        return [chosen[text] for text in texts]


def _as_stated(sheet: Sheet, problem: Problem, optional: Container[str]) -> Problem:
    names = [*problem.variables, *problem.measured]
    found = match(dialects.plain_titles(sheet.titles, names), names)
    part = copy.copy(problem)
    part.variables = {
        name: variable
        for name, variable in problem.variables.items()
        if name in found
        or (variable.default is None and not variable.when and name not in optional)
    }
    part.measured = [name for name in problem.measured if name in found or name not in optional]
    return part


def _loose_keys(value: object, mark: str) -> list[object]:
    """What is left of a choice after a spreadsheet has changed its case or taken it as a number."""
    text = unicodedata.normalize("NFKC", str(value)).strip(" \0").strip().casefold()
    number = numerals.number({"true": 1, "false": 0, "yes": 1, "no": 0}.get(text, text), mark)
    return [text] if number is None else [text, number]


def _plain(value: object) -> Any:
    if value is None or isinstance(value, float | int | str):
        return value
    return (
        float(value) if isinstance(value, Decimal) else json.loads(json.dumps(value, default=str))
    )
