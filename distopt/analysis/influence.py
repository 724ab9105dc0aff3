"""What the models say about the whole space: which variables matter, and where runs fail."""

from dataclasses import dataclass

import numpy as np

from distopt import region
from distopt.analysis.predict import outputs_of
from distopt.core.arrays import Floats, stream
from distopt.core.space import Space
from distopt.core.threads import one_thread
from distopt.models.surrogate import Surrogate

_PREDICTIONS = 6000
_STEADY = 0.8  # The share of a variable's effect that must go one way for it to have a direction.


@dataclass(frozen=True)
class Influence:
    """Rows are the problem's outputs and then feasibility; columns are the variables."""

    shares: Floats  # Total-effect Sobol indices, scaled so that a row sums to 1, or 0 if flat.
    directions: Floats  # 1 where more of the variable gives more, -1 where less, else 0.


def influence(surrogate: Surrogate) -> Influence:
    """By Jansen's estimator: how much a prediction moves when one variable is drawn again."""
    problem = surrogate.history.problem
    space = problem.space
    base = _sample(space, int(np.clip(_PREDICTIONS // (space.dimension + 1), 16, 1024)))
    if space.conditions:  # A variable that another's move makes active needs a value of its own.
        base = np.where(space.active_at(base), base, stream(1, "influence").random(base.shape))
    redrawn = np.roll(base, 1, axis=0)

    def predicted(x: Floats) -> tuple[Floats, Floats]:
        found = surrogate.predict(x)
        outputs = outputs_of(problem, found.mean, found.constraint_mean)
        return np.column_stack([outputs, found.feasible]), found.works

    effects = np.zeros((2, len(problem.outputs) + 1, space.dimension))
    with one_thread():
        values, works = predicted(base)
        for i in range(space.dimension):
            moved = base.copy()
            moved[:, i] = redrawn[:, i]
            changed, also_works = predicted(moved)
            change = np.nan_to_num(changed - values)
            # An output means nothing where the simulator gives none.
            squares = change**2
            squares[:, :-1] *= (works * also_works)[:, None]
            signs = np.sign(change * (moved - base)[:, [i]])
            effects[:, :, i] = squares.sum(axis=0), (signs * squares).sum(axis=0)
    total, signed = effects
    steady = (np.abs(signed) > _STEADY * total) & space.bounded
    whole = total.sum(axis=1, keepdims=True)
    flat = whole <= 1e-20 * np.nansum(values**2, axis=0)[:, None]
    return Influence(total / np.where(flat, np.inf, whole), np.sign(signed) * (steady & ~flat))


def feasibility_map(surrogate: Surrogate, columns: list[int]) -> tuple[list[Floats], Floats]:
    """A grid over one or two variables, and the probability of being feasible on it.

    The grid is in the unit cube. The other variables are averaged over. NaN where rules forbid.
    """
    space = surrogate.history.problem.space
    whole = len(columns) == space.dimension
    steps = [_steps(space, column, 70 if whole else 24) for column in columns]
    others = _sample(space, 1 if whole else 16)
    x = np.tile(others, (*map(len, steps), 1, 1))
    for column, values in zip(columns, np.meshgrid(*steps, indexing="ij"), strict=True):
        x[..., column] = values[..., None]
    points = x.reshape(-1, space.dimension)
    with one_thread():
        p_feasible = surrogate.predict(points).feasible.reshape(x.shape[:-1])
    legal = space.legal(points).reshape(p_feasible.shape)
    if legal.mean() < 0.05:  # No grid meets a rule such as a fixed sum.
        legal[:] = True
    with np.errstate(invalid="ignore"):
        return steps, (p_feasible * legal).sum(axis=-1) / legal.sum(axis=-1)


def _steps(space: Space, column: int, most: int) -> Floats:
    levels = int(space.levels[column])
    count = levels if 0 < levels <= most or space.listed[column] else most
    steps = (np.arange(count) + 0.5) / count
    if count == levels:
        numbers = space.each_from_unit(np.tile(steps[:, None], space.dimension))
        steps = np.unique(space.to_unit(numbers)[:, column])
    return steps


def _sample(space: Space, count: int) -> Floats:
    rng = stream(0, "influence")
    if space.rules and len(x := region.sample(space, count, rng)):
        return x
    strata = rng.permuted(np.tile(np.arange(count)[:, None], space.dimension), axis=0)
    return space.snap((strata + rng.random(strata.shape)) / count)
