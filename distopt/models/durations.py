"""How long a run takes, and how that depends on its design."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import erfcx

from distopt.core import tuning
from distopt.core.arrays import Bools, Floats
from distopt.core.history import History
from distopt.core.space import Space
from distopt.models.gp.evidence import Evidence, Prior
from distopt.models.gp.regressor import Regressor, standardisation
from distopt.models.inputs import feature_groups

ROWS = 128  # The latest runs, from which durations are learnt.
_FEWEST = 4
_SHORTEST = 1e-3  # Seconds. Below this, a duration is the timer's noise.


@dataclass(frozen=True)
class Durations:
    """A model of the log of the seconds that a run takes if it gives outputs."""

    space: Space
    regressor: Regressor | None  # None unless durations clearly depend on the design.
    margin: float  # Nine in ten runs end within this many times what is predicted for them.
    quickest: float  # The least `long_run` of the designs that it learnt from.

    @classmethod
    def fit(cls, history: History, evidence: float | None = None) -> Self:
        """`evidence` is the log likelihood that a dependence on the design must gain."""
        evidence = tuning.DURATION_EVIDENCE if evidence is None else evidence
        space = history.problem.space
        timed = history[history.allowed & ~np.isnan(history.seconds)][-ROWS:]
        whole = timed.worked
        x, y = space.features(timed.x)[0], np.log(timed.seconds.clip(_SHORTEST))
        if not (regressor := _censored_fit(partial(_fit, space, evidence), x, y, whole)):
            usual = long_run(timed.seconds[whole | ~whole.any()])
            return cls(space, None, usual, usual)
        margin = long_run(np.exp(regressor.leave_one_out()[0]))
        return cls(space, regressor, margin, margin * np.exp(regressor.mean(regressor.x).min()))

    def log_seconds(self, x: Floats) -> Floats:
        """(q,) at the points `x`, which may have further columns. It is 0 without a regressor."""
        if not self.regressor:
            return np.zeros(len(x))
        return self.regressor.mean(self.space.features(x[:, : self.space.dimension])[0])

    def long_run(self, x: Floats) -> Floats:
        """(q,) the seconds within which nine in ten runs of each design would end."""
        return self.margin * np.exp(self.log_seconds(x))


@dataclass(frozen=True)
class TimeLimit:
    seconds_left: float
    durations: Durations

    @property
    def allows_any(self) -> bool:
        return self.durations.quickest <= self.seconds_left


def long_run(seconds: Collection[float]) -> float:
    """What nine in ten of these do not exceed, or 0 if there are none."""
    return float(sorted(seconds)[len(seconds) * 9 // 10]) if len(seconds) else 0.0


def _censored_fit(
    fit: Callable[[Floats, Floats], Regressor | None], x: Floats, y: Floats, whole: Bools
) -> Regressor | None:
    """A run that gave no outputs, as at a timeout, shows only that a `whole` one takes longer.

    So it counts if it outlasted the prediction, and then with the mean of the longer times (one
    step of Schmee and Hahn, 1979). A quick failure says nothing.
    """
    if not whole.any():
        return None
    first = fit(x[whole], y[whole])
    mean, std = first.predict(x) if first else (np.full(len(y), y[whole].mean()), y[whole].std())
    if not (late := ~whole & (y > mean)).any():
        return first
    std = np.hypot(std, first.noise if first else _SHORTEST)
    beyond = mean + std * np.sqrt(2 / np.pi) / erfcx((y - mean).clip(0) / std / np.sqrt(2))
    return fit(x[whole | late], np.where(whole, y, beyond)[whole | late]) or first


def _fit(space: Space, least_evidence: float, x: Floats, y: Floats) -> Regressor | None:
    """None unless the durations differ notably, and the designs explain that better than chance."""
    centre, spread = standardisation(y)
    if len(y) < _FEWEST or y.std() < tuning.DURATION_SPREAD:
        return None
    prior = Prior(feature_groups(space), noisy=True)
    evidence = Evidence(prior, x, (y[:, None] - centre) / spread, np.zeros(1))
    best = evidence.optimum(prior.mean, tuning.FIRST_FIT_STEPS)
    # The value of independent noise, by which the designs explain nothing, is 0.
    if -best.value < least_evidence:
        return None
    return Regressor.of(prior, best.parameters, x, y)
