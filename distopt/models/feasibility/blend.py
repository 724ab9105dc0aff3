"""Whether a run will work: a blend of the Gaussian-process and the polytope classifier.

The weights are a tempered softmax of their leave-one-out scores, which is our own heuristic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import entr, expit

from distopt.core import tuning
from distopt.core.arrays import Floats, Ints
from distopt.core.history import History
from distopt.models.feasibility.classifier import Classifier
from distopt.models.feasibility.polytope import Polytope, Terms

_SAMPLES = 200


@dataclass(frozen=True)
class FailureModel:
    ids: Ints  # The trials that it knows.
    classifier: Classifier
    polytope: Polytope | None
    volume: float = 1.0  # The share of the cube where runs seem to work.
    disconnection: float = 0.0  # The share of midpoints of two successes that seem to fail.

    @classmethod
    def fit(
        cls, history: History, warm: Mapping[str, Any] | None, tune: bool, rng: np.random.Generator
    ) -> Self:
        """From all of `history`, going on from the `warm` of an earlier fit."""
        space, worked = history.problem.space, history.worked
        x, groups = space.features(history.x)
        if warm is None:
            steps = tune * tuning.CLASSIFIER_FIRST_FIT_STEPS
            classifier = Classifier.fit(x, worked, groups, steps=steps)
        else:
            sites = np.zeros((2, len(history)))
            _, now, before = np.intersect1d(history.ids, warm["ids"], return_indices=True)
            sites[:, now] = warm["sites"][:, before]
            start, label_noise = warm["lengths"], warm["chance"]
            steps = tune * tuning.CLASSIFIER_REFIT_STEPS
            classifier = Classifier.fit(
                x, worked, groups, start=start, sites=sites, label_noise=label_noise, steps=steps
            )
        facets = warm["room"] if warm else None
        polytope = Polytope.fit(Terms.of(space), x, worked, classifier.label_noise, facets, rng)
        model = cls(history.ids, classifier, polytope)
        if not worked.any():
            return model
        uniform = space.features(rng.random((_SAMPLES, space.dimension)))[0]
        midway = x[rng.choice(np.flatnonzero(worked), (2, _SAMPLES))].mean(axis=0)
        here, between = model.p_success(np.vstack([uniform, midway])).reshape(2, -1)
        return replace(model, volume=(here > 0.5).mean(), disconnection=(between < 0.3).mean())

    @property
    def warm(self) -> dict[str, Any]:
        """What a later fit starts from. Studies store it, so the keys cannot change."""
        return {
            "ids": self.ids,
            "sites": self.classifier.sites,
            "lengths": self.classifier.parameters,
            "chance": self.classifier.label_noise,
            "room": self.polytope.warm if self.polytope else None,
        }

    def condition(self, more: History) -> Self:
        x = more.problem.space.features(more.x)[0]
        classifier = self.classifier.condition(x, more.worked)
        polytope = self.polytope and self.polytope.condition(x, more.worked, classifier.label_noise)
        return replace(
            self, ids=np.append(self.ids, more.ids), classifier=classifier, polytope=polytope
        )

    def p_success(self, x: Floats) -> Floats:
        """(q,) the probability that runs at the features `x` (q, f) work, random failures aside."""
        if self.polytope is None:
            return self.classifier.p_success(x)
        weight = self.classifier_weight
        return weight * self.classifier.p_success(x) + (1 - weight) * self.polytope.p_success(x)

    @property
    def explained(self) -> float:
        """The share of the labels' entropy that the classifier explains, leaving each one out."""
        worked = self.classifier.worked
        entropy = len(worked) * entr([worked.mean(), 1 - worked.mean()]).sum()
        return float(1 + self.classifier.score / entropy) if entropy else 0.0

    @property
    def classifier_weight(self) -> float:
        """The classifier's share of the blend."""
        if self.polytope is None:
            return 1.0
        margin = self.classifier.score - self.polytope.score
        return float(expit(np.log(tuning.CLASSIFIER_ODDS) + tuning.BLEND_TEMPERING * margin))
