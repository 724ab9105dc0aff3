"""Maximising the acquisition: an evolutionary search over the whole space, then a local polish."""

from typing import Any

import numpy as np

from distopt import region
from distopt.core.arrays import Floats
from distopt.core.space import Space
from distopt.methods.adaptive.acquisition import Acquisition
from distopt.methods.base import Request
from distopt.methods.genetic import operators

_UNIFORM, _NEAR, _ELITE, _CHILDREN, _GENERATIONS = 256, 128, 12, 64, 3
_POLISH_STEPS = 10


def maximise(request: Request[Any], score: Acquisition, chosen: Floats, polish: bool) -> Floats:
    """The best new design (1, d) after those `chosen`, or none if no candidate was new."""
    space, rng, history = request.space, request.rng, request.history

    def scored(x: Floats) -> Floats:
        return score(space.features(x)[0]) if len(x) else np.empty(0)

    def offspring(parents: Floats, count: int) -> Floats:
        mothers, fathers = parents[rng.integers(len(parents), size=(2, count))]
        fathers = operators.beside(space, mothers, fathers)
        children = operators.simulated_binary(space, mothers, fathers, rng)
        mutated = rng.random(children.shape) < space.dimension ** -rng.random((count, 1))
        children = operators.polynomial_mutation(space, children, mutated, rng)
        children, legal = region.repair(space, children, rng)
        return children[legal]

    incumbents = history.x[history.front if len(history.front) else history.worked]
    x = np.vstack([region.sample(space, _UNIFORM, rng), offspring(incumbents, _NEAR)])
    scores = scored(x)
    for _ in range(_GENERATIONS if len(x) else 0):
        children = offspring(x[np.argsort(-scores)[:_ELITE]], _CHILDREN)
        x, scores = np.vstack([x, children]), np.append(scores, scored(children))
    new = request.is_new(np.vstack([chosen, x]))[len(chosen) :]
    if not new.any():
        return x[:0]
    best, top = x[new][[scores[new].argmax()]], scores[new].max()
    if polish and top > 1e-200 and not space.levels.all():
        better, legal = region.repair(space, _polished(space, score, best, top), rng)
        if legal[0] and scored(better)[0] > top and request.is_new(np.vstack([chosen, better]))[-1]:
            return better
    return best


def _polished(space: Space, score: Acquisition, start: Floats, size: float) -> Floats:
    """`start` (1, d) after some quasi-Newton steps in its continuous variables."""
    from scipy.optimize import minimize

    free, x = space.levels == 0, start.copy()
    # The first step has length 1, which should stay near the peak that was found.
    unit = 0.02

    def loss(values: Floats) -> tuple[float, Floats]:
        x[0, free] = values * unit
        value, gradient = point_gradient(space, score, x)
        return -value / size, -np.nan_to_num(gradient[free]) * unit / size

    bounds = [(None, None) if turns else (0, 1 / unit) for turns in space.periodic[free]]
    options = {"maxfun": _POLISH_STEPS, "maxls": 5, "ftol": 1e-4}
    found = minimize(
        loss, start[0, free] / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    x[0, free] = found.x * unit
    return x if np.isfinite(x).all() else start


def point_gradient(space: Space, score: Acquisition, x: Floats) -> tuple[float, Floats]:
    """The score at `x` (1, d), and its gradient (d,), which means nothing for a choice."""
    features, groups = space.features(x)
    value, by_feature = score.with_gradient(features)
    # On a circle, the velocity is the position a quarter of a turn on.
    turned = space.features(x + space.periodic / 4)[0][0]
    velocity = np.where(space.periodic[groups], 2 * np.pi * turned, 1.0)
    velocity *= space.active_at(x)[0, groups]
    return value, np.bincount(groups, by_feature * velocity).astype(float)
