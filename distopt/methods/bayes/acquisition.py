"""What a design is worth: its expected gain in hypervolume, discounted by the risk of failing."""

import numpy as np

from distopt import pareto
from distopt.arrays import Floats, Ints
from distopt.methods.bayes.emptiness import Visited, gap
from distopt.methods.bayes.gain import Frame, Gain
from distopt.models.surrogate import Surrogate
from distopt.models.symmetry import reversal

_EVEN = 0.6  # The risk is mild above this probability of being feasible, and steep below it.
_LIKELY = 0.3  # A pending design with this probability of being feasible is counted on.
_EXPECTED = 32  # The most pending designs that the regressors are conditioned on.
_PROMISING = 0.02  # Where the models are doubted, all gains above this share count alike.
_CURIOSITY = 0.12
_RELAXED = 0.8
_WRONG = 0.1  # The probability that the models misjudge a leap, and their error if so.


class Acquisition:
    """Scores designs, given the results so far and the designs still running.

    A score is the logarithm of a share of the present hypervolume. `anchors` (a, d) are the
    designs to search around: the front, or else those nearest to being feasible.
    """

    def __init__(self, surrogate: Surrogate, visited: Visited, rng: np.random.Generator) -> None:
        history = surrogate.history
        self._surrogate, self._space, self._visited = surrogate, history.problem.space, visited
        rows, values = _front(surrogate)
        nearest = rows if len(rows) else _least_violated(surrogate)
        self.anchors = history.x[nearest]
        # With nothing feasible, aim at less violation: the limits may seem out of all reach.
        self._slack = 0.0 if len(rows) else _RELAXED * history.c[nearest[0]].clip(0)
        if all(output.mirrored for output in surrogate.objectives):
            self.anchors = np.vstack([self.anchors, self.anchors[:, reversal(self._space)]])
        # A failure tells less about where the boundary lies the more variables there are.
        self._caution = np.clip(self._space.dimension / 4, 0.5, 1.2)
        # Until a design is feasible, the least violation is worth more than any rival.
        self._gain, self.most_curiosity, self.most_daring = None, -np.inf, -np.inf
        if len(rows):
            given, seen = history.given_reference, history.y[surrogate.rows]
            hoped = self._hoped(rng) if np.isnan(given).any() else values[:0]
            self._gain = Gain(values, Frame.around(values, hoped, given, seen), rng)
            self.most_curiosity = float(np.log(_CURIOSITY * _doubt(surrogate)))
            self.most_daring = float(np.log(_WRONG * _PROMISING))

    def __call__(self, x: Floats) -> Floats:
        """(q,) for the snapped points `x` (q, d)."""
        features = self._space.features(x)[0]
        log_p = self._surrogate.log_feasible(features, self._slack)
        # Extrapolation promises most where runs fail, so gain times probability would be a trap.
        risk = self._caution * log_p + 3 * np.minimum(log_p - np.log(_EVEN), 0)
        return np.asarray(risk + self._log_gain(features) + self._visited.log_clearance(features))

    def curiosity(self, x: Floats) -> Floats:
        """(q,) a rival score, for regions that the models do not know of.

        It seeks empty space, preferably near the front and where some gain is predicted.
        """
        features = self._space.features(x)[0]
        promise = np.log(0.25 + 0.75 * np.exp(self._log_gain(features, _PROMISING)) / _PROMISING)
        distance = np.sqrt(gap(features, self._space.features(self.anchors[-256:])[0]))
        remoteness = 6 * np.maximum(distance - 0.3, 0)
        emptiness = self._visited.log_emptiness(x)
        return np.asarray(self.most_curiosity + emptiness + promise - remoteness)

    def daring(self, x: Floats) -> Floats:
        """(q,) a rival score, for long leaps from the front that the models advise against."""
        features = self._space.features(x)[0]
        gain = self._log_gain(features, _PROMISING, error=_WRONG)
        return np.asarray(np.log(_WRONG) + gain + self._visited.log_novelty(features))

    def expect(self, x: Floats) -> None:
        """Take the designs `x` (p, d) as running, the likely ones to come out as predicted."""
        surrogate, features = self._surrogate, self._visited.add_pending(x)
        if self._gain is None or not len(x):
            return
        likely = features[surrogate.log_feasible(features) > np.log(_LIKELY)]
        if len(likely):
            self._gain.add(surrogate.medians(likely))
            if len(surrogate.objectives[0].regressor.x) < len(surrogate.rows) + _EXPECTED:
                self._surrogate = surrogate.expecting(likely[-_EXPECTED:])

    def _hoped(self, rng: np.random.Generator) -> Floats:
        """The predicted objectives of some likely designs, near the front and far from it."""
        starts = self.anchors[rng.integers(len(self.anchors), size=96)]
        x = starts + rng.random((len(starts), 1)) * (rng.random(starts.shape) - starts)
        features = self._space.features(x[self._space.legal(x)])[0]
        likely = self._surrogate.log_feasible(features) > np.log(0.5)
        return self._surrogate.medians(features[likely])

    def _log_gain(self, features: Floats, ceiling: float = 1.0, error: float = 0.0) -> Floats:
        """(q,) as a share of the hypervolume, levelling off at `ceiling`."""
        if self._gain is None:
            return np.full(len(features), np.log(ceiling))
        mean, std = np.stack([o.predict(features) for o in self._surrogate.objectives], axis=-1)
        return np.asarray(-np.logaddexp(-self._gain.log_share(mean, std, error), -np.log(ceiling)))


def _front(surrogate: Surrogate) -> tuple[Ints, Floats]:
    """The rows of the front, and the values to improve on."""
    history, rows = surrogate.history, surrogate.front
    noisy = history.problem.noisy
    if not noisy and all(output.regressor.nugget < 1e-4 for output in surrogate.objectives):
        return rows, history.y[rows]
    features = history.problem.space.features(history.x[surrogate.rows])[0]
    met = history.feasible[surrogate.rows]
    if noisy and surrogate.constraints:
        met = np.all([output.margin(features) > 0 for output in surrogate.constraints], axis=0)
    estimates = surrogate.medians(features[met])
    best = pareto.nondominated(estimates)
    if noisy:
        return surrogate.rows[met][best], estimates[best]
    # A model that smooths over a jump would otherwise ask for the same design again and again.
    return rows, np.vstack([history.y[rows], estimates[best]])


def _least_violated(surrogate: Surrogate) -> Ints:
    excess = surrogate.history.c[surrogate.rows].clip(0)
    breach = (excess / excess.max(axis=0).clip(1e-300)).sum(axis=1)
    return surrogate.rows[np.argsort(breach)[:4]]


def _doubt(surrogate: Surrogate) -> float:
    """From 0 to 1, how worthwhile it is to look for regions that no model knows of.

    They are likelier if the known region is small or in pieces, and found only in few dimensions.
    """
    doubt, failure = 0.04, surrogate.failure
    if failure:
        doubt += (0.08 / max(failure.extent, 0.01)) ** 2 + 5 * failure.broken
    return min(doubt, 1) * min(2 / surrogate.history.problem.space.dimension, 1) ** 2
