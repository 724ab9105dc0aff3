"""`Laboratory`: ask and tell with the study on disk, a process for each step if need be."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from distopt.analysis.table import column
from distopt.core.problem import Problem
from distopt.core.text import counted
from distopt.core.trials import Trial
from distopt.errors import DistoptError, InputError, listed, whole_number
from distopt.execution.opening import Opening
from distopt.execution.options import Options, checked
from distopt.execution.progress import Progress
from distopt.laboratory.manual import Manual
from distopt.laboratory.sheets import FilledSheet, blank_rows
from distopt.laboratory.telling import Telling, Told
from distopt.optimizer import Optimizer
from distopt.result import Result, load
from distopt.stopping import reason_to_stop
from distopt.study import inbox, requests
from distopt.study.study import Study
from distopt.tables import write_results

Rows = list[dict[str, Any]]
PathLike = str | os.PathLike[str]


class Laboratory:
    """A study whose runs you do yourself. It is kept in `directory`, and holds no state here.

    The `options` are those of `optimize`. `batch` is the usual number of designs to ask for, and
    `version` stands for the apparatus. Those about workers have no effect.
    """

    def __init__(self, problem: Problem, *, directory: PathLike, **options: Any) -> None:
        self.problem = problem
        self.directory: Path = checked("directory", directory).absolute()
        self._batch = Options(**options).batch
        self._manual = Manual(options.get("version"))
        self._options: dict[str, Any] = options | {
            "directory": self.directory,
            "batch": None,
            "version": None,
        }

    def ask(self, count: int | None = None, out: PathLike | None = None) -> Rows:
        """Up to `count` further designs, as rows with an id, blank outputs and a blank status.

        Designs that still wait for results are taken into account, and are not given again.
        `out` is a new .csv file to write them to.
        """
        count = (self._batch or 1) if count is None else whole_number(count, "`count` (-n)", 1)
        _check_free(out)
        with self._opened() as (study, opening, progress):
            unissued = (
                t
                for t in study.unfinished(opening.optimizer.problem.space)
                if t.id >= study.checkpoint.issued
            )
            trials = sorted(unissued, key=lambda trial: trial.id)[:count]
            proposed, why_no_more = _propose(study, opening, count - len(trials))
            trials += proposed
            study.issue(trials)
            if why_no_more:
                some = f"Only {counted(len(trials), 'design')}" if trials else "No designs"
                progress.notify(f"{some}: {why_no_more}.")
        return self._sheet(trials, study, out)

    def waiting(self, out: PathLike | None = None) -> Rows:
        """The rows that were asked for and have no result yet, as for a sheet that was lost."""
        _check_free(out)
        with self._opened() as (study, _, _):
            trials = [t for i, t in sorted(study.pending.items()) if i < study.checkpoint.issued]
        return self._sheet(trials, study, out)

    def tell(self, sheet: object) -> Told:
        """Store the results in a file, a table, a list of rows or one row.

        Rows match by id, and those without one are runs of your own. A row that the study has
        changes nothing, and one that differs corrects it. After an `InputError` nothing is stored.
        """
        filled = FilledSheet([sheet] if isinstance(sheet, Mapping) else sheet, self.problem)
        origin = ""
        if isinstance(sheet, str | os.PathLike):
            origin = os.path.relpath(Path(sheet).expanduser(), self.directory)
        with self._opened() as (study, _, progress):
            told = Telling(study, self.problem, filled, origin).apply()
        for note in told.notes:
            progress.notify(note)
        return told

    def result(self) -> Result:
        take_requests(self.directory)
        return load(self.directory)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Study, Opening, Progress]]:
        """The study in line with today's problem. It is committed unless the block raises."""
        options = Options(**self._options)
        with closing(Progress(bool(options.progress))) as progress:
            opening = Opening(self.problem, self._manual, options, progress)
            with Study.open(self.directory, progress.notify) as study:
                opening.take_up(study)
                study.issue([])
                yield study, opening, progress
                opening.commit(study)
                self._name_misfits(study, progress)

    def _name_misfits(self, study: Study, progress: Progress) -> None:
        trials = [trial for trial in study.pending.values() if not trial.label]
        objections = self.problem.space.objections([trial.x for trial in trials])
        if misfits := [str(t.id) for t, why in zip(trials, objections, strict=True) if why]:
            progress.notify(
                f"Trial {listed(misfits)} is on a sheet, but outside today's bounds or rules. "
                "Tell its result if it has been run, and otherwise cancel it."
            )

    def _sheet(self, trials: list[Trial], study: Study, out: PathLike | None) -> Rows:
        import pyarrow as pa

        rows = blank_rows(trials, self.problem, study.checkpoint.tag)
        if out is not None and rows:
            table = pa.table({name: column([row[name] for row in rows]) for name in rows[0]})
            try:
                _check_free(out)
                write_results(table, out, self.problem)
            except DistoptError as error:
                raise DistoptError(
                    f"{error} The designs are kept: `distopt ask --again`, or `waiting` in Python, "
                    "writes them."
                ) from None
        return rows


def take_requests(directory: Path) -> None:
    """Do what `Control` has asked for, since no driver will come to take it up."""
    if inbox.waiting(directory):
        requests.apply_without_driver(directory)


def _propose(study: Study, opening: Opening, count: int) -> tuple[list[Trial], str]:
    """New trials, and why they are fewer than `count` if they are."""
    optimizer = opening.optimizer
    trials: list[Trial] = []
    rules = checked("stop", opening.options.stop or ())
    if count and (reason := reason_to_stop(rules, optimizer.history)):
        return [], f"a stopping rule is met ({reason})"
    while len(trials) < count:
        if (room := study.checkpoint.budget - optimizer.asked) <= 0:
            return trials, f"the budget of {study.checkpoint.budget} is used up. Raise it to go on"
        if optimizer.stopped:
            return trials, f"the method has stopped ({optimizer.stopped})"
        new = optimizer.ask(min(room, count - len(trials)))
        study.record_proposal(new, optimizer.state, optimizer.stopped)
        trials += new
        if not (new or optimizer.stopped or optimizer.due_fit()):
            return trials, _waits_for(optimizer)
    return trials, ""


def _waits_for(optimizer: Optimizer) -> str:
    waiting = listed(list(map(str, optimizer.pending)))
    return f"the method {optimizer.method.name!r} first needs results, of trial {waiting}"


def _check_free(out: PathLike | None) -> None:
    if out is None:
        return
    path = Path(out).expanduser()
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and may hold results. Give the sheet another name.")
    if path.suffix.lower() != ".csv" or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a .csv file in a directory that exists.")
