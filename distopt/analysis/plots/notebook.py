"""A result as a notebook shows it: the summary and the front, with no scripts."""

from html import escape
from typing import Any

from distopt.core.text import clipped, digits_apart, shown

_MOST_COLUMNS = 30


def as_html(summary: str, rows: list[dict[str, Any]], names: list[str], on_front: int) -> str:
    """The summary, and a table of the columns `names` of `rows`, which come from the front."""
    parts = [f"<p>{escape(shown(summary))}</p>"]
    if rows:
        names = names[:_MOST_COLUMNS]
        head = "".join(f"<th>{_cell(name)}</th>" for name in names)
        digits = {name: digits_apart(row[name] for row in rows) for name in names}
        lines = ("".join(f"<td>{_cell(row[n], digits[n])}</td>" for n in names) for row in rows)
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        parts += [
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>",
            f"<p><small>{len(rows)} of {on_front} on the front, the recommended design first. "
            "See <code>.front</code> and <code>.figures()</code>.</small></p>",
        ]
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cell(value: object, digits: int = 5) -> str:
    return escape(clipped(shown(value, digits), 60))
