"""Finding designs that meet the rules, however thin the region that they leave."""

import numpy as np

from distopt.arrays import Bools, Floats
from distopt.space import Space

_NEWTON_STEPS = 30
_GRID_STEPS = 24
_DIFFERENCE = 1e-7


def repair(space: Space, x: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """The points (q, d) moved to nearby designs that meet the rules, and (q,) where that worked."""
    x = space.snap(x)
    legal = space.legal(x)
    if legal.all():
        return x, legal
    named = np.array([any(name in rule.names for rule in space.rules) for name in space.names])
    continuous, stepped = named & (space.levels == 0), named & (space.levels > 0)
    todo = np.flatnonzero(~legal)
    x[todo] = space.snap(_project(space, x[todo], named & ~space.categorical))
    for step in range(_GRID_STEPS if stepped.any() else 0):
        todo = todo[~space.legal(x[todo])]
        if not len(todo):
            break
        if continuous.any() and step % 4 == 0:
            x[todo] = space.snap(_project(space, x[todo], continuous))
        else:
            x[todo] = _best_neighbour(space, x[todo], np.flatnonzero(stepped), rng)
    return x, space.legal(x)


def sample(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` random designs that meet the rules, uniform where rejection is affordable."""
    if not space.rules:
        return space.snap(rng.random((count, space.dimension)))
    x = rng.random((max(8 * count, 512), space.dimension))
    legal = space.legal(x)
    if legal.sum() >= count:
        return space.snap(x[legal][:count])
    repaired, worked = repair(space, x[~legal][: max(2 * count, 32)], rng)
    edge = repaired[worked]
    # Repairs land on the region's edge; points between them fill its inside.
    share = np.where(space.categorical, 0.0, rng.random((len(edge), 1)))
    between, worked = repair(space, edge + share * (rng.permutation(edge) - edge), rng)
    return np.vstack([space.snap(x[legal]), np.where(worked[:, None], between, edge)])[:count]


def _gaps(space: Space, x: Floats) -> Floats:
    """(..., rules) at points (..., d) that need not lie on the grid."""
    columns = space.columns(space.from_unit(x, rounded=False))
    gaps = np.stack([rule.gap(columns) for rule in space.rules], axis=-1)
    return np.where(np.isfinite(gaps), gaps, 0.0)


def _project(space: Space, x: Floats, movable: Bools) -> Floats:
    """Gauss-Newton steps onto the broken rules, moving only the `movable` columns."""
    x = x.copy()
    equality = np.array([rule.is_equality for rule in space.rules])
    axes = np.eye(space.dimension)[movable]
    # On a grid, the first and last values lie inside the cube.
    ends = np.where(space.periodic, [[0.0], [1 - 1e-9]], [[0.0], [1.0]])
    low, high = space.snap(ends)[:, movable]
    todo = np.arange(len(x) if movable.any() else 0)
    for _ in range(_NEWTON_STEPS):
        if not len(todo):
            break
        here = x[todo][:, movable]
        gaps = _gaps(space, x[todo])
        nudge = np.where(here > 0.5, -_DIFFERENCE, _DIFFERENCE)[:, :, None]
        nudged = _gaps(space, x[todo, None, :] + nudge * axes)
        slopes = ((nudged - gaps[:, None, :]) / nudge).swapaxes(1, 2)  # (q, rules, movable)
        steepness = np.maximum(np.linalg.norm(slopes, axis=2), 1e-300)
        # Aim just inside an inequality, so that it holds however the user rounds.
        distance = np.clip(gaps, -1e3 * steepness, 1e3 * steepness) / steepness
        distance += np.where(equality, 0.0, 1e-9)
        active = equality | (distance > -1e-9)
        distance *= active
        slopes *= (active / steepness)[:, :, None]
        move = _least_move(slopes, distance)
        blocked = ((here <= low) & (move < 0)) | ((here >= high) & (move > 0))
        move = _least_move(slopes * ~blocked[:, None, :], distance)
        there = np.clip(here + np.clip(move, -0.5, 0.5), low, high)
        x[np.ix_(todo, np.flatnonzero(movable))] = there
        todo = todo[np.abs(there - here).max(axis=1) > 1e-13]
    return x


def _least_move(slopes: Floats, distance: Floats) -> Floats:
    normal = slopes @ slopes.swapaxes(1, 2) + 1e-10 * np.eye(slopes.shape[1])
    return np.asarray(-(slopes * np.linalg.solve(normal, distance[:, :, None])).sum(axis=1))


def _best_neighbour(
    space: Space, x: Floats, columns: np.ndarray, rng: np.random.Generator
) -> Floats:
    """Each point moved, in one stepped variable, to where the rules are broken least."""
    moves = np.eye(space.dimension)[columns] / space.levels[columns, None]
    neighbours = x[:, None, :] + np.vstack([moves, -moves])
    redrawn = space.categorical & (neighbours != x[:, None, :])
    neighbours = space.snap(np.where(redrawn, rng.random(neighbours.shape), neighbours))
    values = space.columns(space.from_unit(neighbours))
    broken = np.stack([np.clip(rule.residual(values), 0, 1e300) for rule in space.rules], axis=-1)
    # Rules have their own units, so each counts by its share of the worst neighbour's breach.
    breach = (broken / np.maximum(broken.max(axis=1, keepdims=True), 1e-308)).sum(axis=-1)
    breach[(neighbours == x[:, None, :]).all(axis=-1)] = np.inf
    best = np.argmin(breach * rng.uniform(1, 1.3, breach.shape), axis=1)
    return np.where(space.legal(x)[:, None], x, neighbours[np.arange(len(x)), best])
