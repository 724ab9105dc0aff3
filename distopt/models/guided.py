"""The models of a study that has other sources beside the truth (`core.sources`)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from distopt import region
from distopt.core import tuning
from distopt.core.arrays import Bools, Floats, Ints
from distopt.core.history import History
from distopt.core.sources import TRUTH, by_trust
from distopt.models.corrected import believing, best_explanation, guides_of
from distopt.models.feasibility.blend import FailureModel
from distopt.models.gp.output import Output
from distopt.models.surrogate import Surrogate

LEAST_RESULTS = 3  # Fewer make no model worth correcting.
_SAMPLE = 32
_LATEST = 8  # Rows that are shown even if they failed, so that the search keeps its distance.


def of_source(history: History, source: int) -> History:
    """One source's rows, as if it were the truth."""
    own = history[history.source == source]
    if source == TRUTH:
        return own
    allowed = region.holds(history.problem.space, own.x)
    return replace(own, allowed=allowed, source=0 * own.source)


@dataclass(frozen=True)
class Warned(Surrogate):
    """A surrogate that also expects to fail where other sources do."""

    warnings: tuple[FailureModel, ...] = ()

    def _log_works(self, features: Floats) -> Floats:
        others = (np.log(failure.p_success(features) + 1e-300) for failure in self.warnings)
        return sum(others, super()._log_works(features))


class Believed(Warned):
    """Its history also has other sources' designs, with predicted outputs."""

    def leave_one_out(self) -> tuple[Ints, Floats, Floats]:
        """Most rows are predictions, which have no error to show."""
        y = self.history.y[self.rows]
        return self.rows, y, 0 * y


class Guided:
    """Each source's outputs as corrections of a less trusted one's, where the evidence says so.

    `alone` has each source's surrogate of its own rows. `guides` are those that the truth draws on.
    """

    def __init__(self, alone: Mapping[int, Surrogate]) -> None:
        self.alone, self._models = alone, dict[int, tuple[Output, ...]]()
        space, known = alone[TRUTH].history.problem.space, list[int]()
        noisy = alone[TRUTH].history.problem.noisy
        first = [surrogate.history.x[:_SAMPLE] for surrogate in alone.values()]
        everywhere = space.features(np.vstack(first))[0]
        for source in by_trust(alone):
            own, found = alone[source], []
            for place, (model, rows) in enumerate(zip(own.models, own.model_rows, strict=True)):
                x = space.features(own.history.x[rows])[0]
                y = own.views.responses[place].values(own.history)[rows]
                guides = {other: self._models[other][place] for other in known}
                found.append(
                    best_explanation(cast(Output, model), x, y, guides, everywhere, noisy=noisy)
                )
            self._models[source] = tuple(found)
            if len(own.rows) >= LEAST_RESULTS:
                known.append(source)
        self.guides = set[int]().union(*map(guides_of, self._models[TRUTH]))
        self.trusted_failures = [s for s in alone if s != TRUTH and self._fails_like_truth(s)]

    @classmethod
    def fit(
        cls, history: History, rng: np.random.Generator, truth: Surrogate | None = None
    ) -> Self:
        """From a history of every source. The caller may have the `truth`'s surrogate already."""
        alone = {TRUTH: truth} if truth else {}
        for source in by_trust(history.source):
            alone[source] = alone.get(source) or Surrogate.fit(of_source(history, source), rng)
        return cls(alone)

    def surrogate(self, source: int = TRUTH) -> Surrogate:
        """What a run at this source would give."""
        warnings = self._failures(self.trusted_failures if source == TRUTH else [])
        corrected = replace(self.alone[source], models=self._models[source])
        return Warned(**vars(corrected), warnings=warnings)

    def _failures(self, sources: Iterable[int]) -> tuple[FailureModel, ...]:
        return tuple(filter(None, (self.alone[source].failure for source in sorted(sources))))

    def _fails_like_truth(self, source: int) -> bool:
        """Whether it has failures, and most true runs among them failed too."""
        failure, truth = self.alone[source].failure, self.alone[TRUTH].history
        if not (failure and len(self.alone[source].rows)):
            return False
        features = truth.problem.space.features(truth.x[-tuning.ACTIVE_ROWS :])[0]
        doomed = failure.p_success(features) < tuning.DOOMED_PROBABILITY
        return bool(2 * truth.worked[-tuning.ACTIVE_ROWS :][doomed].sum() <= doomed.sum())

    def for_run_at(self, source: int, *, warned: bool = True) -> Believed:
        """What a run at this source would have to improve on.

        For a cheaper level, the truth's predictions at its designs count as results. For the
        truth they do not, but show where to look. Unless `warned`, others' failures are ignored.
        """
        shown = [source] if source != TRUTH else by_trust(self.guides)[:-1]
        history = self._with_predictions(shown)
        believed, models = history.source != TRUTH, self._models[TRUTH]
        truth = self.alone[TRUTH]
        if source == TRUTH:
            history = replace(history, allowed=history.allowed & ~believed | _floor(history))
        else:
            features = history.problem.space.features(history.x[believed & history.worked])[0]
            aimed_at = truth.views.behind(truth.views.objectives)
            models = tuple(
                believing(model, source, features) if place in aimed_at else model
                for place, model in enumerate(models)
            )
        failing = {*(self.trusted_failures if warned else ()), source} - {TRUTH}
        rows = np.flatnonzero(history.worked)
        seen = replace(truth, history=history, models=models, rows=rows, front=history.front)
        return Believed(**vars(seen), warnings=self._failures(failing))

    def _with_predictions(self, sources: list[int]) -> History:
        """The truth's rows, after those of these sources with the truth's predictions for them."""
        truth, parts = self.alone[TRUTH], []
        m, predictor = len(truth.views.objectives), self.surrogate()
        for source in sources:
            own = self.alone[source]
            rows = np.union1d(own.rows, np.arange(len(own.history))[-_LATEST:])
            part = own.history[rows]
            goals = predictor.at(part.x).summary()[0]
            goals[~part.worked | np.isnan(goals).any(axis=1)] = np.nan
            marked = np.full(len(part), source)
            parts.append(replace(part, y=goals[:, :m], c=goals[:, m:], source=marked))
        columns = zip(*(part.columns().values() for part in [*parts, truth.history]), strict=True)
        joined = History(truth.history.problem, *map(np.concatenate, columns))
        return joined[np.argsort(joined.ids, kind="stable")]


def _floor(history: History) -> Bools:
    """While no true run is feasible: the middling one of the believed, for the first to beat."""
    floor, rows = np.zeros(len(history), dtype=bool), np.flatnonzero(history.feasible)
    if len(rows) and (history.source[rows] != TRUTH).all():
        ranks = history.y[rows].argsort(axis=0).argsort(axis=0).sum(axis=1)
        floor[rows[np.argsort(ranks)[len(rows) // 2]]] = True
    return floor
