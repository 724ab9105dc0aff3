"""Objectives and constraints as views of the models of the raw outputs.

A formula is computed on samples of those models, so it keeps its kinks and bounds. These are the
composite functions of Astudillo and Frazier (2019).
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri

from distopt.core import tuning
from distopt.core.arrays import Floats, stream
from distopt.core.problem import Problem
from distopt.core.variables import Design, Fixed
from distopt.models.responses import Model, Response, goals, modelled

_SAMPLES = 128


class Views:
    """How a problem's goals follow from its modelled `responses`."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.responses = problem, modelled(problem)
        both, m = goals(problem), len(problem.objectives)
        self.objectives, self.constraints = both[:m], both[m:]
        self.direct = {response: i for i, response in enumerate(self.responses)}
        self._by_name = {response.name: i for response, i in reversed(self.direct.items())}
        self._fixed = {
            n: v.value for n, v in problem.variables.items() if isinstance(v, Fixed) and not v.when
        }

    def designs(self, x: Floats) -> list[Design]:
        """The designs at the points `x` (q, d), or empty ones if no formula could read them."""
        if not self.problem.formulas:
            return [{}] * len(x)
        return [design | self._fixed for design in self.problem.space.decode(x)]

    def behind(self, wanted: Sequence[Response]) -> list[int]:
        """The places of the responses that these goals depend on."""
        names = self.problem.derived.measured([g.name for g in wanted if g not in self.direct])
        direct = [self.direct[goal] for goal in wanted if goal in self.direct]
        return sorted({*direct, *(self._by_name[name] for name in names)})

    def computed(
        self, wanted: Sequence[Response], designs: Sequence[Design], values: Callable[[int], Floats]
    ) -> list[Floats]:
        """These goals at q designs, if the response in each place has those `values`.

        Each is (q,) or, from samples, (s, q). A formula is NaN where it is undefined.
        """
        problem = self.problem

        def column(name: str) -> Any:
            if name in self._by_name:
                return self.responses[self._by_name[name]].raw(values(self._by_name[name]))
            return problem.derived.variable(name, designs)

        names = [goal.name for goal in wanted if goal not in self.direct]
        found = problem.derived.computed(names, column, len(designs))
        return [
            values(self.direct[goal]) if goal in self.direct else goal.of(found[goal.name])
            for goal in wanted
        ]

    def sampled(
        self,
        wanted: Sequence[Response],
        designs: Sequence[Design],
        draw: Callable[[int, Floats], Floats],
        count: int = _SAMPLES,
    ) -> list[Floats]:
        """(count, q) for each goal. `draw` turns a response's normal deviates into its values."""
        deviates = _deviates(count, len(self.responses))
        found = self.computed(wanted, designs, lambda i: draw(i, deviates[i, :, None]))
        return [np.broadcast_to(samples, (count, len(designs))) for samples in found]

    def propagated(
        self, x: Floats, gaussian: Callable[[int], tuple[Floats, Floats]]
    ) -> tuple[Floats, Floats]:
        """The objectives' centres and spreads (q, m), from each response's mean and std (q,)."""
        known = {place: gaussian(place) for place in self.behind(self.objectives)}
        designs = self.designs(x)

        def draw(place: int, deviates: Floats) -> Floats:
            return known[place][0] + known[place][1] * deviates

        found = [
            known[self.direct[goal]]
            if goal in self.direct
            else summarised(*self.sampled([goal], designs, draw))
            for goal in self.objectives
        ]
        mean, std = np.stack(found, axis=-1)
        return mean, std


class Posterior:
    """What the models say of q designs, whose `Space.features` are `features`."""

    def __init__(
        self, views: Views, models: Sequence[Model], designs: Sequence[Design], features: Floats
    ) -> None:
        self._views, self._models, self._designs, self._features = views, models, designs, features

    def medians(self) -> Floats:
        """(q, m) the objectives if every raw output comes out at its median."""
        views, features = self._views, self._features
        found = views.computed(
            views.objectives, self._designs, lambda i: self._models[i].median(features)
        )
        return np.column_stack(found)

    def summary(self) -> tuple[Floats, Floats]:
        """The goals' medians (q, m + k), and half the width of their central 68%."""
        wanted = self._views.objectives + self._views.constraints
        samples = self._samples(wanted)
        found = [
            summarised(samples[goal])
            if goal in samples
            else self._own(goal).predict(self._features)
            for goal in wanted
        ]
        mean, std = np.stack(found, axis=-1)
        return mean, std

    def mixture(self, share: float, tops: Floats) -> tuple[Floats, Floats]:
        """The objectives as equally likely Gaussians, with this `share` of their uncertainty.

        Gives means and standard deviations (s, q, m). Without a formula of outputs, s is 1.
        `tops` (m,) are as in `Output.predict_below`.
        """
        objectives, means, stds = self._views.objectives, [], []
        samples = self._samples(objectives, share, tuning.FORMULA_SAMPLES)
        for goal, top in zip(objectives, tops, strict=True):
            if goal in samples:
                mean, std = _smoothed(samples[goal], tuning.OBJECTIVE_BANDWIDTH)
            else:
                mean, std = self._own(goal).predict_below(self._features, top)
                mean, std = mean[None], share * std
            means.append(mean)
            stds.append(std)
        mean = np.stack(np.broadcast_arrays(*means), axis=-1)
        return mean, np.broadcast_to(np.column_stack(stds), mean.shape)

    def log_met(self, slack: Floats | float = 0.0) -> list[Floats]:
        """For each limit, the log probability (q,) that it is met within its `slack`."""
        constraints, found = self._views.constraints, []
        samples = self._samples(constraints)
        for goal, level in zip(constraints, np.broadcast_to(slack, len(constraints)), strict=True):
            if goal in samples:
                mean, std = _smoothed(samples[goal], tuning.CONSTRAINT_BANDWIDTH)
                gap = level - mean
                with np.errstate(all="ignore"):  # A formula such as max(f, 0) may have no spread.
                    margins = np.where(gap == 0, np.inf, gap / std).clip(-1e3, 1e3)
                found.append(logsumexp(log_ndtr(margins), axis=0) - np.log(len(mean)))
            else:
                found.append(log_ndtr(self._own(goal).margin(self._features, level)))
        return found

    def _own(self, goal: Response) -> Model:
        return self._models[self._views.direct[goal]]

    def _samples(
        self, wanted: Sequence[Response], share: float = 1.0, count: int = _SAMPLES
    ) -> dict[Response, Floats]:
        """Samples (s, q) of those goals that are formulas."""
        views = self._views
        if not (formulas := [goal for goal in wanted if goal not in views.direct]):
            return {}

        def draw(place: int, deviates: Floats) -> Floats:
            mean, std = self._models[place].latent(self._features)
            return self._models[place].warp.inverse(mean + share * std * deviates)

        count = count if views.behind(formulas) else 1
        return dict(zip(formulas, views.sampled(formulas, self._designs, draw, count), strict=True))


def summarised(samples: Floats) -> tuple[Floats, Floats]:
    """The median (q,) of the samples (s, q) that are defined, and half their central 68%."""
    ordered, last = np.sort(samples, axis=0), (~np.isnan(samples)).sum(axis=0) - 1
    places = np.multiply.outer([0.1587, 0.5, 0.8413], last.clip(0))
    below, above = (
        np.take_along_axis(ordered, f(places).astype(int), 0) for f in (np.floor, np.ceil)
    )
    low, median, high = below + (above - below) * (places % 1)
    return median, (high - low) / 2


def _smoothed(samples: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """The centres (s, q) and width (q,) of Gaussian kernels, which give the search a slope.

    An undefined sample is infinitely bad.
    """
    std = bandwidth * np.nan_to_num(summarised(samples)[1])
    return np.where(np.isnan(samples), np.inf, samples), std


@cache
def _deviates(count: int, size: int) -> Floats:
    """(size, count) a Latin hypercube of standard normals. It is fixed, so scores are smooth."""
    strata = np.tile(ndtri((np.arange(count) + 0.5) / count), (size, 1))
    return stream(0, "formulas").permuted(strata, axis=1)
