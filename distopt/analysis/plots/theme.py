"""The style of all plots, and the escaping of users' text for plotly."""

import re
from collections.abc import Sequence
from typing import Any

from distopt.core.text import printable

Figure = dict[str, Any]
Trace = dict[str, Any]

INK, MUTED, RULE = "#1c2733", "#5f6b7a", "#e6e9ee"
BLUE, ORANGE, GREY = "#1f66b3", "#e07b12", "#a9b4c2"
# These stay apart under the common kinds of colour blindness.
SERIES = [BLUE, ORANGE, "#14967a", "#b8508f", "#56b4e9", "#8a6d1d", "#6a5acd", MUTED]
STATUS = {
    "feasible": "#6fa3d8",
    "violated": "#d9a521",
    "infeasible": "#8b6bb8",
    "failed": "#c8402f",
    "approximate": "#14967a",
    "excluded": MUTED,
}
PAPER, FAINT, GRID = "#ffffff", "#f6f7f9", "#d5dae1"
CHANCE = ["#f3cfc6", "#fbfaf7", "#cde1f5"]  # From none to certain.
STRONG = "#7fb0e0"
# What a page puts for a colour when the system is dark. The others suit both.
DARK = {
    INK: "#e4e9ef",
    MUTED: "#9aa7b6",
    RULE: "#2d3642",
    BLUE: "#5aa2ee",
    GREY: "#66727f",
    PAPER: "#1a2029",
    FAINT: "#222a35",
    GRID: "#3b4654",
    STRONG: "#2a68ab",
    **dict(zip(CHANCE, ["#5a2b25", "#23272d", "#1c3a5a"], strict=True)),
}

_AXIS = {
    "gridcolor": RULE,
    "linecolor": GREY,
    "zeroline": False,
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 5,
    "title": {"standoff": 10, "font": {"color": INK, "size": 13}},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, 'Segoe UI', Arial, sans-serif", "size": 12, "color": MUTED},
        "colorway": SERIES,
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "margin": {"l": 56, "r": 16, "t": 36, "b": 48},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "modebar": {"bgcolor": PAPER, "color": GREY, "activecolor": INK},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": GREY, "font": {"color": INK}},
    }
}
# Plotly reads tags and entities in any text, `%{...}` in hover templates and `$...$` as TeX.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>%$"}


def label(text: object, width: int = 40) -> str:
    """Users' text for any title, name, tick or hover template, cut to `width` characters."""
    return _shortened(text, width).translate(_ENTITIES)


def wrapped(text: object, width: int, lines: int = 3) -> str:
    """As `label`, on about this many lines, which end between words where they can."""
    found = [""]
    for word in re.findall(rf"[^\W_]{{1,{width}}}[\W_]?|.", _shortened(text, width * lines)):
        if found[-1] and len(found[-1] + word.rstrip()) > width:
            found.append("")
        found[-1] += word
    return "<br>".join(line.translate(_ENTITIES) for line in found)


def _shortened(text: object, width: int) -> str:
    """Cut in the middle, since long names tend to differ at an end."""
    line = " ".join(printable(text).split())
    return line if len(line) <= width else f"{line[: width // 3]}…{line[width // 3 + 1 - width :]}"


def scene_label(text: object, width: int = 40) -> str:
    """As `label`, for a 3-D scene: that reads tags but no entities, so look-alikes stand in."""
    text = _shortened(text, width).replace("%{", "% {")
    return text.translate({ord("<"): 0x2039, ord(">"): 0x203A})


def axis(title: object, **settings: Any) -> dict[str, Any]:
    """An axis whose title may be users' text."""
    return {"title": {"text": label(title, 60)}, **settings}


def figure(traces: Sequence[Trace], height: int = 340, **layout: Any) -> Figure:
    """What `plotly.graph_objects.Figure` and a page's `Plot` accept. Arrays may be NumPy's."""
    return {"data": list(traces), "layout": {"template": _TEMPLATE, "height": height, **layout}}


def series(index: int) -> str:
    return SERIES[index % len(SERIES)]


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and length of the unit for an axis that reaches `seconds`."""
    units = (("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0))
    return next((unit for unit in units if seconds >= 3 * unit[1]), ("seconds", 1.0))
