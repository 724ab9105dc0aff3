"""Exploration: candidates that are worth a run if the models are wrong. All are our own heuristics.

An explorer takes the `Context`, the id that the design will get, a number of candidates and the
best score so far. It gives designs (q, d) and their scores (q,) on the acquisition's scale, so it
wins only once the expected improvement is small. None acts until some design is feasible.
"""

from collections.abc import Callable

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.methods.bayes.context import Context
from distopt.methods.bayes.moves import Moves
from distopt.methods.bayes.visited import nearest_squared_distance
from distopt.models.numerics import squared_distances
from distopt.models.surrogate import Surrogate

Explorer = Callable[[Context, int, int, float], tuple[Floats, Floats]]


def empty_regions(context: Context, turn: int, count: int, best: float) -> tuple[Floats, Floats]:
    """Space-filling, in two turns of three: the middles of empty regions near the front."""
    space, surrogate, improvement = context.space, context.surrogate, context.improvement
    log_weight = np.log(tuning.SPACE_FILLING_WEIGHT * _hidden_region_weight(surrogate))
    if improvement is None or turn % 3 == 0 or not best < log_weight:
        return context.incumbents[:0], np.empty(0)
    x = region.sample(space, count, context.rng)
    features, incumbents = space.features(x)[0], space.features(context.incumbents[-256:])[0]
    distance = np.sqrt(nearest_squared_distance(features, incumbents))
    bound = log_weight + context.visited.log_emptiness(x, tuning.EDGE_WEIGHT)
    bound -= tuning.REACH_DECAY * np.maximum(distance - tuning.REACH, 0)
    x, features, bound = (values[bound > best] for values in (x, features, bound))
    if not len(x):
        return x, bound
    # With the models' full uncertainty, every empty region would look promising.
    mean, std = context.predict(x, features, tuning.SPACE_FILLING_STD)
    std = np.hypot(std, _nearby_error(surrogate, features))
    ceiling, floor = tuning.EXPLORATION_CEILING, tuning.UNPROMISING_WEIGHT
    promise = np.exp(improvement.log_share(mean, std, ceiling=ceiling)) / ceiling
    p_feasible = np.exp(surrogate.log_feasible(x, features))
    promise = np.maximum(promise, tuning.FEASIBLE_WEIGHT * p_feasible)
    return x, bound + np.log(floor + (1 - floor) * promise)


def coordinate_perturbation(
    context: Context, turn: int, count: int, best: float
) -> tuple[Floats, Floats]:
    """In every third turn: incumbents with one variable redrawn, scored with added model error."""
    ceiling, error = tuning.EXPLORATION_CEILING, tuning.MODEL_ERROR
    if context.improvement is None or turn % 3 != 0 or not best < np.log(error * ceiling):
        return context.incumbents[:0], np.empty(0)
    perturbed = Moves(context.space, context.rng).one_redrawn(context.incumbents, count)
    x, legal = region.repair(context.space, perturbed, context.rng)
    features = context.space.features(x)[0]
    mean, std = context.predict(x, features)
    share = context.improvement.log_share(mean, std, ceiling=ceiling, error=error)
    return x[legal], (np.log(error) + share + context.visited.log_novelty(features))[legal]


def _hidden_region_weight(surrogate: Surrogate) -> float:
    """From 0 to 1, how worthwhile it is to look for regions that no model knows of.

    They are likelier if the known region is small or in pieces, and found only in few dimensions.
    """
    weight, failure = tuning.HIDDEN_REGION_PRIOR, surrogate.failure
    if failure:
        smallness = (tuning.SMALL_REGION / max(failure.volume, 0.01)) ** 3
        weight += smallness + tuning.DISCONNECTION_WEIGHT * failure.disconnection
    return min(weight, 1) * min(2 / surrogate.history.problem.space.dimension, 1) ** 2


def _nearby_error(surrogate: Surrogate, features: Floats) -> Floats | float:
    """(q, m) the leave-one-out error of the nearest run, which fades to 0 at that run.

    A smooth model bends to pass through one run beyond a jump, and is then too sure around it.
    """
    history = surrogate.history
    if history.problem.noisy:
        return 0.0
    rows, predicted, _ = surrogate.leave_one_out()
    known = history.problem.space.features(history.x[rows])[0]
    squares = squared_distances(features, known)
    nearest = squares.argmin(axis=1)
    others = squared_distances(known[nearest], known)
    others[np.arange(len(nearest)), nearest] = np.inf
    away = np.sqrt(np.minimum(squares.min(axis=1) / (others.min(axis=1) + 1e-12), 1))
    return np.asarray(np.abs(predicted - history.y[rows])[nearest] * away[:, None])
