"""What a design is worth: its expected gain in hypervolume, discounted by the risk of failing."""

import numpy as np

from distopt import pareto
from distopt.arrays import Floats, Ints
from distopt.methods.bayes.emptiness import Visited, gap
from distopt.methods.bayes.gain import Gain
from distopt.models.surrogate import Surrogate

_SATURATION = 0.2
_EVEN, _CAUTION = 0.4, 3.0  # Below this probability of being feasible, so many more powers of it.
_CURIOSITY = 0.14
_LIKELY = 0.3  # A pending design with this probability of being feasible is counted on.
_EXPECTED = 32  # The most pending designs that the regressors are conditioned on.
_P = 1.0
_FAR = 0.0


class Acquisition:
    """Scores designs, as logarithms, given the results so far and the designs still running.

    `anchors` (a, d) are the designs to search around: the front, or else the nearest to feasible.
    """

    def __init__(self, surrogate: Surrogate, visited: Visited, rng: np.random.Generator) -> None:
        history = surrogate.history
        self._surrogate, self._space, self._visited = surrogate, history.problem.space, visited
        rows, values = _front(surrogate)
        self.anchors = history.x[rows if len(rows) else _least_violated(surrogate)]
        self._gain = None
        if len(rows):
            self._gain = Gain(values, history.given_reference, history.y[surrogate.rows], rng)
        self._near = self._space.features(self.anchors[-256:])[0]
        self.most_curiosity = float(np.log(_CURIOSITY * _doubt(surrogate)))

    def __call__(self, x: Floats) -> Floats:
        """(q,) for the snapped points `x` (q, d)."""
        features = self._space.features(x)[0]
        log_p = self._surrogate.log_feasible(features)
        risk = _P * log_p + _CAUTION * np.minimum(log_p - np.log(_EVEN), 0)
        # Extrapolation promises the most where it knows the least, so large gains count alike.
        gain = self._log_gain(features, _SATURATION)
        return np.asarray(gain + risk + self._visited.log_clearance(features))

    def curiosity(self, x: Floats) -> Floats:
        """(q,) a rival score for the case that the models are wrong, at most `most_curiosity`.

        It seeks empty space, preferably near the front and where some gain is predicted.
        """
        features = self._space.features(x)[0]
        promise = np.log(0.25 + 0.75 * np.exp(self._log_gain(features, 0.02)) / 0.02)
        remoteness = 3 * np.maximum(np.sqrt(gap(features, self._near)) - 0.3, 0)
        emptiness = self._visited.log_emptiness(x)
        return np.asarray(self.most_curiosity + emptiness + promise - remoteness)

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

    def _log_gain(self, features: Floats, ceiling: float) -> Floats:
        """(q,) as a share of the hypervolume, levelling off at `ceiling`."""
        if self._gain is None:
            return np.full(len(features), np.log(ceiling))
        mean, std = np.stack([o.predict(features) for o in self._surrogate.objectives], axis=-1)
        if _FAR:
            k = ~self._space.categorical[self._space.features(self.anchors[:1])[1]]
            mean = (
                mean
                + _FAR
                * gap(features[:, k], self._near[:, k])[:, None]
                / self._space.dimension
                * std
            )
        return np.asarray(-np.logaddexp(-self._gain.log_share(mean, std), -np.log(ceiling)))


def _front(surrogate: Surrogate) -> tuple[Ints, Floats]:
    """The rows of the front, and the values to improve on."""
    history, rows = surrogate.history, surrogate.front
    noisy = history.problem.noisy
    if not noisy and all(output.regressor.nugget < 1e-4 for output in surrogate.objectives):
        return rows, history.y[rows]
    features = history.problem.space.features(history.x[surrogate.rows])[0]
    met = history.feasible[surrogate.rows]
    if noisy:
        met = np.all([met | True, *(c.margin(features) > 0 for c in surrogate.constraints)], axis=0)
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
