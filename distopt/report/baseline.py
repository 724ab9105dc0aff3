"""The design that the user labelled "baseline", and what the front gains over it."""

from typing import Any

import numpy as np

from distopt.analysis.plots.front import numbers
from distopt.core.text import clipped, counted, shown
from distopt.core.trials import Status
from distopt.report.page import joined
from distopt.result import Result


def gain(result: Result, design: dict[str, Any]) -> str:
    """A sentence or two on `design` against the baseline, or nothing if there is none."""
    problem, baseline = result.problem, result.gallery.baseline
    if not len(baseline):
        return ""
    base = baseline.to_pylist()[0]
    if base["id"] == design["id"]:
        return "That design is the baseline."
    changes = [
        f"{clipped(name, 40)} is {_change(design[name], base[name], goal)}"
        for name, goal in problem.objectives.items()
    ]
    broken = ", which breaks a constraint" if base["status"] == Status.VIOLATED else ""
    sentence = f"Against the baseline (trial {base['id']}{broken}), {joined(changes)}."
    if len(problem.objectives) == 1:
        return sentence
    gaps = [numbers(result.front, name) - base[name] for name in problem.objectives]
    better = int((np.column_stack(gaps) * problem.signs < 0).all(axis=1).sum())
    count = counted(better, "design") if better else "No design"
    return (
        f"{sentence} {count} on the front beat{'s' * (better < 2)} the baseline in every objective."
    )


def _change(value: float, base: float, goal: str) -> str:
    if value == base:
        return "the same"
    gap = abs(value - base)
    size = f"{shown(100 * gap / abs(base), 3)}%" if base else shown(float(gap), 3)
    return f"{size} {'better' if (value > base) == (goal == 'max') else 'worse'}"
