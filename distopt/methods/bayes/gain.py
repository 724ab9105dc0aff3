"""What predicted objectives would add to the hypervolume, at a bounded cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distopt import pareto
from distopt.arrays import Floats
from distopt.models.boxes import Boxes
from distopt.models.ehvi import log_ehvi
from distopt.models.rays import Rays

# The largest front whose improvement is computed exactly, by number of objectives.
_EXACT = {1: np.inf, 2: 80, 3: 32, 4: 12}
_MARGIN = 0.2


@dataclass(frozen=True)
class Frame:
    """Units in which the front's best values are 0 and the reference is 1."""

    origin: Floats  # (m,)
    span: Floats  # (m,)

    @classmethod
    def around(cls, front: Floats, hoped: Floats, given: Floats, seen: Floats) -> Self:
        """`given` (m,) is the user's reference, and NaN where it must be inferred.

        An inferred one leaves room for the values `hoped` (h, m) and more, so that the front can
        widen in a few steps. The values `seen` (r, m) set the scale.
        """
        typical = np.median(np.abs(seen - front.min(axis=0)), axis=0)
        for fallback in (np.ptp(seen, axis=0), np.abs(front[0]), 1.0):
            typical = np.where(typical > 0, typical, fallback)
        miss = np.where(np.isnan(given), -np.inf, (front - given) / typical).max(axis=1)
        if miss.min() >= 0:  # Nothing beats the user's reference, so it gives way for now.
            given = given + (miss.min() + _MARGIN) * typical
        front = front[(miss < 0) | (miss == miss.min())]
        best, worst = front.min(axis=0), front.max(axis=0)
        # Only what would be a new best in some objective can widen the front.
        ends = hoped[(hoped < best - 0.02 * typical).any(axis=1) & ~(hoped >= given).any(axis=1)]
        worst = np.vstack([worst, ends[pareto.nondominated(ends)]]).max(axis=0)
        inferred = worst + (_MARGIN + 1 / len(front)) * np.maximum(worst - best, typical)
        span = np.where(np.isnan(given), inferred, given) - best
        return cls(best, np.where(span > 0, span, typical))

    def points(self, values: Floats) -> Floats:
        return self.lengths(values - self.origin)

    def lengths(self, differences: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray((differences / self.span).clip(-1e9, 1e9))


class Gain:
    """Over the values `front` (n, m): exact for a small front, and sampled for a large one."""

    def __init__(self, front: Floats, frame: Frame, rng: np.random.Generator) -> None:
        self._points, self._frame, self._rng = frame.points(front), frame, rng
        self._region: Boxes | Rays | None = None
        self._log_volume = 0.0

    def add(self, values: Floats) -> None:
        """Put `values` (p, m) on the front."""
        points = self._frame.points(values)
        self._points = np.vstack([self._points, points])
        if isinstance(self._region, Rays):
            self._region = self._region.add(points)
        elif self._region and len(points) == 1 and len(self._points) % 8:
            self._region = self._region.add(points[0])
        else:  # Now and then too, in case the front has outgrown the boxes.
            self._region = None

    def log_share(self, mean: Floats, std: Floats, error: float = 0.0) -> Floats:
        """(q,) the log expected gain of predictions (q, m), as a share of the hypervolume.

        `error` is added to `std`, in the units of the frame.
        """
        self._region = self._region or self._laid_out()
        mean, std = self._frame.points(mean), self._frame.lengths(std) + error
        if isinstance(self._region, Rays):
            return self._region.log_gain(mean, std)
        return np.asarray(log_ehvi(mean, std, self._region) - self._log_volume)

    def _laid_out(self) -> Boxes | Rays:
        corner = np.ones(self._points.shape[1])
        points = self._points[(self._points < corner).all(axis=1)]
        if len(corner) <= 3:  # Beyond, sorting out a large front costs more than it saves.
            points = points[pareto.nondominated(points)]
        if len(points) > _EXACT.get(len(corner), 0):
            return Rays.of(points, self._rng)
        self._log_volume = np.log(max(pareto.hypervolume(points, corner), 1e-300))
        return Boxes.of(points, corner)
