"""The model of one objective or constraint: a regressor behind the warp that suits it best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from distopt.arrays import Floats
from distopt.models.regressor import Regressor
from distopt.models.warp import Warp, plausible_warps

_WARP_COST = 1.5  # The log evidence that a warp must gain over none.


@dataclass(frozen=True)
class Output:
    regressor: Regressor
    warp: Warp

    @classmethod
    def fit(
        cls,
        x: Floats,
        y: Floats,
        owners: Sequence[int],
        *,
        zero: float,
        start: Floats | None,
        noisy: bool,
        steps: int,
    ) -> Self:
        """As `Regressor.fit`. `zero` is the `y` at which the physical quantity vanishes."""
        model = Regressor.fit(x, y, owners, start=start, noisy=noisy, steps=0)
        warps = plausible_warps(y, zero)
        warp = _best_warp(model, y, warps)
        for _ in range(2):
            model = Regressor.fit(
                x, warp(y), owners, start=model.parameters, noisy=noisy, steps=steps
            )
            fitted, warp = warp, _best_warp(model, y, warps)
            if warp == fitted:
                break
        return cls(model, fitted)

    def condition(self, x: Floats, y: Floats) -> Self:
        return replace(self, regressor=self.regressor.condition(x, self.warp(y)))

    def expecting(self, x: Floats) -> Self:
        """The model once runs at `x` (q, f) have come out as predicted."""
        return replace(self, regressor=self.regressor.condition(x, self.regressor.mean(x)))

    def median(self, x: Floats) -> Floats:
        return self.warp.inverse(self.regressor.mean(x))

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The median (q,), and how far below it one standard deviation lies."""
        return self._unwarped(*self.regressor.predict(x))

    def margin(self, x: Floats) -> Floats:
        """(q,) by how many standard deviations the output is below 0."""
        mean, std = self.regressor.predict(x)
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


def _best_warp(model: Regressor, y: Floats, warps: Sequence[Warp]) -> Warp:
    """The warp under which `y` is likeliest, with the kernel of `model`."""

    def cost(warp: Warp) -> float:
        warped = warp(y)
        size = np.abs(warped).max()
        white = model.whitener @ (warped - warped.mean()) / size
        misfit = len(y) * np.log(size * np.linalg.norm(white)) - warp.log_slope(y).sum()
        return float(misfit + _WARP_COST * bool(warp.unit))

    return min(warps, key=cost) if len(warps) > 1 else warps[0]
