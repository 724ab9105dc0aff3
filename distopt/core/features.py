"""The coordinates in which models measure the distance between designs."""

import math
from collections.abc import Sequence

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Bools, Floats
from distopt.core.variables import Choice, Variable

_ONE_HOT = math.sqrt(0.5)


class Features:
    """A periodic variable becomes a circle of diameter 1, and two unordered choices lie 1 apart.

    An ordered choice has its position, and a faint copy of what an unordered one has, which a
    model can weigh up if the order misleads. `faint` (f,) marks those, and `groups` (f,) has each
    feature's variable. An inactive variable lies at the centre of its values.
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self._positions = {
            i: ((values := spaced_values(v)) - values[0]) / np.ptp(values)
            for i, v in enumerate(variables)
            if isinstance(v, Choice) and v.is_ordered
        }
        self._is_cube = not any(isinstance(v, Choice) or v.periodic for v in variables)
        centres = list(map(_centre, variables))
        self._centre = np.concatenate(centres)
        self.groups = np.repeat(np.arange(len(variables)), list(map(len, centres)))
        is_first = np.diff(self.groups, prepend=-1) > 0
        self.faint: Bools = np.isin(self.groups, list(self._positions)) & ~is_first

    def __call__(self, x: Floats, active: Bools | None) -> Floats:
        """(q, f) for points (q, d) of the cube, in which the variables `active` (q, d) are."""
        features = x.copy()
        if not self._is_cube:
            features = np.column_stack([p for i, u in enumerate(x.T) for p in self._parts(i, u)])
        if active is None:
            return features
        return np.where(active[:, self.groups], features, self._centre)

    def _parts(self, i: int, column: Floats) -> list[Floats]:
        variable = self._variables[i]
        if isinstance(variable, Choice):
            levels = variable.levels
            index = np.minimum((column * levels).astype(int), levels - 1)
            labels = (index[:, None] == np.arange(levels)) * _ONE_HOT
            if i in self._positions:
                return [
                    self._positions[i][index.clip(0)],
                    0.5 + tuning.LABEL_WEIGHT / levels * labels,
                ]
            return [labels]
        if variable.periodic:
            return [0.5 * np.cos(math.tau * column), 0.5 * np.sin(math.tau * column)]
        return [column]


def spaced_values(choice: Choice) -> Floats:
    """The numbers that place an ordered choice's options: their values, or else their ranks.

    Ranks serve texts, and numbers that crowd at one end, as those of a geometric series do.
    """
    if choice.is_numeric:
        values = np.array(choice.choices, dtype=float)
        if abs((np.median(values) - values[0]) / np.ptp(values) - 0.5) < tuning.MOST_SKEW:
            return values
    return np.arange(choice.levels, dtype=float)


def _centre(variable: Variable) -> list[float]:
    if not isinstance(variable, Choice):
        return [0.0, 0.0] if variable.periodic else [0.5]
    if variable.is_ordered:
        return [0.5] * (1 + variable.levels)
    return [_ONE_HOT / variable.levels] * variable.levels
