"""A Gaussian-process classifier for whether a run works, by expectation propagation (EP).

A run works if a latent function is positive and it is not struck by chance. EP stands in for each
label with a Gaussian site, a `precision` and a `shift` (precision times mean), so that the
posterior is that of a regression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from distopt.arrays import Bools, Floats, Ints
from distopt.models.kernel import Kernel, squared_distances
from distopt.models.regressor import inverse_factor, whiten

_BLUR = 1e-5  # The variance of the step from failing to working, in the latent function.
_LEAST_PRECISION = 1e-6
_DAMPING = 0.7
_TREND = 0.0
_LENGTH = 0.5
_SPREAD = 0.8
_CHANCE = (0.1, 20.0)


@dataclass(frozen=True)
class Classifier:
    kernel: Kernel
    x: Floats  # (n, f)
    worked: Bools  # (n,)
    sites: Floats  # (2, n) precisions and shifts
    chance: float  # The probability that a sound design fails all the same.
    parameters: Floats  # The log lengths, by variable.
    whitener: Floats  # (n, n) the inverse Cholesky factor of the kernel matrix plus site variances

    @classmethod
    def fit(
        cls,
        x: Floats,
        worked: Bools,
        owners: Sequence[int],
        *,
        start: Floats | None = None,
        sites: Floats | None = None,
        chance: float = 0.01,
        steps: int = 3,
    ) -> Self:
        """Learn from `x` (n, f), going on from an earlier fit's parameters, sites and chance."""
        groups = np.asarray(owners)
        parameters = _usual(groups.max() + 1) if start is None else np.asarray(start)
        sites = np.zeros((2, len(x))) if sites is None else sites
        kernel = Kernel(np.exp(parameters)[groups], _TREND)
        model = cls(kernel, x, worked, sites, chance, parameters, np.empty((0, 0)))._settled(5)
        for _ in range(steps):
            parameters = model._better_parameters(groups)
            kernel = Kernel(np.exp(parameters)[groups], _TREND)
            model = replace(model, kernel=kernel, parameters=parameters)._settled(2)
        return model

    def condition(self, x: Floats, worked: Bools) -> Self:
        """The classifier that also knows `worked` (q,) at `x` (q, f)."""
        if not len(x):
            return self
        mean, variance = self._latent(x)
        sites = _matched_sites(mean, variance, worked, np.zeros(len(x)))[0]
        return replace(
            self,
            x=np.vstack([self.x, x]),
            worked=np.append(self.worked, worked),
            sites=np.hstack([self.sites, sites]),
        )._settled(2)

    def log_sound(self, x: Floats) -> Floats:
        """(q,) the log probability that the designs `x` (q, f) work unless struck by chance."""
        mean, variance = self._latent(x)
        return np.asarray(log_ndtr(mean / np.sqrt(variance + _BLUR)))

    def _latent(self, x: Floats) -> tuple[Floats, Floats]:
        cross = whiten(self.whitener, self.kernel(x, self.x))
        variance = self.kernel.diagonal(x) - np.einsum("ij,ij->i", cross, cross)
        return cross @ (self.whitener @ _means(self.sites)), np.maximum(variance, 1e-12)

    def _settled(self, sweeps: int) -> Self:
        """After some damped sweeps, each of which updates all sites at once."""
        covariance, sites, chance = self.kernel(self.x, self.x), self.sites, self.chance
        run = self._failures_in_a_row()
        for _ in range(sweeps):
            whitener = _whitener(covariance, sites)
            inverse_diagonal = np.einsum("ij,ij->j", whitener, whitener)
            weights = (whitener @ _means(sites)) @ whitener
            mean = _means(sites) - weights / inverse_diagonal
            variance = np.maximum(1 / inverse_diagonal - _variances(sites), 1e-9)
            matched, struck = _matched_sites(mean, variance, self.worked, chance**run)
            sites = sites + _DAMPING * (matched - sites)
            chance = (struck.sum() + _CHANCE[0]) / (struck.sum() + self.worked.sum() + _CHANCE[1])
        return replace(self, sites=sites, chance=chance, whitener=_whitener(covariance, sites))

    def _failures_in_a_row(self) -> Floats:
        """(n,) one more than the number of failures that lie nearer than any success.

        EP excuses failures one at a time, and so would never believe a cluster of them.
        """
        scaled = self.x / self.kernel.lengths
        squares = squared_distances(scaled[~self.worked], scaled)
        nearest = squares[:, self.worked].min(axis=1, initial=np.inf, keepdims=True)
        run = np.ones(len(self.x))
        run[~self.worked] = (squares[:, ~self.worked] < nearest).sum(axis=1).clip(1, 10)
        return run

    def _better_parameters(self, groups: Ints) -> Floats:
        """A cautious step up the evidence, whose gradient EP gives at fixed sites."""
        weights = (self.whitener @ _means(self.sites)) @ self.whitener
        by_entry = (np.outer(weights, weights) - self.whitener.T @ self.whitener) / 2
        slopes = np.bincount(groups, self.kernel.length_slopes(self.x, by_entry))
        slopes -= (self.parameters - _usual(len(slopes))) / _SPREAD**2
        return np.asarray(self.parameters + 0.4 * np.tanh(slopes / 2))


def _matched_sites(
    mean: Floats, variance: Floats, worked: Bools, chance: Floats
) -> tuple[Floats, Floats]:
    """The sites (2, n) for these cavities, and the probability (n,) that chance struck each."""
    sign, std = np.where(worked, 1.0, -1.0), np.sqrt(variance + _BLUR)
    z = np.maximum(sign * mean / std, -30)
    log_chance = np.log(np.where(worked, 0.0, chance) + 1e-300)
    log_evidence = np.logaddexp(log_ndtr(z), log_chance + log_ndtr(-z))
    ratio = (1 - np.exp(log_chance)) * np.exp(-z * z / 2 - log_evidence) / np.sqrt(2 * np.pi)
    # Chance can make a site widen the posterior. Such a site only moves the mean.
    shrink = np.clip(ratio * (z + ratio), 1e-3 * ratio, 0.999) * variance / std**2
    precision = shrink / (1 - shrink) / variance
    shift = precision * mean + sign * ratio / std / (1 - shrink)
    return np.stack([precision, shift]), np.exp(log_chance + log_ndtr(-z) - log_evidence)


def _variances(sites: Floats) -> Floats:
    return np.asarray(1 / np.maximum(sites[0], _LEAST_PRECISION))


def _means(sites: Floats) -> Floats:
    return np.asarray(sites[1] * _variances(sites))


def _whitener(covariance: Floats, sites: Floats) -> Floats:
    return inverse_factor(covariance + np.diag(_variances(sites)), 0.0)


def _usual(variables: int) -> Floats:
    return np.full(variables, np.log(_LENGTH * np.sqrt(variables)))
