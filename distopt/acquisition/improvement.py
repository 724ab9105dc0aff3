"""EHVI over a front that grows as designs are proposed, at a bounded cost."""

import numpy as np

from distopt.acquisition.boxes import Boxes
from distopt.acquisition.ehvi import quick_ehvi
from distopt.acquisition.monte_carlo import MonteCarloEHVI
from distopt.acquisition.scaling import ObjectiveScaling
from distopt.core import pareto, tuning
from distopt.core.arrays import Floats


class Improvement:
    """EHVI over the values `front` (n, m): by boxes if it is small, and else by Monte Carlo."""

    def __init__(self, front: Floats, scaling: ObjectiveScaling, rng: np.random.Generator) -> None:
        self._points, self._scaling, self._rng = scaling.points(front), scaling, rng
        self._region: Boxes | MonteCarloEHVI | None = None
        self._log_volume = 0.0

    def add(self, values: Floats) -> None:
        """Put `values` (p, m) on the front."""
        points = self._scaling.points(values)
        self._points = np.vstack([self._points, points])
        if isinstance(self._region, MonteCarloEHVI):
            self._region = self._region.add(points)
        elif self._region and len(points) == 1 and len(self._points) % 8:
            self._region = self._region.add(points[0])
        else:  # Every eighth point too, in case the front has outgrown the boxes.
            self._region = None

    def log_share(self, mean: Floats, std: Floats, *, ceiling: float, error: float = 0.0) -> Floats:
        """(q,) the log EHVI of a mixture of s Gaussians (s, q, m), as a share of the hypervolume.

        It levels off at `ceiling`. `error` is added to `std`, in scaled units.
        """
        self._region = self._region or self._decomposed()
        s, q, m = mean.shape
        mean, std = self._scaling.predictions(mean.reshape(-1, m), std.reshape(-1, m), error)
        if isinstance(self._region, MonteCarloEHVI):
            share = self._region.log_share(mean, std)
        else:
            share = np.log(quick_ehvi(mean, std, self._region).clip(1e-300)) - self._log_volume
        share = np.logaddexp.reduce(share.reshape(s, q)) - np.log(s)
        return np.asarray(-np.logaddexp(-share, -np.log(ceiling)))

    def _decomposed(self) -> Boxes | MonteCarloEHVI:
        corner = np.ones(self._points.shape[1])
        points = self._points[(self._points < corner).all(axis=1)]
        most = tuning.MOST_BOXED_POINTS.get(len(corner), 0)
        if len(points) > most and len(corner) <= 3:  # Beyond, sorting costs more than it saves.
            points = points[pareto.nondominated(points)]
        if len(points) > most:
            return MonteCarloEHVI.of(points, self._rng)
        self._log_volume = np.log(max(pareto.hypervolume(points, corner), 1e-300))
        return Boxes.of(points, corner)
