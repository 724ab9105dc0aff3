"""Which rows of a sheet are runs, and which are units, comments, repeated headers or summaries."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from distopt.core import numerals
from distopt.core.variables import Choice, options_of
from distopt.tables import cells
from distopt.tables.columns import Columns
from distopt.tables.statuses import meaning_of
from distopt.tables.summaries import FOOTER_ROWS, summary_rows
from distopt.tables.titles import loose

# For a target, or a summary that has gone stale, whose numbers do not give it away.
_LABELS = re.compile(
    r"((grand|sub)[ -]?)?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|"
    r"st(d|andard)?\W*dev(iation)?|std|target|goal|limit|requirement"
)
# How many rows, at each end of a long table, are searched for labels.
_SEARCHED = 1000


def other_rows(columns: Columns, statuses: Sequence[int]) -> dict[int, str]:
    """The rows that are not runs, each with what it is. `statuses` are the status columns."""
    sheet, numbers = columns.sheet, columns.numbers
    rows = range(len(sheet.lines))
    # A row with a status is a run, whatever it looks like.
    runs: dict[int, bool] = {}
    for index in statuses:
        meanings = enumerate(map(meaning_of, map(str, sheet.columns[index])))
        runs |= {row: meaning == "ok" for row, meaning in meanings if meaning}
    doubtful = {row for column in numbers.values() for row in rows if column[row] is None}
    doubtful = doubtful.union(rows[-FOOTER_ROWS:]).difference(runs)
    found = {row: "not a design" for row in doubtful if _is_text(columns, row)}
    rest = [row for row in rows if row not in found]
    if len(runs) == len(rest):
        return _without_other_header(columns, found)
    values = np.array(list(numbers.values()), float).T[rest]
    after_gap = np.flatnonzero(np.diff(np.array(sheet.lines)[rest]) > 1) + 1
    certain = {i: runs[row] for i, row in enumerate(rest) if row in runs}
    labelled = _labelled(columns, rest).difference(certain)
    summaries = summary_rows(values, len(columns.reals), labelled, after_gap.tolist(), certain)
    stale = {row for row in doubtful if _LABELS.fullmatch(_first_cell(columns, row).rstrip(":."))}
    summed = dict.fromkeys({*stale, *(rest[i] for i in summaries)}, "a summary of other rows")
    return _without_other_header(columns, summed | found)


def _without_other_header(columns: Columns, others: dict[int, str]) -> dict[int, str]:
    """`others`, unless one of them gives the runs below it other titles or other units."""
    sheet, places = columns.sheet, [columns.place[name] for name in columns.numbers]
    runs = [row for row in range(len(sheet.lines)) if row not in others] if others else []
    for row in sorted(row for row in others if runs and runs[0] < row < runs[-1]):
        texts = [sheet.columns[place][row] for place in places]
        is_comment = _first_cell(columns, row).startswith("# ")
        if is_comment or not all(_kind(t) == "text" and re.search(r"\w", str(t)) for t in texts):
            continue
        for place, text in zip(places, texts, strict=True):
            above = [sheet.titles[place], *sheet.columns[place][: runs[0]]]
            if loose(str(text)) not in {loose(str(cell)) for cell in above}:
                raise sheet.error(
                    row, place, "seems to head another table. Keep one table in the file."
                )
    return others


def _is_text(columns: Columns, row: int) -> bool:
    choices = [name for name in columns.problem.variables if name not in columns.reals]
    if _first_cell(columns, row).startswith("# "):
        return True
    if names_branch(columns, row):
        return False
    if not columns.reals:
        texts = {name: columns.text(name, row).strip() for name in choices}
        ruled = not any(texts.values())
        return ruled or all(text == name for name, text in texts.items())
    read = (numerals.number(columns[name][row], mark) for name in columns.numbers for mark in ".,")
    return all(number is None for number in read)


def names_branch(columns: Columns, row: int) -> bool:
    """Whether a row holds an option that decides what is active, and so may need no number."""
    return any(
        columns.text(name, row).strip().casefold() == str(option).casefold()
        for name, variable in columns.problem.space.conditions.parents.items()
        for option in options_of(variable)
    )


def _first_cell(columns: Columns, row: int) -> str:
    """The row's first cell in lower case, unless it is one of a variable's choices."""
    text = str(columns.sheet.columns[0][row]).strip().casefold()
    for name, variable in columns.problem.variables.items():
        if isinstance(variable, Choice) and columns.place[name] == 0:
            choices = (str(choice).strip().casefold() for choice in variable.choices)
            return "" if text in choices else text
    return text


def _labelled(columns: Columns, rows: list[int]) -> set[int]:
    """The positions in `rows` at which a column that is no output departs from its usual kind."""
    positions = range(len(rows))
    searched = sorted({*positions[:_SEARCHED], *positions[-_SEARCHED:]})
    problem, found = columns.problem, set()
    skipped = {columns.place.get(name) for name in (*problem.measured, "reason")}
    for name, variable in problem.variables.items():
        if variable.when:
            skipped.add(columns.place[name])
        elif isinstance(variable, Choice):
            chosen, known = columns.values(name), set(variable.choices)
            found |= {i for i in searched if chosen[rows[i]] not in known}
            skipped.add(columns.place[name])
    for index, column in enumerate(columns.sheet.columns):
        if index in skipped:
            continue
        kinds = [_kind(column[rows[i]]) for i in searched]
        counts = Counter(kinds)
        # In a short table the summaries may outnumber the runs, which alone have numbers.
        numbered = counts["number"] > 1 and len(kinds) - counts["number"] <= FOOTER_ROWS
        usual = "number" if numbered else counts.most_common()[0][0]
        # Notes and blanks mark nothing, except in the first column.
        if index == 0:
            found |= {i for i, kind in zip(searched, kinds, strict=True) if kind != usual}
        elif usual == "number":
            found |= {i for i, kind in zip(searched, kinds, strict=True) if kind == "text"}
    return found


def _kind(cell: Any) -> str:
    if cells.is_missing(cell):
        return "blank"
    is_number = numerals.number(cell, ".") is not None or numerals.number(cell, ",") is not None
    return "number" if is_number else "text"
