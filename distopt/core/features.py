"""The coordinates in which models measure the distance between designs."""

import math
from collections.abc import Sequence

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Bools, Floats
from distopt.core.variables import Choice, Variable


class Features:
    """A periodic variable becomes a circle of diameter 1, and two unordered choices lie 1 apart.

    An ordered choice has its position, and a faint copy of what an unordered one has, which a
    model can weigh up if the order misleads. `faint` (f,) marks those, and `groups` (f,) has each
    feature's variable. An inactive variable lies at the centre of its values.
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._periodic = [not isinstance(v, Choice) and v.periodic for v in variables]
        self._tables = [_table(v) if isinstance(v, Choice) else None for v in variables]
        centres = [
            np.full(1 + turns, 0.0 if turns else 0.5) if table is None else table.mean(axis=0)
            for table, turns in zip(self._tables, self._periodic, strict=True)
        ]
        self._centre = np.concatenate(centres)
        self.groups = np.repeat(np.arange(len(variables)), [len(centre) for centre in centres])
        ordered = np.array([isinstance(v, Choice) and v.is_ordered for v in variables])
        self.faint: Bools = ordered[self.groups] & (np.diff(self.groups, prepend=-1) == 0)
        self._plain = not any(self._periodic) and all(table is None for table in self._tables)

    def __call__(self, x: Floats, active: Bools | None) -> Floats:
        """(q, f) for points (q, d) of the cube, in which the variables `active` (q, d) are."""
        features = x.copy() if self._plain else np.hstack([*map(self._of, x.T, range(x.shape[1]))])
        if active is None:
            return features
        return np.where(active[:, self.groups], features, self._centre)

    def _of(self, column: Floats, i: int) -> Floats:
        if (table := self._tables[i]) is not None:
            return table[np.minimum((column * len(table)).astype(int), len(table) - 1)]
        if self._periodic[i]:
            return 0.5 * np.column_stack([np.cos(math.tau * column), np.sin(math.tau * column)])
        return column[:, None]


def spaced_values(choice: Choice) -> Floats:
    """The numbers that place an ordered choice's options: their values, or else their ranks.

    Ranks serve texts, and numbers that crowd at one end, as those of a geometric series do.
    """
    if choice.is_numeric:
        values = np.array(choice.choices, dtype=float)
        if abs((np.median(values) - values[0]) / np.ptp(values) - 0.5) < tuning.MOST_SKEW:
            return values
    return np.arange(choice.levels, dtype=float)


def _table(choice: Choice) -> Floats:
    """(levels, f) the features of each option."""
    labels = np.eye(choice.levels) * math.sqrt(0.5)
    if not choice.is_ordered:
        return labels
    values = spaced_values(choice)
    positions = (values - values[0]) / np.ptp(values)
    return np.column_stack([positions, 0.5 + tuning.LABEL_WEIGHT / choice.levels * labels])
