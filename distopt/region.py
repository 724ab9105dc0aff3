"""Finding designs that meet the rules, however thin the region that they leave."""

import functools
import math
from typing import Any

import numpy as np

from distopt.core.arrays import Bools, Floats
from distopt.core.repair import Repairer
from distopt.core.space import Space

_MAX_LISTED = 20_000_000  # numbers
_MIXES = 4
_repairer = functools.lru_cache(maxsize=8)(Repairer)


def holds(space: Space, x: Floats) -> Bools:
    """(q,) whether each point is a design as it stands, and meets the rules."""
    return np.asarray((np.abs(space.snap(x) - x) < 1e-9).all(axis=1) & space.legal(x))


def repair(space: Space, x: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """The points (q, d) moved to nearby designs that meet the rules, and (q,) where that worked."""
    x = space.snap(x)
    legal = space.legal(x)
    if not len(todo := np.flatnonzero(~legal)):
        return x, legal
    if (few := _few_designs(space)) is not None:
        x[todo], legal[todo] = few[_index(space).query(x[todo])[1]], True
    else:
        x[todo], legal[todo] = _repairer(space).repair(x[todo], rng)
    return x, legal


def sample(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` random designs that meet the rules, uniform where rejection is affordable."""
    if not space.rules:
        return space.snap(rng.random((count, space.dimension)))
    if (few := _few_designs(space)) is not None:
        return _drawn(few, count, rng)
    x = rng.random((max(2 * count, 256), space.dimension))
    legal = space.legal(x)
    if count > legal.sum() > len(x) / 20:
        more = rng.random((int(1.2 * len(x) * (count / legal.sum() - 1)) + 64, space.dimension))
        x, legal = np.vstack([x, more]), np.append(legal, space.legal(more))
    if legal.sum() >= count:
        return space.snap(x[legal][:count])
    repaired, worked = repair(space, x[~legal][: count + count // 4 + 16], rng)
    uniform, edge = space.snap(x[legal]), repaired[worked]
    found = _distinct(space, np.vstack([uniform, edge]))
    if len(found) < count and (every := every_design(space)) is not None:
        return _drawn(every, count, rng)
    for _ in range(_MIXES if len(found) > 1 else 0):
        # Repairs land on the region's edge; points between them fill its inside.
        a, b, c = found[rng.integers(len(found), size=(3, len(repaired)))]
        shares = rng.dirichlet([1, 1, 1], len(repaired)).T[:, :, None]
        # Some keep their place on the grid, or its outlying values would never come up.
        kept = space.categorical | ((space.levels > 0) & (rng.random((len(a), 1)) < 0.3))
        between, worked = repair(space, np.where(kept, a, (shares * [a, b, c]).sum(axis=0)), rng)
        known, found = len(found), _distinct(space, np.vstack([uniform, between[worked], found]))
        if len(found) >= count or len(found) < 1.1 * known:
            break
    return found[:count]


def _drawn(designs: Floats, count: int, rng: np.random.Generator) -> Floats:
    return designs[rng.choice(len(designs), min(count, len(designs)), replace=False)]


@functools.lru_cache(maxsize=8)
def _few_designs(space: Space) -> Floats | None:
    """Every design, where an equality on a grid makes a short list quicker than any search."""
    tied = any(clause.is_equality for rule in space.rules for clause in rule.clauses)
    every = every_design(space, _MAX_LISTED // 20) if tied else None
    return every if every is not None and len(every) else None


@functools.lru_cache(maxsize=8)
def _index(space: Space) -> Any:
    from scipy.spatial import KDTree

    return KDTree(_few_designs(space))


def _distinct(space: Space, x: Floats) -> Floats:
    return x[list(dict(zip(space.keys(x), range(len(x)), strict=True)).values())]


@functools.lru_cache(maxsize=2)
def every_design(space: Space, most: int = _MAX_LISTED) -> Floats | None:
    """(n, d) all the designs that meet the rules, or None if they are too many to list.

    Variables are fixed one at a time, each to those values that still let the linear rules be
    met, so that a few designs are found even in a vast grid.
    """
    if not space.levels.all():
        return None
    slopes, limits = _linear_rules(space)
    top = space.levels - 1
    # What each rule has to spare if the variables not yet fixed all go its way.
    spare = (limits - np.minimum(slopes * top, 0).sum(axis=1))[None, :]
    # Those with the fewest values open to them go first, which keeps the partial lists short.
    room = np.divide(spare.T, np.abs(slopes), out=np.full_like(slopes, np.inf), where=slopes != 0)
    order = np.argsort(np.vstack([room, top]).min(axis=0), kind="stable")
    # Conditional variables go last, each after those that decide whether it is active.
    conditional = [space.names.index(name) for name in space.conditions.of]
    order = np.array([column for column in order if column not in conditional] + conditional)
    (low, step), levels = space.lattice, np.zeros((1, 0))
    for done, column in enumerate(order):
        slope = slopes[:, column]
        spare = spare + np.minimum(slope * top[column], 0)
        bound = spare / np.where(slope == 0, 1.0, slope)
        first = np.ceil(np.max(bound, axis=1, where=slope < 0, initial=0))
        last = np.floor(np.min(bound, axis=1, where=slope > 0, initial=top[column]))
        counts = np.maximum(last - first + 1, 0)
        if column in conditional:
            numbers = np.tile(low, (len(levels), 1))
            numbers[:, order[:done]] += levels * step[order[:done]]
            counts[~space.active_at(space.to_unit(numbers))[:, column]] = 1
        if counts.sum() * (space.dimension + len(limits)) > most:
            return None
        parent = np.repeat(np.arange(len(levels)), counts.astype(int))
        level = (first + counts - np.cumsum(counts))[parent] + np.arange(len(parent))
        levels = np.column_stack([levels[parent], level])
        spare = spare[parent] - level[:, None] * slope
    x = space.snap(space.to_unit(low + levels[:, np.argsort(order)] * step))
    return x[space.legal(x)]


def _linear_rules(space: Space) -> tuple[Floats, Floats]:
    """Slopes (r, d) and limits (r,) with `slopes @ levels <= limits` for every legal design."""
    low, step = space.lattice
    irregular = space.listed | [name in space.conditions.of for name in space.names]
    slopes, limits = [], []
    for clause in (clause for rule in space.rules for clause in rule.clauses):
        linear = clause.gap.linear() or {}
        row = np.array([linear.get(name, 0.0) for name in space.names])
        size = abs(linear.get("", 0)) + np.abs(row) @ (np.abs(low) + step * space.levels)
        if row.any() and not row[irregular].any() and math.isfinite(size):
            for sign in (1, -1) if clause.is_equality else (1,):
                slopes.append(sign * row * step)
                limits.append(1e-12 * size - sign * (linear.get("", 0) + row @ low))
    return np.array(slopes).reshape(-1, space.dimension), np.array(limits)
