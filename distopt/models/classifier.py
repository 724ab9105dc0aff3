"""A Gaussian-process classifier for whether a run works, whatever the shape of the region.

A design is sound where a latent function is positive, and its run works unless struck by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from distopt.arrays import Bools, Floats, Ints
from distopt.models.kernel import Kernel, length_prior, squared_distances
from distopt.models.regressor import grown, inverse_factor, whiten
from distopt.models.sites import ROOT_TAU, label_probability, matched_sites

_BLUR = 1e-7  # The variance of the step from failing to working, in the latent function.
_LEAST_PRECISION = 1e-6
_DAMPING = 0.7
_LENGTH = 0.3
_STRUCK, _SPARED = 0.5, 20.0  # The prior on `chance`, as runs that were seen beforehand.


@dataclass(frozen=True)
class Classifier:
    kernel: Kernel
    parameters: Floats  # The log lengths, by variable.
    x: Floats  # (n, f)
    worked: Bools  # (n,)
    sites: Floats  # (2, n)
    chance: float  # The probability that a sound design fails all the same.
    whitener: Floats  # (n, n) the inverse Cholesky factor of the kernel matrix plus site variances
    score: float = 0.0  # The log probability of each label given the others, summed.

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
        steps: int = 6,
    ) -> "Classifier":
        """Learn from `x` (n, f), going on from an earlier fit's parameters, sites and chance."""
        groups = np.asarray(owners)
        parameters = _usual(groups.max() + 1) if start is None else np.asarray(start)
        sites = np.zeros((2, len(x))) if sites is None else sites

        def settled(parameters: Floats, sites: Floats, chance: float, sweeps: int) -> Classifier:
            kernel = Kernel(np.exp(parameters)[groups])
            whitener = inverse_factor(kernel(x, x), _variances(sites))
            return cls(kernel, parameters, x, worked, sites, chance, whitener)._settled(sweeps)

        model = settled(parameters, sites, chance, 3 if sites.any() else 5)
        for _ in range(steps):
            model = settled(model._better_parameters(groups), model.sites, model.chance, 1)
        return model

    def condition(self, x: Floats, worked: Bools) -> Self:
        """The classifier that also knows `worked` (q,) at `x` (q, f)."""
        sites = _sites(*self._latent(x), worked, np.zeros(len(x)))[0]
        side, corner = self.kernel(self.x, x), self.kernel(x, x)
        return replace(
            self,
            x=np.vstack([self.x, x]),
            worked=np.append(self.worked, worked),
            sites=np.hstack([self.sites, sites]),
            whitener=grown(self.whitener, side, corner, _variances(sites))[0],
        )._settled(min(len(x), 2))

    def sound(self, x: Floats) -> Floats:
        """(q,) the probability that the designs `x` (q, f) are sound."""
        mean, variance = self._latent(x)
        return np.asarray(ndtr(mean / np.sqrt(variance + _BLUR)))

    @cached_property
    def _white(self) -> Floats:
        return self.whitener @ _means(self.sites)

    def _latent(self, x: Floats) -> tuple[Floats, Floats]:
        cross = whiten(self.whitener, self.kernel(x, self.x))
        variance = self.kernel.diagonal(x) - np.einsum("ij,ij->i", cross, cross)
        return cross @ self._white, np.maximum(variance, 1e-12)

    def _settled(self, sweeps: int) -> Self:
        """After some damped sweeps, each of which updates all sites at once."""
        covariance, sites, chance = self.kernel(self.x, self.x), self.sites, self.chance
        run = self._failures_in_a_row()
        whitener = self.whitener
        for _ in range(sweeps):
            inverse_diagonal = np.einsum("ij,ij->j", whitener, whitener)
            mean = _means(sites) - (whitener @ _means(sites)) @ whitener / inverse_diagonal
            variance = np.maximum(1 / inverse_diagonal - _variances(sites), 1e-9)
            matched, struck = _sites(mean, variance, self.worked, chance**run)
            sites = sites + _DAMPING * (matched - sites)
            chance = (struck + _STRUCK) / (struck + self.worked.sum() + _STRUCK + _SPARED)
            whitener = inverse_factor(covariance, _variances(sites))
        sound = ndtr(mean / np.sqrt(variance + _BLUR))
        score = float(np.log(label_probability(sound, self.worked, chance)).sum())
        return replace(self, sites=sites, chance=float(chance), whitener=whitener, score=score)

    def _failures_in_a_row(self) -> Floats:
        """(n,) how many failures, its own included, lie nearer to a failure than any success.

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
        weights = self._white @ self.whitener
        by_entry = (np.outer(weights, weights) - self.whitener.T @ self.whitener) / 2
        slopes = np.bincount(groups, self.kernel.parameter_slopes(self.x, by_entry)[0])
        pull = length_prior(self.parameters - _usual(len(slopes)), own=0.5, shared=0.7)
        return np.asarray(self.parameters + 0.3 * np.tanh((slopes - pull) / 2))


def _sites(mean: Floats, variance: Floats, worked: Bools, chance: Floats) -> tuple[Floats, float]:
    """The sites (2, n) for these cavities, and how many of the failures chance accounts for."""
    sign, std = np.where(worked, 1.0, -1.0), np.sqrt(variance + _BLUR)
    z, chance = np.maximum(sign * mean / std, -30), np.where(worked, 0.0, chance)
    log_struck = np.log(chance + 1e-300) + log_ndtr(-z)
    log_evidence = np.logaddexp(log_ndtr(z), log_struck)
    pull = sign * (1 - chance) * np.exp(-z * z / 2 - log_evidence) / ROOT_TAU
    return matched_sites(mean, variance, std, pull), np.exp(log_struck - log_evidence).sum()


def _variances(sites: Floats) -> Floats:
    return np.asarray(1 / np.maximum(sites[0], _LEAST_PRECISION))


def _means(sites: Floats) -> Floats:
    return np.asarray(sites[1] * _variances(sites))


def _usual(variables: int) -> Floats:
    return np.full(variables, np.log(_LENGTH * np.sqrt(variables)))
