"""What predicted objectives would add to the hypervolume, at a bounded cost."""

import numpy as np

from distopt import pareto
from distopt.arrays import Floats
from distopt.models.boxes import Boxes
from distopt.models.ehvi import log_ehvi
from distopt.models.rays import Rays

# The largest front whose improvement is computed exactly, by number of objectives.
_EXACT = {1: np.inf, 2: 80, 3: 32, 4: 12}
_MARGIN = 0.3


class Gain:
    """Over the values `front` (n, m), in a frame with their best at 0 and the reference at 1.

    `given` (m,) is the user's reference, with NaN to be inferred. `seen` (r, m) sets the scale.
    """

    def __init__(
        self, front: Floats, given: Floats, seen: Floats, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._origin, self._span = _frame(front, given, seen)
        self._values = self._framed(front)
        self._region: Boxes | Rays | None = None
        self._log_volume = 0.0

    def add(self, values: Floats) -> None:
        """Put `values` (p, m) on the front."""
        values = self._framed(values)
        self._values = np.vstack([self._values, values])
        if isinstance(self._region, Rays):
            self._region = self._region.add(values)
        elif self._region and len(values) == 1 and len(self._values) % 8:
            self._region = self._region.add(values[0])
        else:
            self._region = None

    def log_share(self, mean: Floats, std: Floats) -> Floats:
        """(q,) the log expected gain of predictions (q, m), as a share of the hypervolume."""
        self._region = self._region or self._laid_out()
        mean, std = self._framed(mean), self._in_spans(std)
        if isinstance(self._region, Rays):
            return self._region.log_gain(mean, std)
        return np.asarray(log_ehvi(mean, std, self._region) - self._log_volume)

    def _framed(self, values: Floats) -> Floats:
        return self._in_spans(values - self._origin)

    def _in_spans(self, lengths: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray((lengths / self._span).clip(-1e9, 1e9))

    def _laid_out(self) -> Boxes | Rays:
        corner = np.ones(len(self._span))
        values = self._values[(self._values < corner).all(axis=1)]
        if len(corner) <= 3:  # Beyond, sorting out a large front costs more than it saves.
            values = values[pareto.nondominated(values)]
        if len(values) > _EXACT.get(len(corner), 0):
            return Rays.of(values, self._rng)
        self._log_volume = np.log(max(pareto.hypervolume(values, corner), 1e-300))
        return Boxes.of(values, corner)


def _frame(front: Floats, given: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """The origin and span (m,). An inferred reference is generous, so that the front can widen."""
    typical = np.median(np.abs(seen - front.min(axis=0)), axis=0)
    for fallback in (np.ptp(seen, axis=0), np.abs(front[0]), 1.0):
        typical = np.where(typical > 0, typical, fallback)
    miss = np.where(np.isnan(given), -np.inf, (front - given) / typical).max(axis=1)
    if miss.min() >= 0:  # Nothing beats the user's reference, so it gives way for now.
        given = given + (miss.min() + _MARGIN) * typical
    front = front[(miss < 0) | (miss == miss.min())]
    best, worst = front.min(axis=0), front.max(axis=0)
    inferred = worst + _MARGIN * np.maximum(worst - best, typical)
    span = np.where(np.isnan(given), inferred, given) - best
    return best, np.where(span > 0, span, typical)
