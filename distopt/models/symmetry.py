"""Whether outputs are unchanged when a series of identically declared variables is reversed.

That often holds for stations along a beam or the elements of an array. One run tests it, and a
symmetric kernel then lets every run count for its mirror image too. The test is our own heuristic.
"""

import numpy as np

from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.history import History
from distopt.core.space import Space
from distopt.core.variables import Variable
from distopt.models.inputs import feature_groups
from distopt.models.responses import response_values

_SHORTEST = 4
_TOLERANCE = 1e-4  # Of an output's standard deviation.


def exchangeable(space: Space) -> Ints:
    """(d,) for each variable, the first one that is declared identically."""
    first: dict[Variable, int] = {}
    return np.array([first.setdefault(v, i) for i, v in enumerate(space.variables.values())])


def reversal(space: Space, shortest: int = _SHORTEST) -> Ints:
    """(d,) the permutation that reverses each series of `shortest` or more such variables."""
    kinds, order = exchangeable(space), np.arange(space.dimension)
    for kind in np.flatnonzero(np.bincount(kinds) >= shortest):
        order[kinds == kind] = order[kinds == kind][::-1]
    return order


def mirror(space: Space) -> Ints:
    """(f,) `reversal` as an order of `Space.features`."""
    return np.argsort(reversal(space)[feature_groups(space)], kind="stable")


def tests_symmetry(space: Space, x: Floats) -> Bools:
    """(q,) which points (q, d) differ from their reversal in every variable that it moves."""
    order = reversal(space)
    moved = order != np.arange(space.dimension)
    return np.asarray((x != x[:, order])[:, moved].all(axis=1) & moved.any())


def symmetric(history: History) -> Bools:
    """(r,) the modelled responses that reversal has been seen to leave as they are."""
    space, history = history.problem.space, history[history.worked]
    values, decisive = response_values(history).T, tests_symmetry(space, history.x)
    rows = {key: row for row, key in enumerate(space.keys(history.x))} if decisive.any() else {}
    images = enumerate(space.keys(history.x[:, reversal(space)]) if rows else ())
    pairs = [(row, rows[key]) for row, key in images if key in rows]
    first, second = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    if not decisive[first].any():
        return np.zeros(values.shape[1], dtype=bool)
    values = values / np.abs(values).max(axis=0).clip(1e-300)
    tolerance = _TOLERANCE * values.std(axis=0)
    agree = (np.abs(values[first] - values[second]) <= tolerance).all(axis=0)
    # A value that many designs share, such as a floor, agrees by accident.
    tested = values[first[decisive[first]][0]]
    return np.asarray(agree & ((values == tested).sum(axis=0) <= 2))
