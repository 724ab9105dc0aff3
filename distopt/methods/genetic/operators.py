"""Crossover and mutation on points (q, d) of the unit cube. Each makes one child a row.

Children are not snapped to the grid, and a periodic column may leave the cube.
"""

import numpy as np

from distopt.arrays import Bools, Floats
from distopt.space import Space

_CROSSOVER_INDEX = 15.0
_MUTATION_INDEX = 20.0


def beside(space: Space, x: Floats, others: Floats) -> Floats:
    """`others`, with periodic columns shifted by whole turns to lie nearest to `x`."""
    return others - space.periodic * np.rint(others - x)


def simulated_binary(
    space: Space, mothers: Floats, fathers: Floats, rng: np.random.Generator
) -> Floats:
    """Deb's bounded crossover in half of the variables. A choice is copied from one parent."""
    fathers = beside(space, mothers, fathers)
    middle, half = (mothers + fathers) / 2, np.abs(mothers - fathers) / 2
    crossed, upward, u = rng.random((3, *mothers.shape))
    side = np.where(upward < 0.5, 1.0, -1.0)
    room = np.where(space.periodic, np.inf, np.where(side > 0, 1 - middle, middle))
    power = _CROSSOVER_INDEX + 1
    u *= 2 - np.minimum(half / np.maximum(room, 1e-300), 1) ** power
    spread = np.where(u <= 1, u, 1 / (2 - u)) ** (1 / power)
    blended = np.where(space.categorical, fathers, middle + side * spread * half)
    return np.where(crossed < 0.5, blended, mothers)


def arithmetic(
    space: Space, mothers: Floats, fathers: Floats, share: float, rng: np.random.Generator
) -> Floats:
    """A `share` of the way from mother to father. A choice is the father's with that chance."""
    from_father = rng.random(mothers.shape) < share
    return mothers + np.where(space.categorical, from_father, share) * (fathers - mothers)


def polynomial_mutation(space: Space, x: Floats, where: Bools, rng: np.random.Generator) -> Floats:
    """Deb's bounded mutation `where` (q, d) is set, by at least one step on a grid."""
    upward, u = rng.random((2, *x.shape))
    side = np.where(upward < 0.5, 1.0, -1.0)
    room = np.where(space.periodic, 1.0, np.where(side > 0, 1 - x, x).clip(0, 1))
    power = _MUTATION_INDEX + 1
    distance = 1 - (u + (1 - u) * (1 - room) ** power) ** (1 / power)
    moved = x + side * np.maximum(distance, _one_step(space, x, side))
    return np.where(where, _redraw_choices(space, x, moved, rng), x)


def step_mutation(
    space: Space, x: Floats, where: Bools, size: float, rng: np.random.Generator
) -> Floats:
    """One step up or down `where` (q, d) is set; without a grid, a normal one of this `size`."""
    draw = rng.standard_normal(x.shape)
    side = np.sign(draw)
    moved = x + np.where(space.levels > 0, side * _one_step(space, x, side), size * draw)
    return np.where(where, _redraw_choices(space, x, moved, rng), x)


def _one_step(space: Space, x: Floats, side: Floats) -> Floats:
    """(q, d) the distance to the next grid value on that side; 0 for a continuous variable."""
    steps = np.tile((space.levels > 0) / np.maximum(space.levels, 1), (len(x), 1))
    for i, variable in enumerate(space.variables.values()):
        if getattr(variable, "log", False) and (step := getattr(variable, "step", None)):
            numbers = space.from_unit(x)
            numbers[:, i] += side[:, i] * step
            steps[:, i] = np.abs(space.to_unit(numbers)[:, i] - x[:, i]).clip(0, 1)
    return steps


def _redraw_choices(space: Space, x: Floats, moved: Floats, rng: np.random.Generator) -> Floats:
    """`moved`, with each choice replaced by one that is not that of `x`."""
    if not space.categorical.any():
        return moved
    levels = np.maximum(space.levels, 1)
    shift = (1 + np.floor(rng.random(x.shape) * (levels - 1))) / levels
    return np.where(space.categorical, (x + shift) % 1.0, moved)
