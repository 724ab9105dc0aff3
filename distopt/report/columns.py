"""One column of the explorer's table, with all that the page needs to show, plot and export it.

Whatever has to be escaped is escaped here, each for its place: the page only joins the pieces.
"""

import json
from collections.abc import Sequence
from typing import Any

from distopt.analysis.plots import theme
from distopt.analysis.where import spelled
from distopt.core.text import clipped, digits_apart, printable
from distopt.core.variables import Value
from distopt.tables.cells import guarded

Column = dict[str, Any]
_LONGEST_TEXT = 500


def column_of(
    name: str,
    role: str,
    values: list[Any],
    choices: Sequence[Value] = (),
    apart: Sequence[Sequence[int]] = (),
) -> Column:
    """Text is stored as indices of its `levels`, of which the `choices` are the first.

    Numbers get the digits that tell each group of rows in `apart` from each other.
    """
    column: Column = {
        "name": name,
        "role": role,
        "title": printable(name),
        "word": spelled(name),  # For a condition.
        "header": guarded([name])[0],  # For a spreadsheet.
        "label": theme.label(name),  # For a plot.
        "narrow": theme.wrapped(name, 11, 4),
    }
    kinds = {type(value) for value in (*values, *choices) if value is not None}
    if kinds <= {int, float}:
        digits = max((digits_apart(values[row] for row in rows) for rows in apart), default=5)
        return column | {"values": values, "digits": digits, "whole": float not in kinds}
    found = [None if value is None else _text(value) for value in values]
    texts = [text for text in dict.fromkeys([*map(_text, choices), *found]) if text is not None]
    place = {text: index for index, text in enumerate(texts)}
    if choices:
        column["literals"] = [repr(choice) for choice in choices]
        column["ticks"] = [theme.label(text, 16) for text in texts]
    else:
        texts = [clipped(text, _LONGEST_TEXT) for text in texts]
    column["values"] = [None if text is None else place[text] for text in found]
    column["levels"] = [printable(text) for text in texts]
    if (cells := guarded(texts)) != column["levels"]:
        column["cells"] = cells
    return column


def _text(value: object) -> str:
    """As a table of trials writes a column of mixed types."""
    return value if isinstance(value, str) else json.dumps(value)
