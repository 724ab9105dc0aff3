"""The model of one output: a regressor on the scales that suit it best."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.core.problem import Limit
from distopt.core.space import Space
from distopt.models import symmetry
from distopt.models.gp.evidence import Evidence, Prior
from distopt.models.gp.regressor import Regressor, is_informative, standardisation
from distopt.models.gp.warp import Warp, plausible_warps
from distopt.models.inputs import length_groups, log_inputs, log_spans


@dataclass(frozen=True)
class Output:
    """A regressor with its input transform and output warp, both chosen by evidence.

    Its methods take `Space.features` as `x` (q, f).
    """

    regressor: Regressor
    warp: Warp
    spans: Floats  # (f,) for `log_inputs`; all 0 if the inputs are better left as they are

    @classmethod
    def fit(
        cls,
        space: Space,
        x: Floats,
        y: Floats,
        limit: Limit | None,
        start: Floats | None,
        symmetric: bool,
        *,
        noisy: bool,
        steps: int,
    ) -> "Output":
        """As `Regressor.fit`. If there is a `limit`, `y` is the excess over it."""
        mirror = symmetry.mirror(space) if symmetric else None
        groups, vague = length_groups(space)
        prior, spans = Prior(groups, noisy, mirror, vague), log_spans(space)
        start = prior.start(start)
        if not is_informative(y):
            return cls(Regressor.of(prior, start, x, y), Warp(), 0 * spans)
        warps = plausible_warps(y, limit.excess(0.0) if limit else 0.0, is_limit=bool(limit))
        versions, costs = np.empty((len(y), len(warps))), np.empty(len(warps))
        for i, warp in enumerate(warps):
            warped = warp(y)
            centre, spread = standardisation(warped)
            versions[:, i] = (warped - centre) / spread
            costs[i] = warp.cost + len(y) * np.log(spread) - warp.log_slope(y).sum()
        costs -= costs[0]  # So that the search does not depend on the output's unit.
        scales = [0 * spans]
        if spans.any() and len(y) >= tuning.WARP_LEAST_VALUES:
            scales.append(spans)
        optima = [
            (Evidence(prior, log_inputs(x, scale), versions, costs).optimum(start, steps), scale)
            for scale in scales
        ]
        best, scale = min(optima, key=lambda pair: pair[0].value)
        warp = warps[best.version]
        return cls(Regressor.of(prior, best.parameters, log_inputs(x, scale), warp(y)), warp, scale)

    @property
    def symmetric(self) -> bool:
        return self.regressor.kernel.mirror is not None

    @property
    def parameters(self) -> Floats:
        return self.regressor.parameters

    @property
    def interpolates(self) -> bool:
        """Whether it passes through its data, and does not smooth them."""
        return self.regressor.nugget < tuning.SMOOTHING_NUGGET

    def noise(self, y: Floats) -> Floats:
        """The standard deviation of a run whose value is about `y`."""
        return np.asarray(self.regressor.noise / np.exp(self.warp.log_slope(y)))

    def condition(self, x: Floats, y: Floats) -> Self:
        """The model that also knows `y` (q,). Large residuals raise its output scale."""
        model = self.regressor.condition(log_inputs(x, self.spans), self.warp(y))
        size = (
            float(model.whitened @ model.whitened / len(model.whitened)) ** 0.5 if len(y) else 1.0
        )
        if size > 1:
            model = replace(model, scale=size * model.scale, whitened=model.whitened / size)
        return replace(self, regressor=model)

    def with_pending(self, x: Floats) -> Self:
        """The model once runs at `x` have come out as predicted."""
        x = log_inputs(x, self.spans)
        return replace(self, regressor=self.regressor.condition(x, self.regressor.mean(x)))

    def latent(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation (q,) on the warped scale, where it is Gaussian."""
        return self.regressor.predict(log_inputs(x, self.spans))

    def median(self, x: Floats) -> Floats:
        return self.warp.inverse(self.regressor.mean(log_inputs(x, self.spans)))

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The median (q,), and half the width of the interval of one standard deviation."""
        return self._unwarped(*self.latent(x))

    def predict_below(self, x: Floats, top: float) -> tuple[Floats, Floats]:
        """The median (q,), and how far below it one standard deviation lies.

        Above `top`, where nothing is gained, the warp goes on as its tangent. Otherwise the tail
        of a Gaussian around a huge and uncertain value would promise a huge improvement.
        """
        mean, std = self.latent(x)
        if not self.warp.unit:
            return mean, std
        warped, knee = np.stack([mean, mean - std]), self.warp(at := np.full(1, top))
        beyond = np.maximum(warped - knee, 0) / np.exp(self.warp.log_slope(at))
        median, low = self.warp.inverse(np.minimum(warped, knee)) + beyond
        return median, median - low

    def margin(self, x: Floats, level: float = 0.0) -> Floats:
        """(q,) by how many standard deviations the output is below `level`."""
        mean, std = self.latent(x)
        return np.asarray((self.warp(np.full(1, level)) - mean) / std)

    def leave_one_out(self, y: Floats) -> tuple[Floats, Floats]:
        """As `predict`, noise included, for each of the observations `y` from all the others."""
        error, std = self.regressor.leave_one_out()
        return self._unwarped(self.warp(y) - error, std)

    def _unwarped(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        if not self.warp.unit:
            return mean, std
        median, low, high = self.warp.inverse(np.stack([mean, mean - std, mean + std]))
        return median, (high - low) / 2
