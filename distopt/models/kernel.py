"""The covariance function that the regressor and the classifier share."""

from dataclasses import dataclass

import numpy as np

from distopt.arrays import Floats


@dataclass(frozen=True)
class Kernel:
    """`1 + 1 / (1 + |a - b|^2) + trend * (1 + a.b)^2`, for centred points in length scales.

    The second term is the rational quadratic kernel: smooth, yet a mixture of many scales.
    """

    lengths: Floats  # (f,) one for each column of the inputs
    trend: float = 0.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """(p, q) the covariances of the points `a` (p, f) and `b` (q, f)."""
        a, b = self._scaled(a), self._scaled(b)
        k = _closeness(a, b)
        k += 1
        if self.trend:
            root = np.sqrt(self.trend)
            inner = (root * a) @ b.T
            inner += root
            k += np.square(inner, out=inner)
        return k

    def diagonal(self, a: Floats) -> Floats:
        return np.asarray(2 + self.trend * (1 + _norms(self._scaled(a))) ** 2)

    def slopes(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """(p, f) the gradient in `a` of `(weights * self(a, b)).sum(axis=1)`."""
        a, b = self._scaled(a), self._scaled(b)
        pull = weights * _closeness(a, b) ** 2
        toward = pull + self.trend * weights * (1 + a @ b.T)
        return np.asarray(2 * (toward @ b - pull.sum(axis=1)[:, None] * a) / self.lengths)

    def diagonal_slopes(self, a: Floats) -> Floats:
        """(p, f) the gradient of `diagonal`."""
        a = self._scaled(a)
        return np.asarray(4 * self.trend * (1 + _norms(a))[:, None] * a / self.lengths)

    def parameter_slopes(self, x: Floats, weights: Floats) -> tuple[Floats, float]:
        """The gradients of `(weights * self(x, x)).sum()` in the log lengths (f,) and log trend.

        `weights` (n, n) must be symmetric.
        """
        x = self._scaled(x)
        pull, inner = weights * _closeness(x, x) ** 2, 1 + x @ x.T
        np.fill_diagonal(pull, 0.0)
        bend = self.trend * weights * inner
        by_length = 4 * (pull.sum(axis=1) @ x**2 - (x * ((pull + bend) @ x)).sum(axis=0))
        return by_length, float(np.vdot(bend, inner))

    def _scaled(self, a: Floats) -> Floats:
        return (a - 0.5) / self.lengths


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
    left[:, 2:], left[:, 0] = -2 * a, _norms(a) + constant
    right[:, 2:], right[:, 1] = b, _norms(b)
    return left @ right.T


def _norms(a: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, a))
