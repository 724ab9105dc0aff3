"""The acquisition function: a sum of named terms on a log scale.

A term takes the `Context` of a proposal, and gives a function that scores snapped designs (q, d)
and their features (q, f). The sum is the log of a share of the present hypervolume.
"""

from collections.abc import Callable, Sequence

import numpy as np

from distopt.core import tuning
from distopt.core.arrays import Floats
from distopt.methods.bayes.context import Context

Score = Callable[[Floats, Floats], Floats]
Term = Callable[[Context], Score]


class Acquisition:
    def __init__(self, terms: Sequence[Term], context: Context) -> None:
        self._space = context.space
        self._scores = {term.__name__: term(context) for term in terms}

    def __call__(self, x: Floats) -> Floats:
        """(q,) the sum of the terms at the snapped designs `x` (q, d)."""
        return sum(self.by_term(x).values(), np.zeros(len(x)))

    def term(self, name: str, x: Floats) -> Floats:
        """(q,) one term's values, or 0 if the acquisition has no such term."""
        score = self._scores.get(name) if len(x) else None
        return score(x, self._space.features(x)[0]) if score else np.zeros(len(x))

    def by_term(self, x: Floats) -> dict[str, Floats]:
        """Each term's values (q,), by its name."""
        features = self._space.features(x)[0]
        return {name: score(x, features) for name, score in self._scores.items()}


def expected_improvement(context: Context) -> Score:
    """Log EHVI, levelling off at the whole present hypervolume. It is 0 until there is a front.

    Only a share of the models' uncertainty counts, since on a small budget a greedier search does
    better (as De Ath, Everson, Rahat and Fieldsend, 2021, also found).
    """

    def score(x: Floats, features: Floats) -> Floats:
        if context.improvement is None:
            return np.zeros(len(x))
        mean, std = context.predict(x, features, tuning.OPTIMISM)
        return context.improvement.log_share(mean, std, ceiling=1.0)

    return score


def feasibility(context: Context) -> Score:
    """The log probability of being feasible (Schonlau, Welch and Jones, 1998).

    Two changes are our own heuristics. Low probabilities get a steeper penalty, because
    regressors promise most where they extrapolate into failure. And while nothing is feasible,
    the limits are relaxed to a little below the least violation.
    """
    history = context.history
    slack: Floats | float = 0.0
    if context.improvement is None:
        slack = tuning.VIOLATION_TARGET * history.c[context.incumbent_rows[0]].clip(0)

    def score(x: Floats, features: Floats) -> Floats:
        log_p = context.surrogate.log_feasible(x, features, slack)
        shortfall = np.minimum(log_p - np.log(tuning.RISK_THRESHOLD), 0)
        return np.asarray(log_p + tuning.RISK_POWER * shortfall)

    return score


def centring(context: Context) -> Score:
    """A penalty on the distance from the centre, which fades as results come in (our heuristic).

    Models of few runs are least certain in the corners, and would spend the first runs there. A
    variable's penalty vanishes as the front nears its bounds, where many real optima lie.
    """
    inward = 1 - ((2 * context.incumbents - 1) ** 2).max(axis=0)
    space = context.space
    inward *= space.bounded & ~(space.listed & (space.levels <= tuning.FEW_OPTIONS))
    weights = tuning.CENTRING / len(context.surrogate.rows) * inward
    return lambda x, features: -((x - 0.5) ** 2 @ weights)


def pending_distance(context: Context) -> Score:
    """A penalty for being nearer to a pending design than to any finished one (our heuristic)."""
    return lambda x, features: context.visited.log_clearance(features)
