"""A polytope classifier: runs work inside a few nearly flat facets, as hidden constraints make.

A facet is a linear function of some terms, positive on the inside, with a Gaussian posterior found
by EP and a prior variance for each term (automatic relevance determination). It finds corners from
fewer runs than a Gaussian process. The model is our own. Shapes: w facets, t terms, n runs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from distopt.core import tuning
from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.space import Space
from distopt.models.feasibility.ep import label_probability, matched_sites
from distopt.models.inputs import feature_groups, log_inputs, log_spans
from distopt.models.numerics import normal_density, squared_distances

_WORK = 16_000  # A fit's limit on facets times terms squared.
_PROBIT_VARIANCE = 1e-4


@dataclass(frozen=True)
class Terms:
    """A constant, the features, their squares, and their log_inputs where they have any."""

    curved: Bools  # (f,)
    spans: Floats  # (f,)

    @classmethod
    def of(cls, space: Space) -> Self:
        return cls(
            ~(space.categorical[feature_groups(space)] | space.embedding.faint), log_spans(space)
        )

    def __call__(self, x: Floats) -> Floats:
        """(q, t) for features (q, f)."""
        u = 2 * x - 1
        parts = [np.ones((len(x), 1)), u, u[:, self.curved] ** 2 - 1 / 3]
        if self.spans.any():
            parts.append(2 * log_inputs(x, self.spans)[:, self.spans > 0] - 1)
        return np.concatenate(parts, axis=1)

    @cached_property
    def variances(self) -> Floats:
        """(t,) of the weights, before any data."""
        counts = np.array([1, len(self.curved), self.curved.sum(), np.count_nonzero(self.spans)])
        return np.repeat([len(self.curved) / 3, 1.0, tuning.FACET_CURVATURE, 1.0], counts)


@dataclass(frozen=True)
class Polytope:
    terms: Terms
    facets: "_Facets"
    score: float  # The leave-one-out log probability of the labels.

    @classmethod
    def fit(
        cls,
        terms: Terms,
        x: Floats,
        worked: Bools,
        label_noise: float,
        start: Floats | None,
        rng: np.random.Generator,
    ) -> Self | None:
        """The best of several polytopes around the successes among `x` (n, f).

        They differ in their number of facets, and one begins at `start`, the `warm` of an earlier
        fit. None unless both labels occur, or if there are too many terms.
        """
        basis, failed = terms(x), ~worked
        affordable = np.cumsum(tuning.FACET_COUNTS) * basis.shape[1] ** 2 <= _WORK
        sizes = np.array(tuning.FACET_COUNTS)[affordable]
        if not (len(sizes) and worked.any() and failed.any()):
            return None
        nearest = np.argsort(squared_distances(x[failed], x[worked]), axis=1)[:, :5]
        outward = _unit(x[failed] - x[worked][nearest].mean(axis=1))
        candidates = [_clusters(outward, size, rng) for size in sizes]
        if start is not None and start.shape[1] == basis.shape[1]:  # A stored one may not fit.
            candidates.append(_most_violated(start @ basis[failed].T))
        # All candidates' facets are stacked, so that one sweep serves them all.
        polytope = np.repeat(np.arange(len(candidates)), [len(rows) for rows in candidates])
        assigned = np.zeros((len(polytope), len(x)), dtype=bool)
        assigned[:, failed] = np.vstack(candidates)
        sites, variances = (
            np.zeros((2, *assigned.shape)),
            np.tile(terms.variances, (len(polytope), 1)),
        )
        facets = _Facets(basis, worked, sites, variances, *_posterior(basis, sites, variances))
        for hard in [assigned] * tuning.HARD_SWEEPS + [None] * tuning.SOFT_SWEEPS:
            facets, scores = facets.swept(terms, label_noise, polytope, hard)
        return cls(terms, facets[polytope == scores.argmax()], scores.max())

    @property
    def warm(self) -> Floats:
        """(w, t) the facets' weights, scaled to give distances in standard deviations."""
        variance = self.facets.marginals(self.facets.basis)[1].mean(axis=1, keepdims=True)
        return np.asarray(self.facets.weights / np.sqrt(variance + _PROBIT_VARIANCE))

    def condition(self, x: Floats, worked: Bools, label_noise: float) -> Self:
        """The polytope that also knows `worked` (q,) at `x` (q, f)."""
        facets, count = self.facets, len(self.facets.weights)
        facets = replace(
            facets,
            basis=np.vstack([facets.basis, self.terms(x)]),
            worked=np.append(facets.worked, worked),
            sites=np.concatenate([facets.sites, np.zeros((2, count, len(x)))], axis=2),
        )
        for _ in range(2):
            facets, scores = facets.swept(self.terms, label_noise, np.zeros(count, dtype=np.int64))
        return replace(self, facets=facets, score=scores[0])

    def p_success(self, x: Floats) -> Floats:
        """(q,) the probability that the designs `x` (q, f) are inside every facet."""
        mean, variance = self.facets.marginals(self.terms(x))
        return np.asarray(ndtr(mean / np.sqrt(variance + _PROBIT_VARIANCE)).prod(axis=0))


@dataclass(frozen=True)
class _Facets:
    """The EP posterior of some facets."""

    basis: Floats  # (n, t) the terms of the runs
    worked: Bools  # (n,)
    sites: Floats  # (2, w, n)
    variances: Floats  # (w, t) of the prior
    weights: Floats  # (w, t) the posterior's mean
    covariance: Floats  # (w, t, t)

    def __getitem__(self, rows: Bools) -> "_Facets":
        posterior = self.weights[rows], self.covariance[rows]
        return _Facets(
            self.basis, self.worked, self.sites[:, rows], self.variances[rows], *posterior
        )

    def marginals(self, basis: Floats) -> tuple[Floats, Floats]:
        """The mean and variance (w, q) of every facet's function at the terms `basis` (q, t)."""
        variance = np.einsum("wqt,qt->wq", basis @ self.covariance, basis)
        return self.weights @ basis.T, variance.clip(0)

    def swept(
        self, terms: Terms, label_noise: float, polytope: Ints, assigned: Bools | None = None
    ) -> tuple["_Facets", Floats]:
        """The facets after one update of all sites, and each polytope's leave-one-out score.

        `polytope` (w,) numbers the facets' polytopes in rising order. A polytope's facets share
        each failure, unless it is `assigned` (w, n) to one.
        """
        mean, variance = self.marginals(self.basis)
        left = np.maximum(1 - variance * self.sites[0], 1e-6)
        mean, variance = (mean - variance * self.sites[1]) / left, variance.clip(1e-12) / left
        std = np.sqrt(variance + _PROBIT_VARIANCE)
        z = (mean / std).clip(-7, 7)
        inside = ndtr(z)
        p_success = np.multiply.reduceat(inside, polytope.searchsorted(np.arange(polytope[-1] + 1)))
        likelihood = label_probability(p_success, self.worked, label_noise)
        variances = self.variances
        if assigned is None:
            outward = (p_success / likelihood)[polytope] / inside
            second_moment = self.weights**2 + self.covariance.diagonal(axis1=1, axis2=2)
            relevance = tuning.FACET_SHRINKAGE + second_moment / terms.variances
            variances = terms.variances * relevance / relevance.mean(axis=1, keepdims=True)
        else:
            outward = assigned / (1.001 - inside)
        slope = normal_density(z) * np.where(self.worked, 1 / inside, -outward)
        # A few new sites need no damping; all at once would overshoot.
        known = self.sites[0].any(axis=0)
        rate = np.where(known | (known.mean() < 0.8), tuning.FACET_DAMPING, 1.0)
        sites = self.sites + rate * (matched_sites(mean, variance, std, slope) - self.sites)
        posterior = _posterior(self.basis, sites, variances)
        facets = _Facets(self.basis, self.worked, sites, variances, *posterior)
        return facets, np.log(likelihood).sum(axis=1)


def _posterior(basis: Floats, sites: Floats, variances: Floats) -> tuple[Floats, Floats]:
    precision = (basis.T * sites[0][:, None, :]) @ basis
    covariance = np.linalg.inv(precision + np.eye(basis.shape[1]) / variances[:, None, :])
    return (covariance @ (sites[1] @ basis)[:, :, None])[:, :, 0], covariance


def _most_violated(values: Floats) -> Bools:
    """Each failure assigned to the facet with the least of `values` (w, n).

    Facets that get none are dropped, and an empty one is added so that the polytope can grow.
    """
    assigned = values == values.min(axis=0)
    assigned = assigned[assigned.any(axis=1)]
    spare = np.zeros((int(len(assigned) < tuning.MOST_FACETS), values.shape[1]), dtype=bool)
    return np.vstack([assigned, spare])


def _clusters(directions: Floats, count: int, rng: np.random.Generator) -> Bools:
    """(count, n) a rough grouping of the unit vectors (n, f), by a few steps of k-means."""
    noise = rng.normal(0, 0.3 / np.sqrt(directions.shape[1]), (count, directions.shape[1]))
    centres = directions[rng.integers(len(directions), size=count)] + noise
    for _ in range(3):
        members = (centres @ directions.T).argmax(axis=0) == np.arange(count)[:, None]
        centres = _unit(members @ directions + 0.01 * centres)
    return np.asarray(members)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
