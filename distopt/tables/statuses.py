"""What a table says became of each run: "ok", "failed", "infeasible", "excluded" or "pending"."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from distopt.tables import cells, dialects
from distopt.tables.columns import Columns
from distopt.tables.titles import loose

_WORDS = {
    "ok": "feasible violated approximate success successful succeeded done complete completed "
    "converged finished pass passed valid true yes",
    "failed": "fail failure error err crash crashed timeout timedout aborted killed diverged "
    "notconverged unconverged outofmemory nodefail false no",
    "infeasible": "invalid",
    "excluded": "retracted",
    # A run that was stopped early may show values, but they are not its result.
    "pending": "running waiting queued planned notrun skipped cancelled canceled pruned "
    "earlystopped abandoned stale candidate staged dispatched",
}
_MEANINGS = {word: key for key, words in _WORDS.items() for word in (key, *words.split())}
_ENUM = re.compile(r"^\W*(<class '[\w.]+'>|<enum '\w+'>|Trial(State|Status))\.")
# Columns of yes and no: the answer that is bad, and what it then means.
_FLAGS = {
    **dict.fromkeys(["converged", "success", "successful", "succeeded", "ok"], (False, "failed")),
    **dict.fromkeys(["failed", "diverged", "crashed"], (True, "failed")),
    **dict.fromkeys(["feasible", "valid"], (False, "infeasible")),
    **dict.fromkeys(["infeasible", "invalid"], (True, "infeasible")),
}
_ANSWERS = {
    **dict.fromkeys(["true", ".true.", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", ".false.", "f", "no", "n", "0", "0.0"], False),
}
_EXIT_CODE = re.compile(r"(exit|return)_?code")
_REMARKS = re.compile(r"(result|error|note|comment|remark|message)s?")


@functools.lru_cache(maxsize=256)
def meaning_of(text: str) -> str | None:
    """What a status means, be it "Timed out", "failed: no licence" or "TrialState.FAIL"."""
    text = _ENUM.sub("", unicodedata.normalize("NFKC", text[:200])).casefold()
    parts = ("".join(filter(str.isalpha, part)) for part in re.split(r"[:(]| by ", text))
    head, *details = parts
    # A run that is "done (not converged)" has failed.
    if _MEANINGS.get(head) == "ok" and any(map(_names_a_failure, details)):
        return "failed"
    return _MEANINGS.get(head)


def status_columns(columns: Columns) -> list[int]:
    """The columns that give the runs' statuses."""
    found = [columns.place["status"]] if "status" in columns.place else []
    if columns.is_export:  # Any other column of an export is a simulator's output.
        return found
    titles = {index: loose(columns.titles[index]) for index in columns.unclaimed()}
    # "State" or "Run status" may mean anything, so its cells must show that it is a status.
    guessed = [
        index
        for index, title in titles.items()
        if title != "trial_status"
        and title.rpartition("_")[2] in ("status", "state", "outcome")
        and any(_names_a_status(cell) for cell in set(map(str, columns.sheet.columns[index])))
    ]
    # Optuna's or Ax's own status comes last, so that it has the last word.
    return (found or guessed) + [i for i, title in titles.items() if title == "trial_status"]


def stated(
    columns: Columns, indices: list[int], rows: list[int], where: str
) -> dict[int, tuple[str, str]]:
    """For each row that is not "ok", the meaning of its status and a reason to give for it."""
    sheet, found = columns.sheet, {}
    for index in columns.unclaimed() if dialects.is_optuna(sheet.titles) else ():
        title = sheet.titles[index].strip()
        # The study lacks this constraint, which may be a flag for values that are made up.
        for row in dialects.broken_constraints(title, sheet.columns[index]):
            found[row] = "infeasible", f"{title} is above 0 {where}"
    for index in () if columns.is_export else columns.unclaimed():
        found |= _flagged(columns.titles[index], sheet.columns[index], rows)
    for index in indices:
        column = sheet.columns[index]
        for row in rows:
            meaning = meaning_of(str(column[row]))
            if meaning is None and not cells.is_missing(column[row]):
                raise sheet.error(
                    row,
                    index,
                    "is no status that distopt knows. Write ok, failed, infeasible or pending, "
                    "or rename the column if it means something else.",
                )
            if meaning and meaning != "ok":
                found[row] = meaning, f"marked {str(column[row]).strip()[:80]} {where}"
    return found


def _flagged(title: str, column: Sequence[object], rows: list[int]) -> dict[int, tuple[str, str]]:
    """The rows that a column such as `converged`, `exit code` or `notes` marks as bad."""
    key = loose(title).removeprefix("is_").rstrip("?")
    if not (key in _FLAGS or _EXIT_CODE.fullmatch(key) or _REMARKS.fullmatch(key)):
        return {}
    texts = {row: str(column[row]).strip() for row in rows if not cells.is_missing(column[row])}
    if key in _FLAGS:
        bad, meaning = _FLAGS[key]
        answers = {text: _ANSWERS.get(text.casefold()) for text in set(texts.values())}
        # With other numbers it is a count, such as that of the failed elements.
        is_count = any(text.isdigit() and answer is None for text, answer in answers.items())
        marks = {text for text, answer in answers.items() if answer is bad and not is_count}
    elif _EXIT_CODE.fullmatch(key):
        meaning, marks = "failed", {t for t in set(texts.values()) if re.match(r"-?[1-9]", t)}
    else:
        meaning, marks = "failed", set(filter(_names_a_failure, set(texts.values())))
    return {
        row: (meaning, f"{title.strip()} is {text[:80]} in earlier results")
        for row, text in texts.items()
        if text in marks
    }


def _names_a_failure(text: str) -> bool:
    return _names_a_status(text) and meaning_of(text) == "failed"


def _names_a_status(text: str) -> bool:
    return text.strip().casefold() not in ("true", "false", "yes", "no") and bool(meaning_of(text))
