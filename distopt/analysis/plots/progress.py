"""How a study went: its quality against trials and time, and what each worker did."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from distopt.analysis.plots import theme
from distopt.analysis.plots.front import numbers, title_of
from distopt.analysis.plots.theme import Figure, label
from distopt.core import pareto
from distopt.core.arrays import Floats
from distopt.core.ledger import Attempt, Ledger
from distopt.core.problem import Problem
from distopt.core.trials import Verdict

MOST_ATTEMPTS = 20_000
_ENDINGS = {
    Verdict.OK: "gave outputs",
    Verdict.INFEASIBLE: "infeasible",
    Verdict.FAILED: "failed",
    None: "running",
}
_CUT_OFF, _QUEUED = "lost or interrupted", "in the queue"
_COLORS = theme.STATUS | {
    "gave outputs": theme.STATUS["feasible"],
    "running": theme.SERIES[2],
    _QUEUED: theme.GRID,
}


@dataclass(frozen=True)
class Curve:
    """After each trial, in the order of finishing: the hypervolume, or a lone objective's best."""

    values: Floats  # (n,)
    seconds: Floats  # (n,) 0 for imported results

    @classmethod
    def of(cls, trials: pa.Table, y: Floats, reference: Floats, signs: Floats) -> Self:
        """`y` (n, m) and `reference` (m,) are to be minimised; `y` is NaN unless feasible."""
        seconds = np.nan_to_num(numbers(trials, "trial_finished"))
        order = np.argsort(seconds, kind="stable")
        y = y[order]
        if y.shape[1] == 1:
            return cls(np.fmin.accumulate(y[:, 0]) * signs[0], seconds[order])
        # With many objectives each hypervolume is costly, so the curve has fewer steps.
        steps = 300 if y.shape[1] <= 3 else 60 if y.shape[1] == 4 else 24
        return cls(pareto.hypervolume_curve(y, reference, steps), seconds[order])


def progress(problem: Problem, curves: Mapping[str, Curve], *, timed: bool) -> Figure:
    unit, size = theme.time_unit(max(curve.seconds.max(initial=0) for curve in curves.values()))
    lone = next(iter(problem.objectives)) if len(problem.objectives) == 1 else None
    traces = []
    for i, (name, curve) in enumerate(curves.items()):
        x = curve.seconds / size if timed else np.arange(1, len(curve.values) + 1)
        steps = np.isfinite(curve.values) & (np.diff(curve.values, prepend=np.nan) != 0)
        steps[-1:] = True
        x, y = x[steps], curve.values[steps]
        if not lone:
            x, y = np.append(0, x), np.append(0, y)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "marker": {"size": 7 * (np.arange(len(x)) == len(x) - 1), "opacity": 1},
                "name": label(name),
                "x": x,
                "y": y,
                "line": {"shape": "hv", "width": 2, "color": theme.series(i)},
                "hovertemplate": f"%{{y}} after %{{x:.4~r}} {unit if timed else 'trials'}",
            }
        )
        if len(curves) == 1:
            traces[0]["hovertemplate"] += "<extra></extra>"
    yaxis: dict[str, Any] = {"title": {"text": title_of(problem, lone) if lone else "hypervolume"}}
    # The first few trials of a long study span most of the axis, and would flatten the rest.
    later = np.concatenate([c.values[len(c.values) // 20 :] for c in curves.values()])
    later = later[np.isfinite(later)]
    if min(len(curve.values) for curve in curves.values()) >= 60 and (span := np.ptp(later)):
        yaxis["range"] = [later.min() - span / 12, later.max() + span / 12]
    return theme.figure(
        traces,
        280,
        xaxis=theme.axis(unit if timed else "trials finished", rangemode="tozero"),
        yaxis=yaxis,
        margin={"t": 36 if len(curves) > 1 else 12},
    )


def ending_of(attempt: Attempt) -> str:
    waiting = attempt.unstarted and not attempt.verdict
    return _QUEUED if waiting else _ENDINGS.get(attempt.verdict, _CUT_OFF)


def timeline(ledger: Ledger | None) -> Figure | None:
    """A bar for each of the latest attempts. None unless workers ran some."""
    if not ledger or not (attempts := [a for a in ledger.attempts if a.worker is not None]):
        return None
    attempts = sorted(attempts, key=lambda attempt: attempt.started)[-MOST_ATTEMPTS:]
    now = ledger.driver_runs[-1].finished
    unit, size = theme.time_unit(now)
    bars: dict[str, list[tuple[float, float, int, int]]] = {}
    for attempt in attempts:
        end = attempt.finished
        if end is None:  # It is running, or it was cut off when its driver run ended.
            ends = (s.finished for s in ledger.driver_runs if s.finished >= attempt.started)
            end = next(ends, attempt.started)
        ending = ending_of(attempt) if attempt.verdict or ledger.running else _CUT_OFF
        place = attempt.worker or 0, attempt.trial_id
        bars.setdefault(ending, []).append((attempt.started, end, *place))
        if attempt.queued and not attempt.unstarted:
            wait = attempt.started - attempt.queued, attempt.started
            bars.setdefault(_QUEUED, []).append((*wait, *place))
    lanes = np.unique([attempt.worker or 0 for attempt in attempts])
    height = int(np.clip(20 * len(lanes), 40, 440))
    span = now - attempts[0].started or 1.0
    traces = []
    for name, group in sorted(bars.items(), key=lambda item: -len(item[1])):
        start, stop, worker, ids = np.array(group).T
        # Leave a small gap between runs, and give the shortest a visible length.
        stop = np.maximum(stop - np.minimum((stop - start) / 12, span / 700), start + span / 4000)
        digits = 5 - int(np.log10(span / size))
        gap = np.full(len(group), np.nan)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": name,
                "x": (np.column_stack([start, stop, gap]).ravel() / size).round(digits),
                "y": np.repeat(np.searchsorted(lanes, worker) + 1, 3),
                "customdata": np.repeat(ids.astype(int), 3),
                "line": {
                    "color": _COLORS.get(name, theme.GREY),
                    "width": float(np.clip(0.7 * height / len(lanes), 0.4, 14)),
                },
                "hovertemplate": f"trial %{{customdata}}, {name}<extra></extra>",
            }
        )
    ticks = {"dtick": 1} if len(lanes) <= 16 else {}
    yaxis = theme.axis("worker", range=[len(lanes) + 0.6, 0.4], showgrid=False, **ticks)
    return theme.figure(traces, height + 90, xaxis=theme.axis(unit), yaxis=yaxis, showlegend=True)
