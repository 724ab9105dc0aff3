"""Whether more budget is likely to help: a forecast of what doubling it would bring."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from distopt import region
from distopt.core import pareto
from distopt.core.arrays import Floats, Ints, stream
from distopt.core.history import History
from distopt.core.text import counted

if TYPE_CHECKING:
    from distopt.models.surrogate import Surrogate

LIKELY, SLIGHT, UNLIKELY, UNKNOWN, EXHAUSTED = "likely", "slight", "unlikely", "unknown", "no"
# The least gains in hypervolume, from doubling the budget, for LIKELY and for SLIGHT.
MUCH, LITTLE = 0.02, 0.005
_FEWEST_TRIALS = 15
_CANDIDATES = 1500
_CONFIDENT = 0.8
# The 10%, 50% and 90% quantiles of that gain are sums of three signs with these weights: `recent`,
# `foreseen`, and one over the square of the number of feasible designs, since a stall among few
# says little. They are from quantile regression on 192 studies of 26 problems, rounded.
_WEIGHTS = ((0.1, 0.05, 5), (0.5, 0.3, 8), (5, 3, 40))
_WEIGHTS_OF_ONE = ((0, 0.3, 0), (0.2, 1, 1), (1, 10, 120))  # One objective improves in jumps.

_HEADLINES = {
    LIKELY: "More budget is likely to help.",
    SLIGHT: "More budget should help a little.",
    UNLIKELY: "More budget is unlikely to help.",
    UNKNOWN: "It is too early to judge the budget.",
    EXHAUSTED: "More budget cannot help.",
}


class Forecast(NamedTuple):
    """The figures of an `Outlook`, and the hypervolume that they are shares of."""

    volume: float
    recent: float
    foreseen: float
    low: float
    gain: float
    high: float


@dataclass(frozen=True)
class Outlook:
    """The figures are shares of the hypervolume, or None where there is no verdict on a gain."""

    verdict: str
    evidence: str
    recent: float | None = None  # What the last third of the trials added.
    foreseen: float | None = None  # What designs that the models are sure of would add.
    # What as many trials again would add: the median, and a range that holds nine times in ten.
    low: float | None = None
    gain: float | None = None
    high: float | None = None

    @property
    def headline(self) -> str:
        return _HEADLINES[self.verdict]

    def __str__(self) -> str:
        return f"{self.headline} {self.evidence}"


def outlook(judged: History, ids: Ints, stopped: str, model: Callable[[], "Surrogate"]) -> Outlook:
    """`ids` are those of all the trials; `judged` has the values that make the front."""
    if stopped == "exhausted":
        return Outlook(EXHAUSTED, "Every design has been tried.")
    if not len(judged.front):
        advice = "Check the limits and bounds, or start from a design that is known to work."
        return Outlook(UNKNOWN, f"Nothing is feasible so far. {advice}")
    if len(ids) < _FEWEST_TRIALS:
        return Outlook(UNKNOWN, f"There are fewer than {_FEWEST_TRIALS} trials to judge by.")
    found = forecast(judged, ids, model())
    what = "the hypervolume" if judged.y.shape[1] > 1 else "the gain over a typical design"
    low, gain, high = map(_percent, (found.low, found.gain, found.high))
    evidence = (
        f"Another {counted(len(ids), 'trial')} would probably add {gain} to {what} "
        f"(nine times in ten: {low} to {high})."
    )
    verdict = LIKELY if found.gain >= MUCH else SLIGHT if found.gain >= LITTLE else UNLIKELY
    return Outlook(verdict, evidence, *found[1:])


def forecast(judged: History, ids: Ints, surrogate: "Surrogate") -> Forecast:
    """What doubling the trials would bring. `judged` must have a feasible design."""
    sound = judged[~np.isin(judged.ids, surrogate.history.ids[surrogate.wild])]
    judged = sound if len(sound.front) else judged
    reference, front = _reference(judged), judged.y[judged.front]
    now = pareto.hypervolume(front, reference)
    before = pareto.hypervolume(judged.feasible_y[judged.ids < ids[-(len(ids) // 3)]], reference)
    promised = np.vstack([front, _promising(surrogate, judged.x[judged.front], len(ids))])
    recent = max(0.0, 1 - before / now)
    foreseen = max(0.0, pareto.hypervolume(promised, reference) / now - 1)
    signs = recent, min(foreseen, 1), 1 / judged.feasible.sum() ** 2
    weights = _WEIGHTS_OF_ONE if front.shape[1] == 1 else _WEIGHTS
    return Forecast(now, recent, foreseen, *np.dot(weights, signs).tolist())


def _reference(history: History) -> Floats:
    """A reference point against which the front has a volume."""
    y = history.y[history.feasible]
    # Later runs crowd around the optimum, so the first ones show what is typical.
    if y.shape[1] == 1 and (typical := np.median(y[:_FEWEST_TRIALS])) > y.min():
        return np.array([typical])
    beaten = (y < history.reference).all(axis=1).any()
    return history.reference if beaten else pareto.infer_reference(y)


def _promising(surrogate: "Surrogate", front: Floats, most: int) -> Floats:
    """Cautious predictions (up to `most`, m) for untried designs, near the front and elsewhere."""
    space, rng = surrogate.history.problem.space, stream(0, "outlook")
    a, b = front[rng.integers(len(front), size=(2, _CANDIDATES))]
    jitter = rng.normal(size=a.shape) * 10 ** rng.uniform(-2.5, -0.5, (len(a), 1))
    between = a + (b - a) * rng.random((len(a), 1)) * ~space.categorical
    nudged = a + jitter * (rng.random(a.shape) < max(0.3, 1 / space.dimension))
    x = space.snap(np.vstack([between, nudged, region.sample(space, _CANDIDATES // 2, rng)]))
    found = surrogate.predict(x[space.legal(x)])
    # A poor model can be overconfident, so the margin is at least its leave-one-out error.
    rows, held_out, _ = surrogate.leave_one_out()
    missed = np.median(np.abs(held_out - surrogate.history.y[rows]), axis=0)
    missed = (
        np.maximum(missed - surrogate.noise, 0.0) if surrogate.history.problem.noisy else missed
    )
    y = (found.mean + np.maximum(found.std, missed))[
        found.feasible >= _CONFIDENT * found.feasible.max(initial=0.5)
    ]
    return rng.permutation(y[pareto.nondominated(y)])[:most]


def _percent(share: float) -> str:
    if share > 1:
        return "over 100%"
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
