"""What a reader must know before trusting a study's front."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from distopt.analysis.noise import noise_sign
from distopt.core import tuning
from distopt.core.arrays import stream
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.statuses import Statuses
from distopt.core.text import counted, without_numbers
from distopt.core.trials import Record, Status
from distopt.errors import near_miss
from distopt.models.active import active_rows
from distopt.models.outliers import wild_runs

_MOST_NAMED, _MOST_IDS = 4, 10
_HEADINGS = {Status.INFEASIBLE: "Not counted as results", Status.EXCLUDED: "Left out"}


def caveats(statuses: Statuses, history: History) -> list[str]:
    """A sentence for each kind of placeholder and contradiction, wild values, versions, noise."""
    overruled, sentences = statuses.overruled(), []
    for status, heading in _HEADINGS.items():
        sentences += _named(heading, [reason for kind, reason in overruled if kind == status])
    records = statuses.records
    sentences += _named("Retracted", [record.excluded for record in records if record.excluded])
    sentences += _blank_formulas(history.problem, records)
    ordinary, wild = _screened(history)
    if wild:
        named = ", ".join(map(str, wild[:_MOST_IDS])) + " and others" * (len(wild) > _MOST_IDS)
        sentences.append(
            f"Far out of line with the other runs ({counted(len(wild), 'trial')}): {named}. The "
            "tables keep their outputs, but `bayes` takes them for failures."
        )
    used = set(history.ids.tolist())
    sentences += _versions([record for record in records if record.trial.id in used])
    if not history.problem.noisy and (sign := noise_sign(ordinary, records)):
        sentences.append(
            f"The outputs look noisy: {sign}. If a design can give different outputs, declare "
            "the problem noisy, or the front favours lucky runs."
        )
    return sentences


def _named(heading: str, reasons: list[str]) -> list[str]:
    counts = Counter(reasons)
    if len(counts) > _MOST_NAMED:  # Let the first of each kind stand for the rest.
        examples: dict[str, str] = {}
        counts = Counter(examples.setdefault(without_numbers(text), text) for text in reasons)
    sentences = []
    for reason, count in counts.most_common(_MOST_NAMED):
        example = "" if reasons.count(reason) == count else "for example, "
        sentences.append(f"{heading} ({counted(count, 'trial')}): {example}{reason}.")
    return sentences


def _screened(history: History) -> tuple[History, list[int]]:
    """The runs that models believe, and the ids of the others that lie far beyond all of them.

    Models also leave out a few sound runs, at a step or on a steep peak, which is no news.
    """
    space, front, rng = history.problem.space, history.front, stream(0, "models")
    worked = np.flatnonzero(history.worked)
    sample = active_rows(space, history.x, worked, front, tuning.ACTIVE_ROWS, rng)
    if not len(wild := wild_runs(history, sample, front)):
        return history, []
    values = np.hstack([history.y, history.outputs]) / 2
    usual = values[np.setdiff1d(worked, wild)]
    low, high = usual.min(axis=0), usual.max(axis=0)
    beyond = np.maximum(values[wild] - high, low - values[wild]) / tuning.SURE_GAP > high - low
    ordinary = history[np.setdiff1d(np.arange(len(history)), wild)]
    return ordinary, history.ids[wild[beyond.any(axis=1)]].tolist()


def _blank_formulas(problem: Problem, records: Sequence[Record]) -> list[str]:
    """Name what no run gave, in a formula that is only shown. It may well be misspelt."""
    if not problem.formulas:
        return []
    given = {name for record in records for name in record.outcome.outputs}
    known = [*problem.variables, *problem.formulas, *sorted(given)]
    absent = {
        raw: name
        for name, formula in problem.derived.parsed.items()
        for raw in formula.inputs
        if given and raw in problem.derived.needs[name] and raw not in given
    }
    return [
        f"The formula {name!r} has no value, since no run gave {raw!r}. {near_miss(raw, known)}"
        for raw, name in list(absent.items())[:_MOST_NAMED]
    ]


def _versions(records: Sequence[Record]) -> list[str]:
    counts = Counter(record.version for record in records if record.version is not None)
    if len(counts) < 2:
        return []
    shares = ", ".join(f"{count:,} from version {v}" for v, count in sorted(counts.items()))
    return [f"The results come from {len(counts)} versions of the simulator: {shares}."]
