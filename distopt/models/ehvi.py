"""Exact expected hypervolume improvement for independent Gaussian objectives, as a logarithm.

With psi(t) = E[max(t - y, 0)] for each objective y, the improvement is the sum over boxes of the
product over objectives of psi(upper) - psi(lower).
"""

import numpy as np
from scipy.special import erfcx, log_ndtr

from distopt.arrays import Floats
from distopt.models.boxes import Boxes

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)
_LEAST_STD = 1e-70


def log_ehvi(mean: Floats, std: Floats, boxes: Boxes) -> Floats:
    """(q,) for predictions `mean` and `std` (q, m). Finite, however hopeless the prediction."""
    return _log_sum(sum(_log_sides(mean, std, boxes), np.zeros(1)))


def log_ehvi_gradients(mean: Floats, std: Floats, boxes: Boxes) -> tuple[Floats, Floats, Floats]:
    """`log_ehvi` (q,), and its gradients (q, m) in `mean` and in `std`."""
    sides = _log_sides(mean, std, boxes)
    volumes = sum(sides, np.zeros(1))
    value = _log_sum(volumes)
    by_mean, by_std = np.empty_like(mean), np.empty_like(std)
    for j, (ends, lower, upper) in enumerate(boxes.axes):
        z = _standardised(ends, mean[:, j], std[:, j])
        rest = volumes - sides[j] - value
        for slopes, log_rate in ((by_mean, log_ndtr(z)), (by_std, -z * z / 2 - _LOG_ROOT_TAU)):
            top, bottom = (np.exp(np.minimum(rest + log_rate[end], 600)) for end in (upper, lower))
            slopes[:, j] = (top - bottom).sum(axis=0)
    return value, -by_mean, by_std


def log_improvement(z: Floats) -> Floats:
    """log E[max(z - e, 0)] for a standard normal e."""
    far = np.abs(z)
    ratio = 1 - np.sqrt(np.pi / 2) * far * erfcx(far * np.sqrt(0.5))
    # The difference above cancels for large arguments, where it tends to 1 / z^2.
    ratio = np.where(far < 1e4, ratio, 1 / (1 + far * far))
    log_density = -far * far / 2 - _LOG_ROOT_TAU
    ahead = z > 0
    tail = ratio * np.exp(np.maximum(log_density, -100))
    return np.asarray(np.log(np.where(ahead, z + tail, ratio)) + np.where(ahead, 0, log_density))


def _standardised(ends: Floats, mean: Floats, std: Floats) -> Floats:
    z = (ends[:, None] - mean) / std.clip(_LEAST_STD)
    return np.asarray(np.where(np.isneginf(ends)[:, None], -1e150, z.clip(-1e140, 1e140)))


def _log_sides(mean: Floats, std: Floats, boxes: Boxes) -> list[Floats]:
    """For each objective, log(psi(upper) - psi(lower)) of shape (b, q)."""
    sides = []
    for j, (ends, lower, upper) in enumerate(boxes.axes):
        log_psi = log_improvement(_standardised(ends, mean[:, j], std[:, j]))
        top = log_psi[upper]
        share = -np.expm1(np.maximum(log_psi[lower] - top, -100))
        sides.append(top + np.log(np.maximum(share, 1e-300)) + np.log(std[:, j].clip(_LEAST_STD)))
    return sides


def _log_sum(terms: Floats) -> Floats:
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(np.maximum(terms - top, -100)).sum(axis=0)))
