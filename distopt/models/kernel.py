"""The covariance function that the regressor and the classifier share."""

from dataclasses import dataclass

import numpy as np

from distopt.arrays import Floats, Ints


@dataclass(frozen=True)
class Kernel:
    """`1 + 1 / (1 + |a - b|^2) + trend * (1 + a.b)^2`, for centred points in length scales.

    The second term is the rational quadratic kernel: smooth, yet a mixture of many scales. With
    a `mirror`, it is summed over `b` and its image, which gives functions with that symmetry.
    """

    lengths: Floats  # (f,) one for each column of the inputs
    trend: float = 0.0
    mirror: Ints | None = (
        None  # (f,) an order of the columns that undoes itself and keeps `lengths`
    )

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """(p, q) the covariances of the points `a` (p, f) and `b` (q, f)."""
        a, parts = self._scaled(a), []
        for image in self._images(b):
            k = _closeness(a, image)
            k += 1
            if self.trend:
                root = np.sqrt(self.trend)
                inner = (root * a) @ image.T
                inner += root
                k += np.square(inner, out=inner)
            parts.append(k)
        return sum(parts[1:], parts[0])

    def diagonal(self, a: Floats) -> Floats:
        a, *images = self._images(a)
        total = 2 + self.trend * (1 + _dots(a, a)) ** 2
        for b in images:
            total += 1 + 1 / (1 + _dots(a - b, a - b)) + self.trend * (1 + _dots(a, b)) ** 2
        return np.asarray(total)

    def slopes(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """(p, f) the gradient in `a` of `(weights * self(a, b)).sum(axis=1)`."""
        a, total = self._scaled(a), np.zeros(a.shape)
        for image in self._images(b):
            pull = weights * _closeness(a, image) ** 2
            toward = pull + self.trend * weights * (1 + a @ image.T)
            total += toward @ image - pull.sum(axis=1)[:, None] * a
        return 2 * total / self.lengths

    def diagonal_slopes(self, a: Floats) -> Floats:
        """(p, f) the gradient of `diagonal`."""
        images, total = self._images(a), np.zeros(a.shape)
        for b in images:
            way = b - images[0]
            total += way / (1 + _dots(way, way))[:, None] ** 2
            total += self.trend * (1 + _dots(images[0], b))[:, None] * b
        return 4 * total / self.lengths

    def parameter_slopes(self, x: Floats, weights: Floats) -> tuple[Floats, float]:
        """The gradients of `(weights * self(x, x)).sum()` in the log lengths (f,) and log trend.

        `weights` (n, n) must be symmetric.
        """
        images, by_length, by_trend = self._images(x), np.zeros(x.shape[1]), 0.0
        a = images[0]
        for b in images:
            pull, inner = weights * _closeness(a, b) ** 2, 1 + a @ b.T
            bend = self.trend * weights * inner
            by_length += 2 * pull.sum(axis=1) @ (a * a + b * b)
            by_length -= 4 * (a * ((pull + bend) @ b)).sum(axis=0)
            by_trend += float(np.vdot(bend, inner))
        return by_length, by_trend

    def _scaled(self, a: Floats) -> Floats:
        return (a - 0.5) / self.lengths

    def _images(self, a: Floats) -> list[Floats]:
        a = self._scaled(a)
        return [a] if self.mirror is None else [a, a[:, self.mirror]]


def length_prior(offsets: Floats, own: float, shared: float) -> Floats:
    """The gradient (d,) of a Gaussian prior's cost on log lengths, given their offsets from usual.

    They move together by about `shared`, and each by about `own` beside that.
    """
    together = offsets.sum() * shared**2 / (own**2 + len(offsets) * shared**2)
    return np.asarray((offsets - together) / own**2)


def squared_distances(a: Floats, b: Floats) -> Floats:
    """(p, q) between the rows of `a` and of `b`."""
    squares = _squares_plus(a, b, 0.0)
    return np.maximum(squares, 0.0, out=squares)


def _closeness(a: Floats, b: Floats) -> Floats:
    squares = _squares_plus(a, b, 1.0)
    return np.reciprocal(squares, out=squares)


def _squares_plus(a: Floats, b: Floats, constant: float) -> Floats:
    """All in one matrix product, since each further pass costs as much again."""
    left, right = np.ones((len(a), a.shape[1] + 2)), np.ones((len(b), a.shape[1] + 2))
    left[:, 2:], left[:, 0] = -2 * a, _dots(a, a) + constant
    right[:, 2:], right[:, 1] = b, _dots(b, b)
    return left @ right.T


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b))
