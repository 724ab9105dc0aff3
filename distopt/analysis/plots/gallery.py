"""All the plots of one study, with the analyses behind them done once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from distopt.analysis.influence import Influence, influence
from distopt.analysis.pick import Picked, pick
from distopt.analysis.plots import front, learnt, progress, theme
from distopt.analysis.plots.front import Layer
from distopt.analysis.plots.progress import Curve
from distopt.analysis.plots.theme import Figure
from distopt.analysis.predict import Models
from distopt.analysis.quality import LEAST, Quality, cross_validate
from distopt.core.arrays import Floats
from distopt.core.history import History
from distopt.core.ledger import Ledger
from distopt.core.problem import Problem
from distopt.core.trials import Record, Status

TRUSTED = 0.5  # The least cross-validated R squared of a model worth reading.
_SOLVED = (Status.FEASIBLE, Status.VIOLATED, Status.EXCLUDED)
_NOT_FEASIBLE = ("failed", "infeasible", "excluded", "approximate", "violated")


@dataclass(frozen=True)
class Gallery:
    """A plot is None where the study has too little to show in it."""

    trials: pa.Table
    feasible: pa.Table
    front: pa.Table
    feasible_y: Floats  # (trials, m) to be minimised; NaN unless the trial is in `feasible`
    records: Sequence[Record]
    judged: History  # The values that the front is made from: estimates, if the problem is noisy.
    models: Models
    ledger: Ledger | None

    @property
    def problem(self) -> Problem:
        return self.judged.problem

    def all(self) -> dict[str, Figure]:
        figures = {
            "front": self._front_plot(),
            "progress": self.progress(timed=False),
            "progress_in_time": self.progress(timed=True),
            "feasibility": self.feasibility(),
            "influence": self.sensitivity(),
            "quality": self.parity(),
            "timeline": progress.timeline(self.ledger),
        }
        return {name: figure for name, figure in figures.items() if figure}

    @cached_property
    def recommended(self) -> Picked | None:
        return pick(self.feasible, self.judged) if len(self.front) else None

    @cached_property
    def nearest(self) -> pa.Table:
        """The one trial that misses the constraints by the least, if any has missed them."""
        history, trials = self.models.history, self.trials
        rows = np.flatnonzero(history.worked & ~history.feasible)
        if not len(rows):
            return trials[:0]
        spread = history.c[history.worked].std(axis=0)
        missed = (history.c[rows].clip(0) / np.where(spread > 0, spread, 1.0)).sum(axis=1)
        return trials.filter(trials["id"].to_numpy() == history.ids[rows[missed.argmin()]])

    @cached_property
    def baseline(self) -> pa.Table:
        """The latest trial with that label and a result that holds, even outside the bounds."""
        for row, record in reversed(list(enumerate(self.records))):
            if record.trial.label.casefold() == "baseline" and not record.excluded:
                judged = self.feasible.filter(self.feasible["id"].to_numpy() == record.trial.id)
                trial = judged if len(judged) else self.trials[row : row + 1]
                values = [front.numbers(trial, name) for name in self.problem.objectives]
                if trial["status"][0].as_py() in _SOLVED and np.isfinite(values).all():
                    return trial
        return self.trials[:0]

    @cached_property
    def quality(self) -> Quality | None:
        enough = self.models.history.worked.sum() >= LEAST
        return cross_validate(self.models.quick) if enough else None

    def views(self) -> dict[str, Figure]:
        dominated = self.feasible.filter(~np.isin(self.feasible["id"], self.front["id"]))
        lone = len(self.problem.objectives) == 1
        chosen = self.recommended.designs if self.recommended else self.nearest
        layers = [
            *self._by_status(self.trials, *_NOT_FEASIBLE),
            Layer("feasible" if lone else "dominated", "feasible", theme.GREY, dominated),
            Layer(
                "best" if lone else "front",
                "front",
                theme.BLUE,
                self.front,
                0,
                self.problem.noisy,
            ),
            *[Layer("baseline", "baseline", theme.INK, self.baseline)][: len(self.baseline)],
            Layer("recommended" if self.recommended else "nearest", "chosen", theme.ORANGE, chosen),
        ]
        return front.views(self.problem, layers)

    def progress(self, *, timed: bool) -> Figure | None:
        if not len(self.front) or (timed and not self._curve.seconds.any()):
            return None
        return progress.progress(self.problem, {"": self._curve}, timed=timed)

    def feasibility(self) -> Figure | None:
        history = self.models.history
        if history.feasible.all() or len(history) < LEAST or not history.worked.any():
            return None
        modelled = self.trials.filter(np.isin(self.trials["id"], history.ids))
        layers = self._by_status(modelled, "feasible", "violated", "infeasible", "failed")
        return learnt.feasibility(self.models.quick, self._influence, layers)

    def sensitivity(self) -> Figure | None:
        if not self.quality:
            return None
        trusted = (~(self.quality.explained < TRUSTED)).tolist()
        return learnt.sensitivity(self.problem, self._influence, trusted)

    def parity(self) -> Figure | None:
        return learnt.parity(self.problem, self.quality) if self.quality else None

    @cached_property
    def _curve(self) -> Curve:
        return Curve.of(self.trials, self.feasible_y, self.judged.reference, self.problem.signs)

    @cached_property
    def _influence(self) -> Influence:
        return influence(self.models.quick)

    def _front_plot(self) -> Figure | None:
        if len(self.problem.objectives) > 3 and len(self.front):
            return front.parallel(self.problem, Layer("front", "front", theme.BLUE, self.front))
        return next(iter(self.views().values())) if len(self.trials) else None

    def _by_status(self, trials: pa.Table, *statuses: str) -> list[Layer]:
        found = np.array(trials["status"].to_pylist(), dtype=object)
        layers = []
        for status in [status for status in statuses if status in found]:
            table = trials.filter(pa.array(found == status))
            # Such a run's outputs mean nothing, and a placeholder would stretch the axes.
            for name in self.problem.objectives if status in ("infeasible", "failed") else ():
                blank = pa.nulls(len(table), pa.float64())
                table = table.set_column(table.column_names.index(name), name, blank)
            layers.append(Layer(status, status, theme.STATUS[status], table))
        return layers
