"""A model of an output as a multiple of another source's, plus a smooth difference.

This is the autoregressive model of Kennedy and O'Hagan (2000), in the recursive form of Le Gratiet
and Garnier (2014). Whether it is used at all, and on which scale, is decided by evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.models.gp.output import Output
from distopt.models.gp.regressor import Regressor
from distopt.models.gp.warp import Warp
from distopt.models.inputs import log_inputs

_MOSTLY_NOISE = 3.0


@dataclass(frozen=True)
class Corrected(Output):
    """`slope` times `guide`, which is the model of `source`, plus the `regressor`'s difference."""

    guide: Output
    source: int
    slope: float

    def latent(self, x: Floats) -> tuple[Floats, Floats]:
        guided, spread = _rewarped(self.guide, self.warp, x)
        difference, std = super().latent(x)
        return self.slope * guided + difference, np.hypot(self.slope * spread, std)

    def median(self, x: Floats) -> Floats:
        difference = self.regressor.mean(log_inputs(x, self.spans))
        return self.warp.inverse(self.slope * self.warp(self.guide.median(x)) + difference)

    def condition(self, x: Floats, y: Floats) -> Self:
        difference = self.warp(y) - self.slope * self.warp(self.guide.median(x))
        regressor = self.regressor.condition(log_inputs(x, self.spans), difference)
        return replace(self, regressor=regressor, guide=self.guide.with_pending(x))

    def with_pending(self, x: Floats) -> Self:
        return replace(super().with_pending(x), guide=self.guide.with_pending(x))


def believing(model: Output, source: int, x: Floats) -> Output:
    """The model if it were right at `x`, where `source` has been run."""
    if not isinstance(model, Corrected):
        return model.with_pending(x)
    guide = model.guide if model.source == source else believing(model.guide, source, x)
    return replace(Output.with_pending(model, x), guide=guide)


def guides_of(model: Output) -> set[int]:
    """The sources that a model draws on."""
    return {model.source, *guides_of(model.guide)} if isinstance(model, Corrected) else set()


def best_explanation(
    own: Output,
    x: Floats,
    y: Floats,
    guides: Mapping[int, Output],
    everywhere: Floats,
    *,
    noisy: bool,
) -> Output:
    """`own`, which knows just `y` (n,) at `x` (n, f), or a correction of one of the `guides`.

    The features `everywhere` show how much an output varies over the space.
    """
    # A guide that explains little draws the search to its own optimum, at more cost than gain.
    needed = tuning.GUIDE_GAIN * min(len(y), tuning.TWINS) - tuning.GUIDE_LOG_ODDS
    best, most = own, _Fit(own, own.warp, x, y).log_evidence() + needed
    for source, guide in guides.items():
        at_runs, overall = guide.median(x), guide.median(everywhere)
        kernels = [guide, own]
        if noisy:  # The noise may be most of a small difference.
            kernels.append(replace(guide, regressor=replace(guide.regressor, nugget=_MOSTLY_NOISE)))
        for warp in dict.fromkeys([Warp(), guide.warp, own.warp]):
            for kernel in kernels:
                fit = _Fit(kernel, warp, x, y, warp(at_runs), float(np.std(warp(overall))))
                if (evidence := fit.log_evidence()) >= most:
                    best, most = fit.corrected(guide, source), evidence
    if not isinstance(best, Corrected):
        return best
    # Where the output itself has been seen, the guide's uncertainty no longer matters.
    return replace(best, guide=best.guide.with_pending(x))


class _Fit:
    """`warp(y)` as a multiple of `guided`, if given, plus a process with the kernel of `like`.

    The multiple has a normal prior around 1. The process's scale has a log-normal one, relative
    to the `spread` of the guide, and is integrated over a grid.
    """

    def __init__(
        self,
        like: Output,
        warp: Warp,
        x: Floats,
        y: Floats,
        guided: Floats | None = None,
        spread: float = 0.0,
    ) -> None:
        self._like, self._warp, self._y = like, warp, y
        self._x, self._guided = log_inputs(x, like.spans), 0 * y if guided is None else guided
        empty = Regressor.prior(like.regressor.kernel, like.regressor.nugget)
        self._factor = empty.condition(self._x, 0 * y).inverse_factor
        own, lead = (self._whitened(values) for values in (warp(y), self._guided))
        spread = spread or float(np.std(warp(y)) if len(y) else 0) or 1.0
        typical = tuning.GUIDE_ERROR if guided is not None else 1.0
        deviates = np.linspace(-5, 3, 33)
        self._scales = spread * typical * np.exp(tuning.GUIDE_ERROR_SPREAD * deviates)
        prior, variances = tuning.GUIDE_SLOPE_SPREAD**-2, self._scales**2
        precision = lead @ lead / variances + prior
        self._slopes = (lead @ own / variances + prior) / precision
        misfits = ((own - self._slopes[:, None] * lead) ** 2).sum(axis=1) / variances
        misfits += prior * (self._slopes - 1) ** 2 + np.log(precision / prior) + deviates**2
        self._log_posterior = -misfits / 2 - max(len(y) - 1, 0) * np.log(self._scales)

    def _whitened(self, values: Floats) -> Floats:
        return self._factor @ (values - values.mean()) if len(values) else values

    def log_evidence(self) -> float:
        """Given one of the values, since nothing is known of their common level."""
        slopes = self._warp.log_slope(self._y)
        jacobian = slopes.sum() - slopes.mean() if len(slopes) else 0.0
        log_determinant = np.log(self._factor.diagonal()[1:]).sum()
        return float(logsumexp(self._log_posterior) + log_determinant + jacobian)

    def corrected(self, guide: Output, source: int) -> Corrected:
        weights, like = softmax(self._log_posterior), self._like.regressor
        slope, scale = float(weights @ self._slopes), float(np.exp(weights @ np.log(self._scales)))
        difference = self._warp(self._y) - slope * self._guided
        centre = float(difference.mean()) if len(difference) else 0.0
        regressor = replace(
            Regressor.prior(like.kernel, like.nugget, centre, scale),
            x=self._x,
            inverse_factor=self._factor,
            whitened=self._whitened(difference) / scale,
        )
        return Corrected(regressor, self._warp, self._like.spans, guide, source, slope)


def _rewarped(guide: Output, warp: Warp, x: Floats) -> tuple[Floats, Floats]:
    """The guide's mean and standard deviation (q,) on the scale of another warp."""
    mean, std = guide.latent(x)
    if warp == guide.warp:
        return mean, std
    middle, low = warp(guide.warp.inverse(np.stack([mean, mean - std])))
    return middle, middle - low
