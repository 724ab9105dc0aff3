"""The model of one objective or constraint: a regressor on the scales that suit it best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from distopt.arrays import Floats
from distopt.models.regressor import Regressor
from distopt.models.warp import Warp, logarithms, plausible_warps

_WARP_COST = 4.0  # The log likelihood that a warp must gain over none.


@dataclass(frozen=True)
class Output:
    """Its methods take `Space.features` as `x` (q, f)."""

    regressor: Regressor
    warp: Warp
    spans: Floats  # (f,) for `logarithms`; all 0 if the inputs are better left as they are

    @classmethod
    def fit(
        cls,
        x: Floats,
        owners: Sequence[int],
        spans: Floats,
        y: Floats,
        zero: float,
        start: Floats | None,
        *,
        noisy: bool,
        steps: int,
    ) -> Self:
        """As `Regressor.fit`. `zero` is the `y` at which the physical quantity vanishes."""
        warps = plausible_warps(y, zero)

        def on_scale(spans: Floats) -> tuple[float, Self]:
            inputs = logarithms(x, spans)
            model = Regressor.fit(inputs, y, owners, start=start, noisy=noisy, steps=0)
            cost, warp = _best_warp(model, y, warps)
            for _ in range(2):
                model = Regressor.fit(
                    inputs, warp(y), owners, start=model.parameters, noisy=noisy, steps=steps
                )
                fitted, (cost, warp) = warp, _best_warp(model, y, warps)
                if warp == fitted:
                    break
            return cost, cls(model, fitted, spans)

        scales = [0 * spans, spans] if spans.any() and len(warps) > 1 else [0 * spans]
        return min(map(on_scale, scales), key=lambda found: found[0])[1]

    def condition(self, x: Floats, y: Floats) -> Self:
        """The model that also knows `y` (q,). A surprise widens its uncertainty everywhere."""
        model = self.regressor.condition(logarithms(x, self.spans), self.warp(y))
        size = max(1.0, float(np.sqrt(np.mean(model.white**2)))) if len(y) else 1.0
        model = replace(model, scale=size * model.scale, white=model.white / size)
        return replace(self, regressor=model)

    def expecting(self, x: Floats) -> Self:
        """The model once runs at `x` have come out as predicted."""
        x = logarithms(x, self.spans)
        return replace(self, regressor=self.regressor.condition(x, self.regressor.mean(x)))

    def median(self, x: Floats) -> Floats:
        return self.warp.inverse(self.regressor.mean(logarithms(x, self.spans)))

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The median (q,), and how far below it one standard deviation lies."""
        return self._unwarped(*self.regressor.predict(logarithms(x, self.spans)))

    def margin(self, x: Floats) -> Floats:
        """(q,) by how many standard deviations the output is below 0."""
        mean, std = self.regressor.predict(logarithms(x, self.spans))
        return np.asarray((self.warp(np.zeros(1)) - mean) / std)

    def leave_one_out(self, y: Floats) -> tuple[Floats, Floats]:
        """As `predict`, noise included, for each of the observations `y` from all the others."""
        error, std = self.regressor.leave_one_out()
        return self._unwarped(self.warp(y) - error, std)

    def _unwarped(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        if not self.warp.unit:
            return mean, std
        median = self.warp.inverse(mean)
        return median, median - self.warp.inverse(mean - std)


def _best_warp(model: Regressor, y: Floats, warps: Sequence[Warp]) -> tuple[float, Warp]:
    """The misfit of the warp under which `y` is likeliest with the kernel of `model`, and it."""
    if len(warps) == 1:
        return 0.0, warps[0]
    costs = [model.misfit(w(y)) - w.log_slope(y).sum() + _WARP_COST * bool(w.unit) for w in warps]
    return float(min(costs)), warps[int(np.argmin(costs))]
