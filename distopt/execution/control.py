"""Steering a study from another process, or from another node that sees its directory."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from distopt.core.problem import Problem
from distopt.core.trials import SUPERSEDED
from distopt.errors import InputError, near_miss, whole_number
from distopt.execution import jobs
from distopt.execution.options import checked
from distopt.study import exclusion, inbox, lock, requests
from distopt.study.study import Study

MAX_DESIGNS = 100_000
MAX_LABEL = 200

Trials = int | Iterable[int]
Source = str | os.PathLike[str]


class Control:
    """Requests to the study in `directory`. If it is not running, `set` and `add` wait for a run.

    Each method checks its request, leaves it in the study's inbox, and waits up to `patience`
    seconds for a running driver. It gives True if the request has taken effect.
    """

    def __init__(self, directory: str | os.PathLike[str], patience: float = 10.0) -> None:
        self._patience = patience
        study = Study.read(directory)
        assert study.directory is not None
        self.directory: Path = study.directory

    @property
    def problem(self) -> Problem:
        """That of the study's latest run."""
        definition = Study.read(self.directory).definition
        assert definition is not None
        return Problem.rebuild(definition.problem)

    @property
    def running(self) -> bool:
        return lock.is_held(self.directory)

    def set(
        self, *, budget: int | None = None, workers: int | Literal["all"] | None = None
    ) -> bool:
        """They hold until a run is given other values than the last one was."""
        given = {"budget": budget, "workers": workers}
        options = {name: checked(name, value) for name, value in given.items() if value is not None}
        if not options:
            raise InputError("Give a `budget` (--budget), or `workers` (--workers), to set.")
        if workers == 0:
            raise InputError("`workers` can be set to 1 or more. To pause the study, stop it.")
        return self._send(inbox.Set(options))

    def add(
        self,
        designs: Mapping[str, Any] | Iterable[Mapping[str, Any]],
        label: str | Sequence[str | None] | None = None,
    ) -> bool:
        """Run these designs next. With a `label`, they may lie outside the bounds and rules."""
        space = self.problem.space
        given = [designs] if isinstance(designs, Mapping | str) else list(designs)
        labels = [label] * len(given) if isinstance(label, str | None) else list(label)
        if not 1 <= len(given) == len(labels) <= MAX_DESIGNS:
            raise InputError(
                f"Give 1 to {MAX_DESIGNS:,} designs, and one label for all or for each, not "
                f"{len(given):,} designs and {len(labels):,} labels."
            )
        canonical = [space.canonical(design) for design in given]
        for design, name, why in zip(canonical, labels, space.objections(canonical), strict=True):
            if not isinstance(name, str | None) or len(name or "") > MAX_LABEL:
                raise InputError(f"A label is text of up to {MAX_LABEL} characters, not {name!r}.")
            if why and not name:
                raise InputError(
                    f"The design {design!r} cannot be on the front: {why}. To run it for "
                    "comparison, give it a label such as 'baseline' (--label)."
                )
        return self._send(inbox.Add(canonical, [name or requests.ADDED for name in labels]))

    def cancel(self, trials: Trials) -> bool:
        """End these runs for good. They count as failed, and are never retried."""
        study, ids = Study.read(self.directory), _ids(trials)
        for i in (i for i in ids if i not in study.pending):
            state = (
                "has finished; `exclude` retracts it" if i in study.records else "does not exist"
            )
            raise InputError(f"Trial {i} cannot be cancelled: it {state}.")
        for i in (i for i in ids if jobs.has_finished(study, i)):
            raise InputError(f"Trial {i} cannot be cancelled: its job has left a result to take.")
        done = self._send_or_apply(inbox.Cancel(ids))
        if done and study.jobs and not self.running:
            with Study.open(self.directory, lambda message: None) as study:
                jobs.clear(study)
        return done

    def stop(self, *, now: bool = False) -> bool:
        """Start nothing more and let the running simulations finish, or else end them `now`.

        Jobs in a queue are cancelled `now` even if no driver is running.
        """
        done = not self.running or self._send(inbox.Stop(now)) or not self.running
        if now and not self.running and jobs.any_left(self.directory):
            with Study.open(self.directory, lambda message: None) as study:
                jobs.cancel_all(study)
        return done

    def exclude(self, trials: int | Source | Iterable[int | Source], *, undo: bool = False) -> bool:
        """Retract trials, or all that were imported from a file. `undo` restores them."""
        study = Study.read(self.directory)
        one = isinstance(trials, str) or not isinstance(trials, Iterable)
        ids: list[int] = []
        for given in [trials] if one else trials:  # type: ignore[union-attr]
            if isinstance(given, str | os.PathLike):
                ids += _imported(study, given)
            else:
                ids.append(_finished(study, given, undo=undo))
        return self._send_or_apply(inbox.Exclude(_ids(ids), undo))

    def _send_or_apply(self, request: inbox.Cancel | inbox.Exclude) -> bool:
        """These need no simulator, so they need no driver either."""
        if self._send(request):
            return True
        if not self.running:
            requests.apply_without_driver(self.directory, inbox.Cancel | inbox.Exclude)
        return request not in inbox.waiting(self.directory).values()

    def _send(self, request: inbox.Request) -> bool:
        try:
            path = inbox.post(self.directory, request)
        except OSError as error:
            raise InputError(f"The request cannot be left in {self.directory}: {error}.") from None
        deadline = time.monotonic() + self._patience
        while path.exists() and self.running and time.monotonic() < deadline:
            time.sleep(0.05)
        return not path.exists()


def _ids(trials: Trials) -> list[int]:
    given = trials if isinstance(trials, Iterable) else [trials]
    if not (ids := [whole_number(i, "A trial's id", 0) for i in given]):
        raise InputError("Give the id of at least one trial.")
    return ids


def _finished(study: Study, given: object, *, undo: bool) -> int:
    trial_id = whole_number(given, "A trial's id", 0)
    if not (record := study.records.get(trial_id)):
        pending = trial_id in study.pending
        state = "has not finished; `cancel` ends it" if pending else "does not exist"
        raise InputError(f"Trial {trial_id} {state}.")
    if undo and record.excluded and not exclusion.by_user(record):
        raise InputError(f"Trial {trial_id} cannot be restored: {record.excluded}.")
    return trial_id


def _imported(study: Study, source: Source) -> list[int]:
    """The trials that came from a file, by its path or else its name."""
    assert study.directory is not None
    records = [r for r in study.records.values() if r.excluded != SUPERSEDED]
    origins = {record.origin for record in records} - {""}
    exact = origins & {os.path.relpath(Path(source).expanduser(), study.directory)}
    found = exact or {origin for origin in origins if Path(origin).name == str(source)}
    if len(found) != 1:
        hint = near_miss(source, origins) or "It has imported nothing."
        raise InputError(
            f"{str(source)!r} is no trial's id, and no one import of the study. {hint}"
        )
    return [record.trial.id for record in records if record.origin in found]
