"""Plots of the models: feasibility, sensitivity and cross-validation."""

from typing import Any

import numpy as np

from distopt.analysis.influence import Influence, feasibility_map
from distopt.analysis.plots import theme
from distopt.analysis.plots.front import Layer
from distopt.analysis.plots.theme import Figure, label
from distopt.analysis.quality import Quality
from distopt.core.arrays import Floats, stream
from distopt.core.problem import Problem
from distopt.core.space import Space
from distopt.core.variables import Choice
from distopt.models.surrogate import Surrogate

MOST_VARIABLES = 15
MOST_OUTPUTS = 12
MOST_MARKS = 600


def feasibility(surrogate: Surrogate, influence: Influence, layers: list[Layer]) -> Figure:
    """Over the two variables that decide it most, with the trials of `layers` on top."""
    space = surrogate.history.problem.space
    columns = sorted(np.argsort(-influence.shares[-1], kind="stable")[:2].tolist())
    steps, chance = feasibility_map(surrogate, columns)
    places = [_placed(space, column, step) for column, step in zip(columns, steps, strict=True)]
    axes = [_axis(space, column) for column in columns]
    learnt: dict[str, Any] = {"x": places[0], "hovertemplate": "%{z:.0%} feasible<extra></extra>"}
    if len(columns) == 1:
        learnt |= {"type": "scatter", "y": chance, "name": "learnt", "hovertemplate": "%{y:.0%}"}
        axes.append(theme.axis("chance of being feasible", tickformat=".0%"))
    else:
        bar = {"title": {"text": "chance of being feasible", "side": "right"}, "tickformat": ".0%"}
        learnt |= {
            "type": "heatmap",
            "y": places[1],
            "z": chance.T.round(3),
            "zmin": 0,
            "zmax": 1,
            "zsmooth": False if space.levels[columns].any() else "best",
            "colorscale": [[i / 2, color] for i, color in enumerate(theme.CHANCE)],
            "colorbar": bar | {"thickness": 10, "outlinewidth": 0},
            "hoverongaps": False,
        }
    traces, rng = [learnt], stream(0, "marks")
    share = min(1.0, MOST_MARKS / sum(len(layer.table) for layer in layers))
    for layer in layers:
        count = len(layer.table)
        table = layer.table.take(rng.permutation(count)[: max(30, int(share * count))])
        marks = Layer(layer.name, layer.kind, layer.color, table)
        rows = np.searchsorted(surrogate.history.ids, table["id"].to_numpy())
        at = space.from_unit(surrogate.history.x[rows], rounded=False)[:, columns]
        # Trials of one choice would hide each other.
        at += space.listed[columns] * rng.uniform(-0.3, 0.3, at.shape)
        y = at[:, 1] if len(columns) > 1 else np.full(len(at), float(layer.kind == "feasible"))
        hover = f"trial %{{customdata}}, {layer.name}<extra></extra>"
        traces.append(marks.trace(x=at[:, 0], y=y, hovertemplate=hover, cliponaxis=False))
    return theme.figure(traces, 380, xaxis=axes[0], yaxis=axes[1], showlegend=True)


def sensitivity(problem: Problem, influence: Influence, trusted: list[bool]) -> Figure:
    """A grid of the variables that matter most by the outputs. Untrusted outputs are marked."""
    shares = influence.shares[:-1][:MOST_OUTPUTS]
    columns = np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:MOST_VARIABLES])
    shares, directions = shares[:, columns], influence.directions[: len(shares), columns]
    arrows = np.array([" ↓", "", " ↑"])[directions.astype(int) + 1]
    text = [
        [f"{share:.0%}{arrow}" if share >= 0.01 else "" for share, arrow in zip(*row, strict=True)]
        for row in zip(shares, arrows, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": shares.T.round(3),
        "text": np.transpose(text),
        "texttemplate": "%{text}",
        "textfont": {"color": theme.INK, "size": 12},
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, theme.FAINT], [1, theme.STRONG]],
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "hoverinfo": "skip",
    }
    outputs = zip(problem.outputs[:MOST_OUTPUTS], trusted, strict=False)
    width = int(np.clip(64 // len(shares), 7, 22))
    across = [
        theme.wrapped(name, width, 4) + ("" if trust else "<br>(weak fit)")
        for name, trust in outputs
    ]
    down = [theme.wrapped(problem.space.names[column], 32) for column in columns]
    row, heading = (14 + 15 * max(t.count("<br>") + 1 for t in texts) for texts in (down, across))
    return theme.figure(
        [trace],
        row * len(down) + heading + 12,
        xaxis=_ticks(across)
        | {"side": "top", "tickangle": 0, "domain": [0, min(1, 0.25 * len(across))]},
        yaxis=_ticks(down) | {"autorange": "reversed"},
        margin={"t": heading, "b": 8, "l": 8},
    )


def parity(problem: Problem, quality: Quality) -> Figure:
    """Held-out predictions against results, a panel for each output."""
    names = problem.outputs[:MOST_OUTPUTS]
    across = 2 if len(names) in (1, 2, 4) else 3
    down = -(-len(names) // across)
    traces, axes = [], {}
    for i, name in enumerate(names):
        known = np.isfinite(quality.actual[:, i])
        x, y, suffix = quality.actual[known, i], quality.predicted[known, i], str(i + 1) * bool(i)
        panel = {"type": "scatter", "xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        ends = [x.min(), x.max()]
        line = {"color": theme.GREY, "width": 1}
        traces += [
            panel | {"x": ends, "y": ends, "mode": "lines", "line": line, "hoverinfo": "skip"},
            panel
            | {
                "x": x,
                "y": y,
                "mode": "markers",
                "marker": {"color": theme.BLUE, "size": 5 if len(x) < 150 else 3, "opacity": 0.7},
                "customdata": quality.ids[known],
                "hovertemplate": "trial %{customdata}<br>simulated %{x}<br>"
                "predicted %{y}<extra></extra>",
            },
        ]
        axes[f"xaxis{suffix}"] = {
            "title": {"text": theme.wrapped(name, 20, 2), "standoff": 4},
            "nticks": 5,
        }
        axes[f"yaxis{suffix}"] = {"nticks": 5} | (
            theme.axis("predicted") if i % across == 0 else {}
        )
    grid = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.22, "ygap": 0.32}
    return theme.figure(
        traces, 200 * down + 40, grid=grid, showlegend=False, margin={"t": 12}, **axes
    )


def _placed(space: Space, column: int, unit: Floats) -> Floats:
    x = np.tile(unit[:, None], space.dimension)
    return space.from_unit(x, rounded=False)[:, column]


def _axis(space: Space, column: int) -> dict[str, Any]:
    name = space.names[column]
    variable = space.variables[name]
    if isinstance(variable, Choice):
        return theme.axis(name) | _ticks([label(choice, 18) for choice in variable.choices])
    pad = (variable.step or 0) / 2
    ends = (
        np.log10([variable.low, variable.high])
        if variable.log
        else [variable.low - pad, variable.high + pad]
    )
    kind = "log" if variable.log else "linear"
    return theme.axis(name, showgrid=False, type=kind, range=list(ends))


def _ticks(texts: list[str]) -> dict[str, Any]:
    """Positions are numbers, so that a name like "2024" is never read as one."""
    ticks = {"tickvals": list(range(len(texts))), "ticktext": texts}
    return ticks | {
        "showgrid": False,
        "ticks": "",
        "ticklabelstandoff": 4,
        "tickfont": {"color": theme.INK},
    }
