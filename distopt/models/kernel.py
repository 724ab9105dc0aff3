"""The covariance function that the regressor and the classifier share."""

from dataclasses import dataclass

import numpy as np

from distopt.arrays import Floats

_ROOT_5 = np.sqrt(5.0)


@dataclass(frozen=True)
class Kernel:
    """Matern 5/2 of variance 1, plus a constant, plus a quadratic trend of variance `trend`."""

    lengths: Floats  # (f,) one for each column of the inputs
    trend: float = 0.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """(p, q) the covariances of the points `a` (p, f) and `b` (q, f)."""
        r = self.distances(a, b)
        k = r / 3
        k += 1
        k *= r
        k += 1
        k *= np.exp(np.negative(r, out=r), out=r)
        k += 1
        if self.trend:
            k += self.trend * quadratic(a, b)
        return k

    def diagonal(self, a: Floats) -> Floats:
        return np.asarray(2 + self.trend * (1 + (_centred(a) ** 2).sum(axis=1)) ** 2)

    def distances(self, a: Floats, b: Floats) -> Floats:
        """(p, q) in length scales, times the square root of 5."""
        scale = _ROOT_5 / self.lengths
        squares = squared_distances((a - 0.5) * scale, (b - 0.5) * scale)
        return np.sqrt(squares, out=squares)

    def slopes(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """(p, f) the gradient in `a` of `(weights * self(a, b)).sum(axis=1)`."""
        pull = weights * _steepness(self.distances(a, b))
        slopes = (pull @ b - pull.sum(axis=1)[:, None] * a) / self.lengths**2
        inner = 1 + _centred(a) @ _centred(b).T
        return slopes + 2 * self.trend * _stretch(a) * (weights * inner) @ _centred(b)

    def diagonal_slopes(self, a: Floats) -> Floats:
        """(p, f) the gradient of `diagonal`."""
        inner = 1 + (_centred(a) ** 2).sum(axis=1, keepdims=True)
        return np.asarray(4 * self.trend * _stretch(a) * inner * _centred(a))

    def length_slopes(self, x: Floats, weights: Floats) -> Floats:
        """(f,) the gradient in the log lengths of `(weights * self(x, x)).sum()`.

        `weights` (n, n) must be symmetric.
        """
        pull = weights * _steepness(self.distances(x, x))
        np.fill_diagonal(pull, 0.0)
        z = (x - 0.5) / self.lengths
        return np.asarray(2 * (pull.sum(axis=1) @ z**2 - (z * (pull @ z)).sum(axis=0)))


def quadratic(a: Floats, b: Floats) -> Floats:
    """(p, q) the covariances of a random polynomial of degree 2."""
    inner = _centred(a) @ _centred(b).T
    inner += 1
    return np.square(inner, out=inner)


def squared_distances(a: Floats, b: Floats) -> Floats:
    """(p, q) between the rows of `a` and of `b`."""
    squares = (-2 * a) @ b.T
    squares += (a * a).sum(axis=1)[:, None]
    squares += (b * b).sum(axis=1)
    return np.maximum(squares, 0.0, out=squares)


def _steepness(r: Floats) -> Floats:
    return np.asarray(5 / 3 * (1 + r) * np.exp(-r))


def _stretch(a: Floats) -> float:
    return float(np.sqrt(12 / a.shape[1]))


def _centred(a: Floats) -> Floats:
    """Uniform points of the unit cube get a mean square norm of 1."""
    return (a - 0.5) * _stretch(a)
