"""What the acquisition's terms, the exploration and the search know during one proposal."""

from typing import Any

import numpy as np

from distopt.acquisition.improvement import Improvement
from distopt.acquisition.scaling import ObjectiveScaling
from distopt.core import pareto, tuning
from distopt.core.arrays import Floats, Ints
from distopt.methods.base import Request
from distopt.methods.bayes.visited import Visited
from distopt.models.numerics import total_violation
from distopt.models.surrogate import Surrogate
from distopt.models.symmetry import reversal


class Context:
    """The results so far and the designs still running.

    `incumbents` (a, d) are the designs to search around: the front, or else those nearest to being
    feasible. `improvement` is None while nothing is feasible.
    """

    def __init__(
        self, surrogate: Surrogate, rng: np.random.Generator, request: Request[Any] | None = None
    ) -> None:
        self.request = request
        self.surrogate, self.history, self.rng = surrogate, surrogate.history, rng
        self.space, self.visited = self.history.problem.space, Visited(self.history)
        self._with_pending, self._believed = surrogate, 0
        front, values = _front(surrogate)
        self.incumbent_rows = front if len(front) else _least_violated(surrogate)
        self.incumbents = self.history.x[self.incumbent_rows]
        if all(model.symmetric for model in surrogate.objective_models):
            self.incumbents = np.vstack([self.incumbents, self.incumbents[:, reversal(self.space)]])
        self.improvement: Improvement | None = None
        if len(front):
            seen = self.history.y[surrogate.rows]
            scaling = ObjectiveScaling.around(values, self.history.given_reference, seen)
            self.improvement = Improvement(values, scaling, rng)
            self._tops = scaling.origin + scaling.span

    def predict(self, x: Floats, features: Floats, share: float = 1.0) -> tuple[Floats, Floats]:
        """The objectives as `Posterior.mixture` (s, q, m), given the pending designs."""
        return self._with_pending.at(x, features).mixture(share, self._tops)

    def add_pending(self, x: Floats) -> None:
        """Take the designs `x` (p, d) as running, and the likely ones to come out as predicted.

        This is the kriging believer of Ginsbourger, Le Riche and Carraro (2010).
        """
        surrogate, features = self._with_pending, self.visited.add_pending(x)
        if self.improvement is None or not len(x):
            return
        x = x[-len(features) :]
        likely = surrogate.log_feasible(x, features) > np.log(tuning.BELIEVED_PROBABILITY)
        if likely.any():
            values = surrogate.at(x[likely], features[likely]).medians()
            self.improvement.add(values[~np.isnan(values).any(axis=1)])  # Undefined formulas.
            if self._believed < tuning.MOST_BELIEVED:
                believed = features[likely][-tuning.MOST_BELIEVED :]
                self._with_pending = surrogate.with_pending(believed)
                self._believed += len(believed)


def _front(surrogate: Surrogate) -> tuple[Ints, Floats]:
    """The rows of the front, and the values to improve on.

    With noise, these are posterior means in place of the observations (the plug-in rule; see
    Picheny, Wagner and Ginsbourger, 2013).
    """
    history, rows = surrogate.history, surrogate.front
    noisy = history.problem.noisy
    if not noisy and all(model.interpolates for model in surrogate.objective_models):
        return rows, history.y[rows]
    x, met = history.x[surrogate.rows], history.feasible[surrogate.rows]
    if noisy and history.problem.limits:
        met = np.min(surrogate.at(x).log_met(), axis=0) > np.log(0.5)
        met &= history.allowed[surrogate.rows]
    estimates = surrogate.at(x[met]).medians()
    best = pareto.nondominated(estimates)
    if noisy:
        return surrogate.rows[met][best], estimates[best]
    # A model that smooths over a jump would otherwise ask for the same design again and again.
    return rows, np.vstack([history.y[rows], estimates[best]])


def _least_violated(surrogate: Surrogate) -> Ints:
    violation = total_violation(surrogate.history.c[surrogate.rows])
    return surrogate.rows[np.argsort(violation)[:4]]
