"""A sweep's tables as text, for the terminal and the page."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from distopt.core.text import counted, duration
from distopt.runtime import advice
from distopt.runtime.breakeven import brief
from distopt.runtime.summaries import Summaries

# A title, and rows of text by column.
View = tuple[str, list[dict[str, str]]]


def views(sweep: Summaries) -> list[View]:
    """The tables that have rows."""
    found = [outlook(sweep), levels(sweep), best(sweep), break_even(sweep)]
    return [view for view in found if view[1]]


def focus(sweep: Summaries) -> tuple[int, str]:
    """The workers and the cost that the recommendation is for."""
    sim_time = [*sweep.grid.costs][-1]
    return sweep.enough_workers(sim_time), sim_time


def with_range(median: str, low: str, high: str) -> str:
    """Like "15 min (12 to 17)": with units only where they differ."""
    if low == high and median.endswith(low):
        return median
    unit = median[median.rfind(" ") :] if " " in median else ""
    if low.endswith(unit) and high.endswith(unit):
        low, high = low.removesuffix(unit), high.removesuffix(unit)
    return f"{median} ({low} to {high})"


def schedule(batch: int | None) -> str:
    return "async" if batch is None else f"batch {batch}"


def levels(sweep: Summaries) -> View:
    workers, sim_time = focus(sweep)
    rows = []
    for cell in sweep.ranking(workers, sim_time)[1]:
        for level in sweep.grid.levels:
            figures = sweep.figures(cell, level)
            rows.append(
                {"method": cell.method, "schedule": schedule(cell.batch)}
                | {"level": advice.percent(level), "time": _spread(figures, "seconds", duration)}
                | {"evaluations": _spread(figures, "evaluations", "{:,.0f}".format)}
                | {"misses": f"{figures['misses']} of {figures['seeds']}"}
            )
    setting = f"{counted(workers, 'worker')}, simulations of {sim_time}"
    return f"Time to each share of {advice.best_words(sweep)}: {setting}", rows


def outlook(sweep: Summaries) -> View:
    sim_time = focus(sweep)[1]
    rows = [
        {"method": row["method"], "schedule": schedule(row["batch"])}
        | {"workers": f"{row['workers']:,}", "more trials": f"{row['trials']:,}"}
        | {"time": _spread(row, "seconds", duration)}
        | {"hypervolume": _spread(row, "hypervolume", lambda v: advice.gain(sweep, v))}
        for row in sweep.outlook.to_pylist()
        if row["sim_time"] == sim_time
    ]
    return f"Estimate of what more trials would bring, with simulations of {sim_time}", rows


def winner(sweep: Summaries, row: Mapping[str, Any]) -> list[str]:
    """A row of `best`, as its plan and its time."""
    if row["method"] is None:
        return ["all miss"]
    lower = f" to {advice.percent(row['level'])}" if row["level"] < sweep.grid.levels[-1] else ""
    return [f"{row['method']} {schedule(row['batch'])}", duration(row["seconds"]) + lower]


def best(sweep: Summaries) -> View:
    rows = {sim_time: {"simulation": sim_time} for sim_time in sweep.grid.costs}
    for row in sweep.best.to_pylist():
        rows[row["sim_time"]][counted(row["workers"], "worker")] = ", ".join(winner(sweep, row))
    title = f"The quickest to {advice.percent(sweep.grid.levels[-1])}"
    return title, list(rows.values()) if len(sweep.best) > 1 else []


def break_even(sweep: Summaries) -> View:
    rows: dict[tuple[str, str, int], dict[str, str]] = {}
    for row in sweep.break_even.to_pylist():
        head = {"method": row["method"], "beats": row["rival"], "workers": f"{row['workers']:,}"}
        words = row["words"]
        if row["verdict"] == "above":
            low, high = ("?" if row[end] is None else brief(row[end]) for end in ("low", "high"))
            words = with_range(words, low, high) if (low, high) != ("?", "?") else words
        key = row["method"], row["rival"], row["workers"]
        rows.setdefault(key, head)[f"to {advice.percent(row['level'])}"] = words
    return "Break-even simulation times, in synchronous batches", list(rows.values())


def _spread(row: Mapping[str, Any], name: str, show: Callable[[float], str]) -> str:
    values = row[f"{name}_low"], row[name], row[f"{name}_high"]
    low, median, high = ("missed" if value == math.inf else show(value) for value in values)
    return with_range(median, low, high)
