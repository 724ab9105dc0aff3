"""Designs in objective space: a plane, a cube, or parallel axes.

A trace's `customdata` holds trial ids and its `meta` its study and kind, to link it to a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.analysis.plots import theme
from distopt.analysis.plots.theme import Figure, Trace, label
from distopt.core.arrays import Floats, stream
from distopt.core.problem import Problem
from distopt.core.variables import Choice

MOST_POINTS = 1200  # Of one layer. A browser redraws more than this with a visible lag.
_MOST_LINES = 400  # More would merge into one block of colour.
_FAR = 3.0  # Points this many front widths away would squash the front, so they start out of view.
_IN_VIEW = ("front", "baseline")
_SYMBOLS = {
    "violated": "diamond-open",
    "infeasible": "x-thin",
    "failed": "x-thin",
    "approximate": "circle-open",
    "excluded": "square-open",
}


@dataclass(frozen=True)
class Layer:
    """Trials that are drawn alike. `kind` is "front", "chosen", "baseline" or a status."""

    name: str
    kind: str
    color: str
    table: pa.Table
    study: int = 0
    estimated: bool = False  # Each output is followed by its standard deviation.

    def thinned(self, most: int = MOST_POINTS) -> pa.Table:
        if len(self.table) <= most:
            return self.table
        rows = stream(0, "thin").choice(len(self.table), most, replace=False)
        return self.table.take(np.union1d(rows, [0, len(self.table) - 1]))

    def trace(self, **coordinates: Any) -> Trace:
        marker: dict[str, Any] = {"color": self.color, "size": 6 if len(self.table) < 300 else 4}
        if self.kind == "chosen":
            marker |= {"size": 15, "symbol": "circle-open", "line": {"width": 3}}
        elif self.kind == "baseline":
            marker |= {"size": 13, "symbol": "star"}
        elif self.kind == "front":
            marker |= {"size": 8 if len(self.table) < 100 else 5}
        elif self.kind in _SYMBOLS:
            marker |= {"symbol": _SYMBOLS[self.kind], "line": {"width": 1.2, "color": self.color}}
        return {
            "type": "scatter",
            "mode": "markers",
            "name": label(self.name),
            "legendgroup": f"{self.kind} {self.study}",
            "legendrank": {"front": 1, "chosen": 2}.get(self.kind, 3),
            "meta": {"study": self.study, "kind": self.kind},
            # Such results may be in another unit, and would stretch the axes.
            "visible": "legendonly" if self.kind == "excluded" else True,
            "marker": marker,
            "customdata": self.thinned()["id"].to_pylist(),
            **coordinates,
        }


def views(problem: Problem, layers: Sequence[Layer], height: int = 400) -> dict[str, Figure]:
    """The cube, if it suits the objectives, and the plane. The "chosen" layer comes last."""
    names = list(problem.objectives)
    fronts = [layer for layer in layers if layer.kind == "front" and len(layer.table)]
    plotted = [*(["id"] if len(names) == 1 else []), *names]
    if not any(np.isfinite(numbers(layer.table, names[0])).any() for layer in layers):
        plotted = [n for n, v in problem.space.variables.items() if not isinstance(v, Choice)][:2]
        plotted = [*["id"] * (2 - len(plotted)), *plotted]
    found = {}
    if fronts and len(names) == 3:
        found["3-D"] = _cube(problem, layers, height)
    return found | {"2-D": _plane(problem, layers, plotted[:2], height)}


def parallel(problem: Problem, front: Layer) -> Figure:
    """The objectives on parallel axes, with the best at the top. A page draws its own."""
    table, dimensions = front.thinned(_MOST_LINES), []
    for name, goal in problem.objectives.items():
        values = numbers(table, name)
        ends = [values.min(), values.max()][:: 1 if goal == "max" else -1]
        title = label(name, 96 // len(problem.objectives))
        dimensions.append({"label": title, "values": values, "range": ends})
    trace = {"type": "parcoords", "dimensions": dimensions, "line": {"color": front.color}}
    return theme.figure([trace], 400, margin={"l": 56, "r": 56, "t": 56, "b": 24})


def numbers(table: pa.Table, name: str) -> Floats:
    """(n,) a column, with NaN for all that is not a finite number."""
    values = [v if isinstance(v, int | float) else None for v in table[name].to_pylist()]
    array = np.array(values, dtype=float)
    return np.where(np.isfinite(array), array, np.nan)


def title_of(problem: Problem, name: str) -> str:
    """As a plotly label."""
    goal = {"min": " (lower is better)", "max": " (higher is better)"}
    return label("trial" if name == "id" else name) + goal.get(problem.objectives.get(name, ""), "")


def _plane(problem: Problem, layers: Sequence[Layer], names: list[str], height: int) -> Figure:
    traces = []
    for layer in layers:
        table = layer.thinned()
        x, y = (numbers(table, name) for name in names)
        trace = layer.trace(x=x, y=y, hovertemplate=_hover(layer, names))
        trace["showlegend"] = bool(np.isfinite(x + y).any())
        if layer.kind == "front" and names == list(problem.objectives):
            line = {"shape": "hv", "width": 1, "color": layer.color}
            trace |= {"mode": "markers+lines", "line": line}
        for key, name in zip(("error_x", "error_y"), names, strict=True):
            if layer.estimated and name in problem.objectives:
                beside = table.column_names[table.column_names.index(name) + 1]
                bars = {"thickness": 1, "width": 0, "color": layer.color}
                trace[key] = {"array": numbers(table, beside), **bars}
        traces.append(trace)
    axes = {}
    for key, name in zip("xy", names, strict=True):
        values = [trace[key] for trace in traces if trace["visible"] is True]
        front = np.concatenate([[], *(t[key] for t in traces if t["meta"]["kind"] in _IN_VIEW)])
        focus = _focus(front, np.concatenate([[], *values])) if name != "id" else {}
        axes[f"{key}axis"] = {"title": {"text": title_of(problem, name)}, **focus}
    return theme.figure(traces, height, showlegend=True, meta=names, **axes)


def _focus(front: Floats, everything: Floats) -> dict[str, Any]:
    everything = everything[np.isfinite(everything)]
    if not len(front):
        return {}
    low, high = front.min(), front.max()
    if everything.min() > 0 and (high if high > low else everything.max()) > 1000 * low:
        return {"type": "log"}
    width = high - low
    if len(front) < 4 or not width or np.ptp(everything) < _FAR * width:
        return {}
    start, end = max(everything.min(), low - width / 2), min(everything.max(), high + width / 2)
    return {"range": [start - width / 15, end + width / 15]}


def _cube(problem: Problem, layers: Sequence[Layer], height: int) -> Figure:
    names, traces = list(problem.objectives), []
    for layer in layers:
        if layer.kind in ("front", "chosen", "baseline", "feasible"):
            table = layer.thinned()
            place = {key: numbers(table, name) for key, name in zip("xyz", names, strict=True)}
            trace = layer.trace(**place, type="scatter3d", hovertemplate=_hover(layer, names))
            size = {"chosen": 9, "baseline": 7, "front": 4 if len(table) < 300 else 2.5}.get(
                layer.kind, 2
            )
            trace["marker"] = {"color": layer.color, "size": size}
            traces.append(trace | ({"visible": "legendonly"} if layer.kind == "feasible" else {}))
    scene: dict[str, Any] = {
        f"{key}axis": {
            "title": {"text": f"{theme.scene_label(name, 24)} ({goal})"},
            "gridcolor": theme.GRID,
        }
        for key, (name, goal) in zip("xyz", problem.objectives.items(), strict=True)
    }
    # From the corner that shows the front face on.
    x, y, _ = problem.signs * problem.signs[2]
    camera = {"eye": {"x": 1.5 * x, "y": 1.15 * y, "z": 0.75}, "center": {"z": -0.2}}
    scene |= {"aspectmode": "cube", "camera": camera}
    margin = {"l": 0, "r": 0, "t": 28, "b": 0}
    return theme.figure(traces, height, scene=scene, margin=margin, showlegend=True, meta=names)


def _hover(layer: Layer, names: list[str]) -> str:
    pairs = zip("xyz", names, strict=False)
    lines = [f"{label(name)}: %{{{key}}}" for key, name in pairs if name != "id"]
    return "<br>".join([f"trial %{{customdata}}, {label(layer.name)}", *lines]) + "<extra></extra>"
