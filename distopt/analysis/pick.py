"""Choosing from the designs that were simulated and are feasible.

The report's page makes the same choice by `report/assets/pick.js`, so change the two together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.analysis.table import is_numeric
from distopt.core import pareto
from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.text import digits_apart, shown
from distopt.errors import DistoptError, InputError, finite_number, near_miss, whole_number

Where = str | Sequence[str] | None
Weights = Mapping[str, float] | None

# As shares of the front's extent: a knee's least bulge, and its least distance from the edges.
_BULGE = 0.05
_EDGE = 0.1


@dataclass(frozen=True)
class Picked:
    designs: pa.Table  # The first choice comes first.
    why: str  # What the first choice is.


def pick(
    table: pa.Table,
    history: History,
    count: int = 1,
    *,
    where: Where = None,
    weights: Weights = None,
    best: str | None = None,
) -> Picked:
    """Up to `count` rows of `table`, which holds the feasible rows of `history` in their order."""
    problem = history.problem
    count = whole_number(count, "The number of designs to pick", 1)
    weighting = _weighting(problem, weights, best)
    if not len(table):
        raise DistoptError("There is nothing to pick: no feasible design has been found.")
    y, rows = history.y[history.feasible], np.arange(len(table))
    free = np.ones(len(problem.objectives), dtype=bool)
    texts: list[Any] = list(where or ()) if isinstance(where, list | tuple | None) else [where]
    if texts:
        from distopt.analysis.where import meeting

        met, named = meeting(table, problem, texts)
        if not met.any():
            raise InputError(_nothing_meets(table, texts, named))
        rows = rows[met]
        # An objective with a limit counts as settled, so only the others are optimised.
        limited = np.array([name in named for name in problem.objectives])
        free = free if limited.all() else ~limited
    rows = rows[pareto.nondominated(y[rows])]
    if weighting is None and free.all():
        rows = rows[_wanted(y[rows], history.given_reference, count)]
    unit = scaled(y[rows])
    if weighting is not None:
        free = weighting > 0
    if free.sum() == 1:
        first, why = (
            _least(unit, free * 1.0),
            f"the best in {list(problem.objectives)[free.argmax()]}",
        )
    elif weighting is not None:
        first, why = _least(unit, weighting), "the best for these weights"
    else:
        first, why = _knee(unit, free)
    return Picked(table.take(rows[_spread(unit, first, count)]), why)


def knee_of(front: Floats, reference: Floats) -> tuple[int, str]:
    """The row of `front` (n, m) that `pick` gives by default, and what it is."""
    rows = _wanted(front, reference, 1)
    row, why = _knee(scaled(front[rows]), np.ones(front.shape[1], dtype=bool))
    return int(rows[row]), why


def scaled(y: Floats) -> Floats:
    """(n, m) from 0 at each objective's best to 1 at its worst."""
    span = np.ptp(y, axis=0)
    return np.asarray((y - y.min(axis=0)) / np.where(span > 0, span, 1.0))


def _wanted(y: Floats, reference: Floats, count: int) -> Ints:
    """The rows within the given reference, which may hold NaN, or all if those are too few."""
    within = np.flatnonzero(~(y >= reference).any(axis=1))
    return within if len(within) >= count else np.arange(len(y))


def _least(unit: Floats, weights: Floats) -> int:
    """The row of least weighted Chebyshev distance, which can reach concave parts of a front."""
    return int(np.lexsort([unit.sum(axis=1), (unit * weights).max(axis=1)])[0])


def _knee(unit: Floats, free: Bools) -> tuple[int, str]:
    rows = np.flatnonzero(pareto.nondominated(unit[:, free]))
    rows = rows[np.argsort(unit[rows].sum(axis=1), kind="stable")]
    unit = scaled(unit[rows][:, free])
    if not unit.any():
        which = "objective" if free.all() else "objective that is left free"
        return int(rows[0]), f"the best in every {which}"
    total, worst = unit.sum(axis=1), unit.max(axis=1)
    ends = [_least(unit, axis) for axis in np.eye(unit.shape[1])]
    knee, balanced = total.argmin(), _least(unit, np.ones(unit.shape[1]))
    # With many objectives, the least sum is often a corner that gives one of them up.
    lopsided = worst[knee] > (1 - _EDGE if unit.shape[1] == 2 else worst[balanced] + _EDGE)
    if total[knee] < total[ends].min() - _BULGE and not lopsided:
        return int(rows[knee]), "the knee of the front"
    return int(rows[balanced]), "the most balanced on the front"


def _spread(unit: Floats, first: int, count: int) -> list[int]:
    """Farthest-point sampling of `count` rows, from `first`."""
    chosen, gaps = [first], np.full(len(unit), np.inf)
    while len(chosen) < min(count, len(unit)):
        gaps = np.minimum(gaps, ((unit - unit[chosen[-1]]) ** 2).sum(axis=1))
        gaps[chosen[-1]] = -1.0
        chosen.append(int(gaps.argmax()))
    return chosen


def _weighting(problem: Problem, weights: Weights, best: str | None) -> Floats | None:
    if best is not None and weights is not None:
        raise InputError("Give weights or the one objective to make best, not both.")
    if not isinstance(weights, Mapping | None):
        raise InputError(f"Weights must be a dict of objective to number, not {weights!r}.")
    for name in [best] if best is not None else weights or ():
        if name not in problem.objectives:
            raise InputError(f"{name!r} is no objective. {near_miss(name, problem.objectives)}")
    if weights is None:
        return None if best is None else np.array([float(n == best) for n in problem.objectives])
    if missing := [name for name in problem.objectives if name not in weights]:
        raise InputError(
            f"There is no weight for {missing}. Give each objective one; 0 ignores it."
        )
    values = np.array(
        [finite_number(weights[n], f"The weight of {n!r}") for n in problem.objectives]
    )
    if (values < 0).any() or not values.any():
        raise InputError(f"Weights must be at least 0, and not all 0, unlike {dict(weights)}.")
    return values


def _nothing_meets(table: pa.Table, texts: Sequence[str], named: set[str]) -> str:
    ranges = []
    for name in sorted(named):
        values = [v for v in table[name].to_pylist() if v is not None and v == v]
        if is_numeric(table[name]) and values:
            ends = min(values), max(values)
            low, high = (shown(end, digits_apart(ends) + 1) for end in ends)
            ranges.append(f"{name} runs from {low} to {high}")
    found = f" Among them, {' and '.join(ranges)}." if ranges else ""
    return f"No feasible design meets {' and '.join(map(repr, texts))}.{found} Loosen a limit."
