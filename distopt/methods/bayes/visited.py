"""How much unvisited space lies around a design, which needs no model."""

import numpy as np

from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.models.crashes import telling_runs
from distopt.models.numerics import squared_distances

_REMEMBERED = 1024  # Of finished designs, and again of pending ones.


class Visited:
    """The latest designs, finished and pending, as `Space.features`.

    A run that crashed by chance has shown nothing, so its place is still unvisited.
    """

    def __init__(self, history: History) -> None:
        self._space = history.problem.space
        latest = np.arange(len(history))[-_REMEMBERED:]
        self._finished = self._space.features(history.x[telling_runs(history, latest)])[0]
        self._pending, self._known = self._finished[:0], self._finished

    def add_pending(self, x: Floats) -> Floats:
        """Take the points `x` (p, d) as running. Gives the features of those remembered."""
        features = self._space.features(x[-_REMEMBERED:])[0]
        self._pending = np.vstack([self._pending, features])[-_REMEMBERED:]
        self._known = np.vstack([self._finished, self._pending])
        return features

    def log_emptiness(self, x: Floats, edge: float) -> Floats:
        """(q,) roughly the log share of the cube that is empty around each of `x` (q, d).

        The distance from a point to a bound is multiplied by `edge`.
        """
        radius = self.spacing(x)[:, None]
        inside = np.where(self._space.bounded, np.minimum(x, 1 - x), 0.5)
        return np.asarray(np.log(2 * np.minimum(radius, edge * inside) + 1e-3).sum(axis=1))

    def spacing(self, x: Floats) -> Floats:
        """(q,) the distance from each of `x` (q, d) to the nearest design."""
        return np.sqrt(nearest_squared_distance(self._space.features(x)[0], self._known))

    def log_novelty(self, features: Floats) -> Floats:
        """(q,) a penalty for lying within half the cube's side of any design."""
        squares = nearest_squared_distance(features, self._known)
        return np.asarray(2 * np.log((4 * squares).clip(1e-12, 1)))

    def log_clearance(self, features: Floats) -> Floats:
        """(q,) a penalty for being nearer to a pending design than to any finished one."""
        if not len(self._pending):
            return np.zeros(len(features))
        to_finished = nearest_squared_distance(features, self._finished[-256:])
        ratio = nearest_squared_distance(features, self._pending) / (to_finished + 1e-12)
        return np.asarray(np.log(ratio.clip(1e-12, 1)))


def nearest_squared_distance(a: Floats, b: Floats) -> Floats:
    """(p,) the squared distance from each row of `a` to the nearest row of `b`."""
    return np.asarray(squared_distances(b, a).min(axis=0))
