"""A sweep's results as an HTML page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distopt.analysis.plots import theme
from distopt.analysis.plots.theme import Figure, axis, label
from distopt.core.text import counted, duration
from distopt.report.page import Block, Card, Facts, Page, Plot, Row, Section, Table, Text
from distopt.runtime import advice, views
from distopt.runtime.grid import Cell
from distopt.runtime.summaries import Summaries

_MOST_CURVES = 8
_MOMENTS = 200
_DASHES = ("dot", "dash", "dashdot", "longdash")


def page_of(sweep: Summaries) -> Page:
    workers, sim_time = views.focus(sweep)
    level, cells = sweep.ranking(workers, sim_time)
    blocks: list[Block] = [Text(advice.recommendation(sweep, workers, sim_time), "lead")]
    if sweep.workload.is_estimate:
        plot = Card("Estimated hypervolume", [Plot(_outlook(sweep, cells[0]))])
        blocks.append(Text(advice.notes(sweep)[0], "note"))
        blocks.append(Section("Outlook", [plot, _card(views.outlook(sweep))]))
    else:
        blocks += _facts(sweep, cells[0], level)
    progress = Card("Median run", [Plot(_progress(sweep, cells[:_MOST_CURVES]))])
    blocks.append(Section("Time to quality", [progress, _card(views.levels(sweep))]))
    scaling = []
    if len(sweep.best) > 1:
        scaling.append(Card(views.best(sweep)[0], [Plot(_map(sweep))]))
    if curves := _speed_up(sweep, sim_time, level):
        title = f"Speed-up to {advice.percent(level)}, with simulations of {sim_time}"
        scaling.append(Card(title, [Plot(curves)]))
    if scaling:
        blocks.append(Section("Workers and costs", [Row(scaling)]))
    if len(sweep.break_even):
        blocks.append(Section("Break-even", [_card(views.break_even(sweep))]))
    notes = [*advice.notes(sweep), f"Every run is in {sweep.table_path.name}."]
    blocks.append(Section("Basis", [Card("", [Text(note) for note in notes])]))
    runs = counted(len(set(map(sweep.grid.origin, sweep.seed_runs))) * len(sweep.grid.seeds), "run")
    return Page(f"Effective runtime of {sweep.name}", f"{runs} on a virtual clock", blocks)


def _card(view: views.View) -> Card:
    title, rows = view
    return Card(title, [Table(list(rows[0]), [list(row.values()) for row in rows])])


def _facts(sweep: Summaries, cell: Cell, level: float) -> list[Block]:
    best = sweep.figures(cell, level)
    if not np.isfinite(best["seconds"]):
        return []
    reached = f"{best['seeds'] - best['misses']} of {best['seeds']}"
    facts = [
        ("Method", cell.method, "asynchronous" if cell.batch is None else f"batch {cell.batch}"),
        (f"Time to {advice.percent(level)}", duration(best["seconds"]), "median over seeds"),
        ("Evaluations", f"{best['evaluations']:,.0f}", f"on {counted(cell.workers, 'worker')}"),
        (
            "Seeds that got there",
            reached,
            f"within {sweep.grid.budgets[cell.method]:,} trials",
        ),
    ]
    return [Facts(facts)]


def _colour(sweep: Summaries, method: str) -> str:
    return theme.SERIES[list(sweep.grid.methods).index(method) % len(theme.SERIES)]


def _progress(sweep: Summaries, cells: Sequence[Cell]) -> Figure:
    ends = np.concatenate([c.ends for cell in cells for c in sweep.seed_runs[cell]] + [[1e-3]])
    first = np.sort(ends[ends > 0])[:2][-1]
    times = np.geomspace(first / 1.5, ends.max() * 1.1, _MOMENTS)
    unit, size = theme.time_unit(times[-1])
    traces = []
    for cell in cells:
        curves = []
        for run in sweep.seed_runs[cell]:
            trace = run.trace
            last_of_round = np.searchsorted(trace.round, trace.round, side="right") - 1
            told = np.maximum.accumulate(run.ends)[last_of_round]
            shares = np.append(0, sweep.normaliser.shares(trace, run.seed))
            curves.append(shares[np.searchsorted(told, times, side="right")])
        sizes = [size for size in sweep.grid.batches[cell.method] if size]
        dash = _DASHES[sizes.index(cell.batch) % len(_DASHES)] if cell.batch else "solid"
        line = {"color": _colour(sweep, cell.method), "dash": dash, "shape": "hv"}
        name = label(f"{cell.method} {views.schedule(cell.batch)}")
        y = np.median(curves, axis=0)
        traces.append({"x": times / size, "y": y, "mode": "lines", "name": name, "line": line})
    level = sweep.grid.levels[-1]
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
    return theme.figure(
        traces,
        height=400,
        xaxis=axis(f"time ({unit})", type="log", tickformat=",~g"),
        yaxis=axis(f"share of {advice.best_words(sweep)}", tickformat=".0%", range=[0, 1.02]),
        shapes=[rule | {"line": {"color": theme.GREY, "width": 1}}],
        showlegend=True,
    )


def _outlook(sweep: Summaries, best: Cell) -> Figure:
    rows = sweep.outlook.to_pylist()
    unit, size = theme.time_unit(max(row["seconds"] for row in rows))
    traces = []
    for workers in sweep.grid.workers:
        cell = vars(best) | {"workers": workers}
        own = [row for row in rows if cell.items() <= row.items()]
        y, low, high = (
            np.array([sweep.normaliser.floor] + [row[f"hypervolume{end}"] for row in own])
            for end in ("", "_low", "_high")
        )
        traces.append(
            {"x": [0] + [row["seconds"] / size for row in own], "y": y, "mode": "lines+markers"}
            | {"name": counted(workers, "worker")}
            | {"text": ["now"] + [counted(row["trials"], "more trial") for row in own]}
            | {"error_y": {"array": high - y, "arrayminus": y - low, "thickness": 1}}
        )
    across, up = axis(f"further time ({unit})"), axis("hypervolume", tickformat=".5~g")
    return theme.figure(traces, xaxis=across, yaxis=up, showlegend=True)


def _map(sweep: Summaries) -> Figure:
    grid, methods = sweep.grid, list(sweep.grid.methods)
    rows, shape = sweep.best.to_pylist(), (len(grid.costs), len(grid.workers))
    z = [methods.index(row["method"]) + 1 if row["method"] else 0 for row in rows]
    text = ["<br>".join(map(label, views.winner(sweep, row))) for row in rows]
    colours = [theme.GREY, *(_colour(sweep, method) for method in methods)]
    scale = [[(i + end) / len(colours), c] for i, c in enumerate(colours) for end in (0, 1)]
    cells: dict[str, Any] = {"type": "heatmap"}
    cells |= {"z": np.reshape(z, shape), "text": np.reshape(text, shape)}
    cells |= {"colorscale": scale, "zmin": -0.5, "zmax": len(colours) - 0.5, "showscale": False}
    cells |= {"texttemplate": "%{text}", "textfont": {"color": "white"}, "hoverinfo": "text"}
    return theme.figure(
        [cells | {"xgap": 3, "ygap": 3}],
        height=max(340, 90 + 44 * len(grid.costs)),
        xaxis=_ticks("workers", grid.workers),
        yaxis=_ticks("simulation time", list(grid.costs)),
    )


def _ticks(title: str, names: Sequence[object]) -> dict[str, Any]:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return axis(title, showgrid=False, **ticks)


def _speed_up(sweep: Summaries, sim_time: str, level: float) -> Figure | None:
    workers = sweep.grid.workers
    lines: dict[tuple[str, bool], list[dict[str, Any]]] = {}
    for row in sweep.speed_up.to_pylist():
        if (row["sim_time"], row["level"]) == (sim_time, level) and row["speed_up"]:
            lines.setdefault((row["method"], bool(row["batch"])), []).append(row)
    if len(workers) < 2 or not lines:
        return None
    traces = [
        {"x": [row["workers"] for row in rows], "y": [row["speed_up"] for row in rows]}
        | {"text": [views.schedule(row["batch"]) for row in rows], "mode": "lines+markers"}
        | {"name": label(f"{method} {'best batch' if batched else 'async'}")}
        | {"line": {"color": _colour(sweep, method), "dash": "dot" if batched else "solid"}}
        for (method, batched), rows in lines.items()
    ]
    base = counted(workers[0], "worker")
    ideal = {"x": workers, "y": [count / workers[0] for count in workers], "mode": "lines"}
    return theme.figure(
        [*traces, ideal | {"name": "ideal", "line": {"color": theme.GREY, "width": 1}}],
        xaxis=axis("workers", type="log", tickvals=workers),
        yaxis=axis(f"times as soon as on {base}", type="log", tickvals=2.0 ** np.arange(-8, 18)),
    )
