"""The poster's acquisition function, a weighted sum of three utilities, and its gradient.

With p the probability of feasibility, q that of being undominated, E the expected hypervolume
improvement, H the entropy in bits and r the distance to the nearest design:

    optimisation  p (1 - exp(-gamma E))
    constraint    q H(p)
    exploration   q (1 - exp(-epsilon r^2)) / (1 - exp(-epsilon d))
"""

import numpy as np
from scipy.special import entr, ndtr

from distopt.acquisition.boxes import Boxes
from distopt.acquisition.ehvi import log_ehvi, log_ehvi_gradients
from distopt.acquisition.truncation import Grid
from distopt.core import pareto
from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.methods.adaptive.models import Models
from distopt.methods.adaptive.regressors import differences
from distopt.methods.adaptive.settings import Settings
from distopt.models.active import farthest_points
from distopt.models.numerics import normal_density, squared_distances

MAX_BOXES = 1000
_MAX_FRONT = 300
_NEIGHBOURS = 2000
_LEAST_STD = 1e-9
_FAR = 1e9


class Acquisition:
    """Scores features (q, f) from 0 to 1. Objectives are scaled so that the reference is at 0."""

    def __init__(self, settings: Settings, models: Models, history: History) -> None:
        self._settings, self._models = settings, models
        space = history.problem.space
        # Halving the gaps between designs takes 2^d times as many, so exploring pays less with d.
        weights = settings.weights or (1.0, 0.01, 0.5**space.dimension)
        self._weights = np.array(weights) / sum(weights)
        self._farthest = -np.expm1(-settings.epsilon * space.dimension)
        self._known = space.features(history.x[-_NEIGHBOURS:])[0]
        front = history.y[history.front]
        self._reference = history.reference
        if not (front < self._reference).all(axis=1).any():
            # Until a design beats the reference, any progress has to count.
            usable = front if len(front) else history.y[history.worked]
            self._reference = np.fmax(self._reference, pareto.infer_reference(usable))
        best = (front if len(front) else history.y[history.worked]).min(axis=0)
        self._span = self._reference - best
        # To q, all that lies beyond a given reference is dominated, as it is to E.
        limited = self._reference == history.given_reference
        self._limits = (_FAR * (np.eye(len(limited)) - 1))[limited]
        self._set_front((front - self._reference) / self._span)

    def add_pending(self, x: Floats) -> None:
        """Let the features `x` (p, f) join the data, with their predicted results."""
        if len(x):
            self._known = np.vstack([self._known, x])
            likely = self._predict(x)[0][self._models.feasibility(x) > 0.5]
            if len(likely):
                self._set_front(np.vstack([self._front, likely]))

    def __call__(self, x: Floats) -> Floats:
        """(q,) the weighted sum."""
        return np.asarray(self.utilities(x) @ self._weights)

    def utilities(self, x: Floats) -> Floats:
        """(q, 3) for optimisation, the constraint and exploration."""
        p, (mean, std) = self._models.feasibility(x), self._predict(x)
        q = (1 - ndtr(self._margins(mean, std)).prod(axis=2)).prod(axis=1)
        gain = -np.expm1(-self._settings.gamma * self._improvement(mean, std))
        distance = -np.expm1(
            -self._settings.epsilon * squared_distances(x, self._known).min(axis=1)
        )
        return np.column_stack([p * gain, q * _entropy(p), q * distance / self._farthest])

    def with_gradient(self, x: Floats) -> tuple[float, Floats]:
        """The weighted sum at one point `x` (1, f), and its gradient (f,)."""
        gamma, epsilon = self._settings.gamma, self._settings.epsilon
        p, d_p = self._models.feasibility(x)[0], self._models.feasibility_gradient(x)[0]
        mean, std = self._predict(x)
        slopes = np.array([output.gradients(x) for output in self._models.objectives])[:, :, 0]
        d_mean, d_std = slopes.swapaxes(0, 1) / self._span[:, None]

        improvement, by_mean, by_std = self._improvement_gradients(mean, std)
        gain = -np.expm1(-gamma * improvement)
        d_gain = gamma * (1 - gain) * (by_mean @ d_mean + by_std @ d_std)

        z = self._margins(mean, std)[0].clip(-37, 37)
        dominated = ndtr(z).prod(axis=1, keepdims=True)
        q = (1 - dominated).prod()
        by_z = -q / (1 - dominated).clip(1e-16) * dominated * normal_density(z) / ndtr(z) / std
        d_q = by_z.sum(axis=0) @ d_mean - (by_z * z).sum(axis=0) @ d_std

        away = x[0] - self._known[squared_distances(x, self._known).argmin()]
        distance = -np.expm1(-epsilon * away @ away)
        d_distance = 2 * epsilon * (1 - distance) * away
        d_entropy = np.log2(max(1 - p, 1e-300) / max(p, 1e-300)) * d_p

        optimise, learn, explore = self._weights / [1, 1, self._farthest]
        exploration = learn * _entropy(p) + explore * distance
        gradient = optimise * (d_p * gain + p * d_gain) + d_q * exploration
        gradient += q * (learn * d_entropy + explore * d_distance)
        return float(optimise * p * gain + q * exploration), gradient

    def _set_front(self, front: Floats) -> None:
        front = front[pareto.nondominated(front)]
        origin = np.zeros(front.shape[1])
        if len(front) > _MAX_FRONT or len(origin) > 3:
            front = front[farthest_points(front, origin[None], _MAX_FRONT)]
        self._front, inside = front, front[(front < 0).all(axis=1)]
        self._cells: Grid | Boxes
        if self._settings.cutoff is not None and Grid.fits(inside):
            self._cells = Grid.of(inside, origin)
        elif len(origin) <= 3:
            self._cells = Boxes.of(inside, origin)
        else:
            boxes = Boxes.of(inside[:0], origin)
            for point in inside:
                if len(boxes := boxes.add(point)) > MAX_BOXES:
                    break
            self._cells = boxes

    def _predict(self, x: Floats) -> tuple[Floats, Floats]:
        mean, std = self._models.predict(x)
        return (mean - self._reference) / self._span, (std / self._span).clip(_LEAST_STD)

    def _margins(self, mean: Floats, std: Floats) -> Floats:
        """(q, n, m) by how many deviations each point of the front beats each prediction."""
        return (mean[:, None, :] - np.vstack([self._front, self._limits])) / std[:, None, :]

    def _improvement(self, mean: Floats, std: Floats) -> Floats:
        if not len(self._front):
            return np.full(len(mean), 40 / self._settings.gamma)  # Any feasible design is a gain.
        if isinstance(self._cells, Grid):
            return self._cells.improvement(mean, std, self._settings.cutoff or 0)
        return np.asarray(np.exp(log_ehvi(mean, std, self._cells).clip(max=100)))

    def _improvement_gradients(self, mean: Floats, std: Floats) -> tuple[float, Floats, Floats]:
        if isinstance(self._cells, Boxes) and len(self._front):
            value, by_mean, by_std = log_ehvi_gradients(mean, std, self._cells)
            improvement = float(np.exp(min(value[0], 100)))
            return improvement, improvement * by_mean[0], improvement * by_std[0]

        def moved(steps: Floats) -> Floats:
            shift, stretch = np.hsplit(steps, 2)
            return self._improvement(mean + std * shift, std + std * stretch)

        by_mean, by_std = differences(moved, np.zeros((1, 2 * mean.size))).reshape(2, -1) / std
        return float(self._improvement(mean, std)[0]), by_mean, by_std


def _entropy(p: Floats) -> Floats:
    return np.asarray((entr(p) + entr(1 - p)) / np.log(2))
