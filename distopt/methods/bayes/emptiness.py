"""How much unvisited space lies around a design, which needs no model."""

import numpy as np

from distopt.arrays import Floats
from distopt.history import History
from distopt.models.kernel import squared_distances

_REMEMBERED = 1024  # Of finished designs, and again of pending ones.
_EDGE = 0.5  # Bounds are usually set around what is plausible, so space near them counts for less.


class Visited:
    """The latest designs, finished and pending, as `Space.features`."""

    def __init__(self, history: History) -> None:
        self._space = history.problem.space
        self._finished = self._space.features(history.x[-_REMEMBERED:])[0]
        self._pending = self._finished[:0]

    def add_pending(self, x: Floats) -> Floats:
        """Take the points `x` (p, d) as running. Gives the features of those remembered."""
        features = self._space.features(x[-_REMEMBERED:])[0]
        self._pending = np.vstack([self._pending, features])[-_REMEMBERED:]
        return features

    def log_emptiness(self, x: Floats) -> Floats:
        """(q,) roughly the log share of the cube that is empty around the emptiest of `x` (q, d).

        The others are marked down steeply, in the same way for any number of variables.
        """
        space, known = self._space, np.vstack([self._finished, self._pending])
        radius = np.sqrt(gap(space.features(x)[0], known))[:, None]
        edge = np.where(space.periodic | space.categorical, 0.5, np.minimum(x, 1 - x))
        side = np.log(2 * np.minimum(radius, _EDGE * edge) + 1e-3).mean(axis=1)
        widest = side.max(initial=-np.inf)
        return np.asarray(
            min(space.dimension * widest, np.log(12 / len(known))) + 4 * (side - widest)
        )

    def log_novelty(self, features: Floats) -> Floats:
        """(q,) a penalty for lying within half the cube's side of any design."""
        squares = gap(features, np.vstack([self._finished, self._pending]))
        return np.asarray(2 * np.log((4 * squares).clip(1e-12, 1)))

    def log_clearance(self, features: Floats) -> Floats | float:
        """(q,) a penalty for being nearer to a pending design than to any finished one."""
        if not len(self._pending):
            return 0.0
        ratio = gap(features, self._pending) / (gap(features, self._finished[-256:]) + 1e-12)
        return np.asarray(np.log(ratio.clip(1e-12, 1)))


def gap(a: Floats, b: Floats) -> Floats:
    """(p,) the squared distance from each row of `a` to the nearest row of `b`."""
    return np.asarray(squared_distances(b, a).min(axis=0))
