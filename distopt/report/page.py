"""A page as a tree of blocks, written as one HTML file that opens offline.

Every string in a block is shown as text. Text inside a figure must go through `theme.label`.
"""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from distopt.analysis.plots.theme import DARK, GREY, INK, RULE, Figure
from distopt.core.atomic import replacing
from distopt.core.text import shown
from distopt.errors import DistoptError, InputError


@dataclass(frozen=True)
class Text:
    """`style` is "" for a paragraph, "lead" for the answer, or "note" for small print."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class Facts:
    """A strip of headline figures, each (what, value, remark)."""

    facts: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Trials:
    """A table's cell that, when clicked, lists these trials in the explorer."""

    text: str
    ids: Sequence[int]


@dataclass(frozen=True)
class Table:
    """Numbers are rounded. `align` has an "l" or "r" a column; by default numbers go right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    align: str = ""

    def is_right(self, column: int) -> bool:
        if self.align:
            return self.align[column] == "r"
        return any(isinstance(row[column], int | float) for row in self.rows)


@dataclass(frozen=True)
class Plot:
    """A figure from `theme.figure`."""

    figure: Figure


@dataclass(frozen=True)
class Explorer:
    """Views of designs, linked to a sortable table. A trace's `customdata` holds trial ids."""

    views: Mapping[str, Figure]
    table: Mapping[str, Any]


@dataclass(frozen=True)
class Card:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Row:
    """Blocks side by side, as far as the window allows. `wide_first` gives the first more room."""

    blocks: Sequence["Block"]
    wide_first: bool = False


@dataclass(frozen=True)
class Section:
    """A part of the page, with a link in its header."""

    title: str
    blocks: Sequence["Block"]


Block = Text | Facts | Table | Plot | Explorer | Card | Row | Section


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    blocks: Sequence[Block]

    def html(self) -> str:
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("distopt.report", "assets"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"shown": shown, "data": embedded, "kind": _kind}
        plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
        template = environment.get_template("page.html")
        colours = {"ink": INK, "grey": GREY, "rule": RULE, "dark": DARK}
        return template.render(page=self, plotly=plotly.read_text("utf-8"), colours=colours)

    def write(self, path: str | os.PathLike[str]) -> Path:
        return write_html(self.html(), checked_path(path))


def write_html(text: str, path: Path) -> Path:
    """Replace the file in one step, so that a browser never reads half of it."""
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise DistoptError(f"Cannot write {path}: {error.strerror or error}.") from None
    return path


def checked_path(path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"Cannot write a report to {path}: name a file that ends in .html.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write a report to {path}: its directory does not exist.")
    return path


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def embedded(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    text = json.dumps(_plain(value), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, np.ndarray):
        floating = value.dtype.kind == "f"
        return (np.where(np.isfinite(value), value, np.array(None)) if floating else value).tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return _plain(value.item()) if isinstance(value, np.generic) else value


def _kind(block: object) -> str:
    return type(block).__name__
