"""Searching a space with conditional variables. A branch is one set of active variables."""

from typing import Any

import numpy as np

from distopt import region
from distopt.core import pareto, tuning
from distopt.core.arrays import Floats
from distopt.core.space import Space
from distopt.methods.base import Request
from distopt.methods.bayes.context import Context
from distopt.methods.bayes.moves import Moves

_SAMPLES = 256


def covering(request: Request[Any], x: Floats, left: int) -> Floats:
    """The next `x` of `left` initial designs, with the last ones moved to unvisited branches."""
    space = request.space
    if not space.conditions:
        return x
    x, spare = x.copy(), region.sample(space, _SAMPLES, request.rng)
    unvisited = dict(zip(_branches(space, spare), spare, strict=True))
    for branch in _branches(space, np.vstack([request.history.x, request.pending])):
        unvisited.pop(branch, None)
    for row, branch in enumerate(_branches(space, x)):
        if unvisited.pop(branch, None) is None and len(unvisited) >= max(left - row, 1):
            x[row] = unvisited.pop(next(iter(unvisited)))
    return x[request.is_new(x)]


def branch_moves(context: Context, count: int) -> Floats:
    """(count, d) steps from each branch's best design, and incumbents put into other branches.

    A variable that this makes active gets its value in the best design that has it, or a new one.
    """
    space, rng, rows = context.space, context.rng, context.surrogate.rows
    if not space.conditions:
        return context.incumbents[:0]
    ranked = context.history.x[rows[np.argsort(pareto.ranks(context.history.feasible_y[rows]))]]
    active = space.active_at(ranked)
    leaders = ranked[np.unique(active, axis=0, return_index=True)[1]]
    recalled = ranked[active.argmax(axis=0), np.arange(space.dimension)]
    x = context.incumbents[rng.integers(len(context.incumbents), size=count // 2)]
    idle = np.where(rng.random((len(x), 1)) < 0.5, recalled, rng.random(x.shape))
    x = np.where(space.active_at(x), x, idle)
    if parents := [space.names.index(name) for name in space.conditions.varied]:
        x[np.arange(len(x)), rng.choice(parents, len(x))] = rng.random(len(x))
    near = leaders[rng.integers(len(leaders), size=count - len(x))]
    return np.vstack([x, Moves(space, rng).mutated(near, tuning.MUTATION_STEP)])


def other_branches(context: Context, turn: int, count: int, best: float) -> tuple[Floats, Floats]:
    """An explorer for the branches off the front, whose few runs the models trust too much."""
    space, improvement = context.space, context.improvement
    if not space.conditions or improvement is None:
        return context.incumbents[:0], np.empty(0)
    x, legal = region.repair(space, branch_moves(context, count), context.rng)
    leading = set(_branches(space, context.incumbents))
    x = x[legal & [key not in leading for key in _branches(space, x)]]
    if not len(x):
        return x, np.empty(0)
    features = space.features(x)[0]
    share = improvement.log_share(*context.predict(x, features, tuning.BRANCH_STD), ceiling=1.0)
    share += context.surrogate.log_feasible(x, features) + context.visited.log_clearance(features)
    return x, share + np.log(tuning.BRANCH_WEIGHT)


def _branches(space: Space, x: Floats) -> list[bytes]:
    return [row.tobytes() for row in space.active_at(x)]
