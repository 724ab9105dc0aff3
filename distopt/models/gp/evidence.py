"""Choosing a regressor's hyperparameters by their posterior probability.

The parameters are the log lengths by variable, the log trend and the log nugget. The output scale
is profiled out (Rasmussen and Williams, 2006, section 5.4.1, has the likelihood and its gradient).
"""

from dataclasses import dataclass

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats, Ints
from distopt.models.gp.cholesky import inverse_cholesky
from distopt.models.gp.kernel import Kernel, Quadratic, RationalQuadratic, prior_gradient

_LENGTH_BOUNDS = (0.01, 100.0)
_TREND_BOUNDS = (1e-4, 1e3)
_NUGGET_BOUNDS = (1e-8, 1e2)
_OTHERS = len(Quadratic._fields) + 1  # The parameters that follow the lengths.


@dataclass(frozen=True)
class Prior:
    """Columns with the same entry in `groups` share a length. `mirror` is as in `Kernel`.

    The last `vague` groups are no variables of their own, and their lengths may be far off.
    """

    groups: Ints
    noisy: bool = False
    mirror: Ints | None = None
    vague: int = 0

    @property
    def mean(self) -> Floats:
        """Distances grow with the root of the dimension, so the expected lengths do too."""
        count = self.groups.max() + 1
        lengths = [tuning.LENGTH * (count - self.vague) ** 0.5] * count
        nugget = tuning.NOISY_NUGGET if self.noisy else tuning.NUGGET
        return np.log([*lengths, *tuning.TREND, nugget])

    def start(self, earlier: Floats | None) -> Floats:
        """A stored study may bring parameters that were found for another kernel."""
        mean = self.mean
        return mean if earlier is None or len(earlier) != len(mean) else np.asarray(earlier)

    def unpack(self, parameters: Floats) -> tuple[Kernel, float]:
        """The kernel and the nugget."""
        logs, mirror = parameters[self.groups], self.mirror
        lengths = np.exp(logs if mirror is None else (logs + logs[mirror]) / 2)
        *trend, nugget = np.exp(parameters[-_OTHERS:]).tolist()
        return (RationalQuadratic(lengths) + Quadratic(*trend)).symmetrised(mirror), nugget

    def penalty(self, parameters: Floats) -> tuple[float, Floats]:
        """The negative log density up to a constant, and its gradient."""
        offset = parameters - self.mean
        slopes = offset / (tuning.NOISY_NUGGET_SPREAD if self.noisy else tuning.NUGGET_SPREAD) ** 2
        usual, vague = slice(-_OTHERS - self.vague), slice(-_OTHERS - self.vague, -_OTHERS)
        slopes[usual] = prior_gradient(offset[usual], *tuning.LENGTH_SPREAD)
        slopes[vague] = prior_gradient(offset[vague], *tuning.LABEL_LENGTH_SPREAD)
        slopes[-_OTHERS:-1] = prior_gradient(offset[-_OTHERS:-1], *tuning.TREND_SPREAD)
        return float(offset @ slopes / 2), slopes


@dataclass(frozen=True)
class Optimum:
    value: float  # The negative log posterior.
    parameters: Floats
    version: int


@dataclass(frozen=True)
class Evidence:
    """How well hyperparameters explain the best of several versions of an output, such as warps."""

    prior: Prior
    x: Floats  # (n, f)
    versions: Floats  # (n, v) each of mean 0 and standard deviation 1
    costs: Floats  # (v,) added to each one's negative log likelihood

    def __call__(self, parameters: Floats) -> tuple[float, Floats, int]:
        """The negative log posterior up to a constant, its gradient, and the best version."""
        prior, n = self.prior, len(self.x)
        kernel, nugget = prior.unpack(parameters)
        matrix, parameter_slopes = kernel.gram(self.x)
        inverse_factor = inverse_cholesky(matrix, nugget)
        whitened = inverse_factor @ self.versions
        variances = np.einsum("nv,nv->v", whitened, whitened) / n
        misfits = n / 2 * np.log(variances) + self.costs
        best = int(misfits.argmin())
        weights = whitened[:, best] @ inverse_factor / np.sqrt(variances[best])
        by_entry = (inverse_factor.T @ inverse_factor - np.outer(weights, weights)) / 2
        by_length, by_trend = parameter_slopes(by_entry)
        if prior.mirror is not None:
            by_length = (by_length + by_length[prior.mirror]) / 2
        by_variable = np.bincount(prior.groups, by_length)
        slopes = np.concatenate([by_variable, by_trend, [nugget * by_entry.trace()]])
        penalty, penalty_slopes = prior.penalty(parameters)
        value = misfits[best] - np.log(inverse_factor.diagonal()).sum() + penalty
        return float(value), slopes + penalty_slopes, best

    def optimum(self, start: Floats, steps: int) -> Optimum:
        """The best point that about `steps` evaluations find, going downhill from `start`."""
        from scipy.optimize import minimize

        seen = []

        def objective(parameters: Floats) -> tuple[float, Floats]:
            value, slopes, version = self(parameters)
            seen.append(Optimum(value, parameters.copy(), version))
            return value, slopes

        if steps:
            bounds = [_LENGTH_BOUNDS] * (len(start) - _OTHERS)
            bounds += [_TREND_BOUNDS] * (_OTHERS - 1) + [_NUGGET_BOUNDS]
            options = {"maxfun": steps, "ftol": 1e-4, "gtol": 0.05}
            minimize(
                objective,
                start,
                jac=True,
                method="L-BFGS-B",
                bounds=np.log(bounds),
                options=options,
            )
        else:
            objective(start)
        return min(seen, key=lambda point: point.value)
