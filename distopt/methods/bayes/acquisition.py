"""What a design is worth: its expected gain in hypervolume, discounted by the risk of failing."""

import numpy as np

from distopt import pareto
from distopt.arrays import Floats
from distopt.models.boxes import Boxes
from distopt.models.ehvi import log_ehvi
from distopt.models.kernel import squared_distances
from distopt.models.rays import Rays
from distopt.models.surrogate import Surrogate

# The largest front whose improvement is computed exactly, by number of objectives.
_EXACT = {1: np.inf, 2: 128, 3: 48, 4: 16}
_SATURATION = 0.2
_CAUTION = 3.0
_EVEN = 0.5
_MARGIN = 0.3
_EXPECTED = 32  # The latest pending designs, on which the regressors are conditioned.
_NEIGHBOURS = 1024
_CURIOSITY = 0.02
_STD = 1.0


class Acquisition:
    """Scores designs, as logarithms, given the results so far and the designs still running."""

    def __init__(self, surrogate: Surrogate, pending: Floats, rng: np.random.Generator) -> None:
        history = surrogate.history
        self.surrogate, self._space, self._rng = surrogate, history.problem.space, rng
        self._seen = self._space.features(history.x[-_NEIGHBOURS:])[0]
        self._pending = self._seen[:0]
        self._open: Boxes | Rays | None = None
        self.anchors, values = self._front()
        if len(values):
            self._origin, self._span = _frame(values, history.given_reference, surrogate)
            self._values = (values - self._origin) / self._span
            self._lay_out()
        self.expect(pending)

    def __call__(self, x: Floats) -> Floats:
        """(q,) for the snapped points `x` (q, d)."""
        features = self._space.features(x)[0]
        log_p = self.surrogate.log_feasible(features)
        score = log_p + _CAUTION * np.minimum(log_p - np.log(_EVEN), 0)
        if self._open is not None:
            score += self._log_gain(features)
        if len(self._pending):
            to_pending, to_seen = _gap(features, self._pending), _gap(features, self._seen[-256:])
            score += np.log(np.clip(to_pending / (to_seen + 1e-12), 1e-12, 1))
        return np.asarray(score)

    def curiosity(self, x: Floats) -> Floats:
        """(q,) a score that trusts no model: the share of the space that is empty around `x`."""
        features = self._space.features(x)[0]
        radius = np.sqrt(_gap(features, np.vstack([self._seen, self._pending]))) + 1e-12
        inside = np.where(self._space.periodic | self._space.categorical, 0.5, x)
        sides = np.minimum(inside + radius[:, None], 1) - np.maximum(inside - radius[:, None], 0)
        share = np.log(sides).sum(axis=1)
        return np.asarray(np.log(_CURIOSITY) + share - share.max() + np.log(3 / len(self._seen)))

    def expect(self, x: Floats) -> None:
        """Take the designs `x` (p, d) as running, and the likely ones as coming out as predicted."""
        if not len(x):
            return
        features = self._space.features(x[-_NEIGHBOURS:])[0]
        self._pending = np.vstack([self._pending, features])[-_NEIGHBOURS:]
        likely = features[self.surrogate.log_feasible(features) > np.log(0.3)]
        if self._open is None or not len(likely):
            return
        values = (self._medians(likely) - self._origin) / self._span
        self._values = np.vstack([self._values, values])
        if len(values) == 1 and (isinstance(self._open, Rays) or len(self._values) % 8):
            self._open = self._open.add(values[0])
        else:
            self._lay_out()
        if len(self.surrogate.objectives[0].regressor.x) < len(self.surrogate.rows) + _EXPECTED:
            self.surrogate = self.surrogate.expecting(likely[-_EXPECTED:])

    def _front(self) -> tuple[Floats, Floats]:
        """The designs (a, d) to search around, and the values (n, m) to improve on."""
        surrogate, history = self.surrogate, self.surrogate.history
        rows = surrogate.front
        if history.problem.noisy:
            rows = surrogate.rows
            features = self._space.features(history.x[rows])[0]
            met = np.ones(len(rows), dtype=bool)
            for constraint in surrogate.constraints:
                met &= constraint.median(features) <= 0
            values = self._medians(features[met])
            best = pareto.nondominated(values)
            rows, values = rows[met][best], values[best]
        else:
            values = history.y[rows]
        if not len(rows):
            excess = history.c[surrogate.rows].clip(0)
            breach = (excess / excess.max(axis=0).clip(1e-300)).sum(axis=1)
            rows = surrogate.rows[np.argsort(breach)[:4]]
        return history.x[rows], values

    def _lay_out(self) -> None:
        m = self._values.shape[1]
        values = self._values[(self._values < 1).all(axis=1)]
        if m <= 3:
            values = values[pareto.nondominated(values)]
        if len(values) <= _EXACT.get(m, 0):
            self._open = Boxes.of(values, np.ones(m))
            self._log_volume = np.log(max(pareto.hypervolume(values, np.ones(m)), 1e-300))
        else:
            self._open = Rays.of(values, self._rng)

    def _medians(self, features: Floats) -> Floats:
        return np.column_stack([output.median(features) for output in self.surrogate.objectives])

    def _log_gain(self, features: Floats) -> Floats:
        mean, std = np.stack([o.predict(features) for o in self.surrogate.objectives], axis=-1)
        mean, std = (mean - self._origin) / self._span, _STD * std / self._span
        if isinstance(self._open, Boxes):
            gain = log_ehvi(mean, std, self._open) - self._log_volume
        else:
            assert self._open is not None
            gain = self._open.log_gain(mean, std)
        # Extrapolation promises the most where it knows the least, so large gains count alike.
        return np.asarray(-np.logaddexp(-gain, -np.log(_SATURATION)))


def _frame(front: Floats, given: Floats, surrogate: Surrogate) -> tuple[Floats, Floats]:
    """The origin and span (m,) that put the front's best values at 0 and the reference at 1."""
    seen = surrogate.history.y[surrogate.rows]
    typical = np.median(np.abs(seen - front.min(axis=0)), axis=0)
    for fallback in (np.ptp(seen, axis=0), np.abs(front[0]), 1.0):
        typical = np.where(typical > 0, typical, fallback)
    miss = np.nan_to_num((front - given) / typical, nan=-np.inf).max(axis=1)
    if miss.min() >= 0:  # Nothing beats the user's reference, so it gives way for now.
        given = given + (miss.min() + _MARGIN) * typical
    front = front[~(front >= given).any(axis=1)]
    best, worst = front.min(axis=0), front.max(axis=0)
    inferred = worst + _MARGIN * np.maximum(worst - best, typical)
    span = np.where(np.isnan(given), inferred, given) - best
    return best, np.where(span > 0, span, typical)


def _gap(a: Floats, b: Floats) -> Floats:
    return np.asarray(squared_distances(a, b).min(axis=1))
