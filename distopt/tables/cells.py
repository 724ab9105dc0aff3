"""What the text in a spreadsheet's cell means, and how to keep text from meaning more."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

# What people and spreadsheets put where there is no value.
_MISSING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "n.a.", "none", "null", "<na>"}
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_TIDY = str.maketrans({"\u2212": "-", "\u2019": " ", "'": " ", "\u00a0": " ", "\u202f": " "})
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+)(?:[{mark}]\d*)?(?:[eEdD][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_WHOLE = re.compile(r"-?(?:0|[1-9]\d{0,17})")
_PADDED = re.compile(r"\+|-?0\d|\d{19,}$")
# A spreadsheet set to another separator starts a new cell after `;`, a tab or a line break.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_RISKY = re.compile(_CELL_START + r"(?=[ \"]*[-=+@'\uff1d])|^(?=\s)")
_GUARD = re.compile(_CELL_START + "'")


def is_missing(cell: object) -> bool:
    if not isinstance(cell, str):
        return cell is None
    return cell.strip().casefold() in _MISSING or bool(_FORMULA_ERROR.fullmatch(cell))


def number(cell: object, mark: str) -> float | None:
    """The cell as a number whose decimal mark is `mark`, or None if it is not one."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float | Decimal) else None
    text = cell.strip() if cell.isascii() and "'" not in cell else cell.translate(_TIDY).strip()
    if _WRITTEN[mark].fullmatch(text):
        text = text.replace("," if mark == "." else ".", "").replace(" ", "").replace(",", ".")
        text = text.replace("d", "e").replace("D", "e")
    elif not text.lstrip("+-").isalpha():  # Only nan and inf are left to be numbers.
        return None
    try:
        return float(text)
    except ValueError:
        return None


def decimal_marks(column: Sequence[Any]) -> set[str]:
    """The decimal marks that the column proves: 1,5 proves a comma, but 1,500 proves nothing."""
    texts = [cell for cell in column if isinstance(cell, str)]
    proven = set()
    for mark, other in (".,", ",."):
        # Either it has its own mark where no thousands separator can be, or it has two of those.
        suspects = (text for text in texts if mark in text or text.count(other) > 1)
        if any(number(t, other) is None and number(t, mark) is not None for t in suspects):
            proven.add(mark)
    return proven


def either_number(cell: object) -> float | None:
    """The cell's number if it is the same, or there is only one, under the two decimal marks."""
    point, comma = number(cell, "."), number(cell, ",")
    if point is None or comma is None:
        return comma if point is None else point
    return point if point == comma or math.isnan(point) else None


def typed(column: Sequence[str], mark: str) -> list[Any] | None:
    """A column of text as whole numbers, numbers or booleans; None if it is best left as text."""
    filled = [cell for cell in column if cell]
    if all(map(_WHOLE.fullmatch, filled)):
        return [int(cell) if cell else None for cell in column]
    if all(cell.casefold() in ("true", "false") for cell in filled):
        return [cell.casefold() == "true" if cell else None for cell in column]
    values = []
    for cell in column:
        value = number(cell, mark) if cell else None
        if cell and (value is None or cell[0] == "'" or _PADDED.match(cell)):
            return None
        values.append(value)
    return values


def guarded(texts: Iterable[str | None], *, always: bool = False) -> list[str | None]:
    """The texts with an apostrophe wherever a spreadsheet might see a formula, or `always`."""
    marked = (text and _RISKY.sub("'", text) for text in texts)
    return [
        f"'{text}" if always and text is not None and not text.startswith("'") else text
        for text in marked
    ]


def unguarded(text: str) -> str:
    return _GUARD.sub("", text) if "'" in text else text
