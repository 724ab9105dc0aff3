"""`Study`: the one owner of a study's state. Every change to it is a method here."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from distopt.core.fidelity import Spending
from distopt.core.ledger import Amendment, Attempt, DriverRun, Ledger
from distopt.core.space import Space
from distopt.core.trials import OWN, SUPERSEDED, Outcome, Record, Trial, Verdict
from distopt.core.variables import Design
from distopt.errors import InputError
from distopt.methods.base import FitJob, State
from distopt.study import inbox, lock, schema, storage
from distopt.study.checkpoint import Checkpoint
from distopt.study.location import locate
from distopt.study.schema import Rows
from distopt.study.versions import BY_HAND, SimulatorVersion


@dataclass(frozen=True)
class Definition:
    """What is optimised and how, as JSON data."""

    problem: dict[str, Any]
    method: str
    options: dict[str, str]
    seed: int
    batch: int | None


class Study:
    """Changes gather in memory, and `commit` stores all or none. Others only read the attributes.

    Made directly, it lives in memory. `read` gives one from disk, and `open` one to change there.
    """

    def __init__(self, directory: Path | None = None, rows: Rows | None = None) -> None:
        tables: Rows = defaultdict(list, rows or {})
        meta = _decoded(tables["meta"])
        self.directory = directory
        self.running = False  # Whether another driver holds it.
        self.definition = Definition(**meta["definition"]) if "definition" in meta else None
        names = [entry.name for entry in fields(Checkpoint)]
        self.checkpoint = Checkpoint(**{name: meta[name] for name in names if name in meta})
        # `waiting` has the earlier result of each pending trial that is to have a step redone.
        self.records, self.pending, self.waiting = schema.trials_of(tables["trials"])
        self._last_id = max((row[0] for row in tables["trials"]), default=-1)  # Even if withdrawn.
        self.attempts: defaultdict[int, dict[int, Attempt]] = defaultdict(dict)  # By trial, number.
        self.jobs: dict[int, Attempt] = {}  # By trial: those under way that outlive a driver.
        for row in tables["attempts"]:
            self._note(schema.attempt_of(row))
        self.versions = [SimulatorVersion(**v) for v in _decoded(tables["versions"]).values()]
        self.amendments = [Amendment(**v) for v in _decoded(tables["amendments"]).values()]
        self.driver_runs = [DriverRun(**v) for v in _decoded(tables["driver_runs"]).values()]
        for driver_run, _, size in sorted(set(tables["rounds"])):
            self.driver_runs[driver_run].rounds.append(size)
        self._changes: Rows = defaultdict(list)
        self._driving = False
        self._writer: storage.Writer | None = None

    @classmethod
    def read(cls, directory: str | PathLike[str]) -> Self:
        """The study as far as it has come. This writes nothing, and never holds a driver up."""
        directory = locate(directory)
        if not (directory / schema.FILE_NAME).is_file():
            cause = (
                f"it has no {schema.FILE_NAME}" if directory.is_dir() else "it is not a directory"
            )
            raise InputError(f"There is no study in {directory}: {cause}.")
        running = lock.is_held(directory)  # First, so that a study that has ended is read whole.
        study = cls(directory, storage.read(directory).rows)
        if study.definition is None:
            raise InputError(f"The study in {directory} has not started yet.")
        study.running = running
        return study

    @classmethod
    @contextmanager
    def open(cls, directory: Path, notify: Callable[[str], None]) -> Iterator[Self]:
        """The study, new or stored, locked against other drivers."""
        with ExitStack() as stack:
            try:
                directory.mkdir(parents=True, exist_ok=True)
                held = stack.enter_context(closing(lock.Lock(directory, notify)))
            except (FileExistsError, NotADirectoryError):
                raise InputError(
                    f"{directory} cannot hold a study: a file is in its way."
                ) from None
            except OSError as error:
                message = f"The study in {directory} cannot be opened: {error}."
                raise storage.StorageError(message) from None
            stored = storage.read(directory)
            study = cls(directory, stored.rows)
            study._writer = storage.Writer(directory, stored, held)
            del stored
            stack.callback(study._writer.catch_up, final=True)
            yield study

    def commit(self) -> None:
        """On `StorageError` the changes are kept, for another try."""
        if self._writer and self._changes:
            if self._driving:
                self._store_driver_run()
            self._writer.commit(self._changes)
        elif self._writer:
            self._writer.catch_up()
        self._changes = defaultdict(list)

    @property
    def ledger(self) -> Ledger:
        assert self.definition is not None
        return Ledger(
            method=self.definition.method,
            seed=self.definition.seed,
            batch=self.definition.batch,
            budget=self.checkpoint.budget,
            attempts=[a for _, some in sorted(self.attempts.items()) for a in some.values()],
            driver_runs=self.driver_runs,
            pending=list(self.pending.values()),
            running=self.running,
            amendments=self.amendments,
            by_hand=self.by_hand,
        )

    @property
    def by_hand(self) -> bool:
        """Whether it has no simulator, so that its results are told."""
        return bool(self.versions) and BY_HAND in self.versions[-1].fingerprint

    @property
    def own_records(self) -> list[Record]:
        """The finished trials that count against the budget."""
        return [record for record in self.records.values() if record.source != "imported"]

    @property
    def handles(self) -> set[str]:
        return {attempt.handle for attempt in self.jobs.values()}

    @property
    def next_id(self) -> int:
        return max([self._last_id, *self.records, *self.pending]) + 1

    @property
    def clock(self) -> float:
        """The study's time in seconds, which stands still between runs of the driver."""
        return self.driver_runs[-1].finished if self.driver_runs else 0.0

    def unfinished(self, space: Space) -> list[Trial]:
        """The pending trials to run: the user's own, those to redo, and as the budget allows."""
        trials = [trial for _, trial in sorted(self.pending.items())]
        requested = [trial for trial in trials if trial.label or trial.id in self.waiting]
        spending = Spending(space, self.records.values(), requested)
        others = [trial for trial in trials if not (trial.label or trial.id in self.waiting)]
        return requested + spending.affordable(others, self.checkpoint.budget)

    # The definition, and the simulator's versions.

    def define(self, definition: Definition) -> None:
        self.definition = definition
        self._changes["meta"].append(("definition", schema.to_json(vars(definition))))
        self._advance(provisional=False)

    def configure(self, given: Mapping[str, Any]) -> None:
        """Take a call's options. What a request has set holds until the call's value changes."""
        last = self.checkpoint
        steered = {n: value for n, value in last.steered.items() if last.given.get(n) == given[n]}
        self._advance(given=dict(given), steered={}, budget=given["budget"])
        self.steer(steered)

    def steer(self, options: Mapping[str, Any]) -> None:
        steered = self.checkpoint.steered | dict(options)
        self._advance(steered=steered, budget=steered.get("budget", self.checkpoint.budget))

    def record_request(self, name: str) -> bool:
        """False if it is known: a driver was killed before it could delete the request."""
        if name in self.checkpoint.requests:
            return False
        undeleted = set(inbox.names(self.directory)) if self.directory else set()
        self._advance(requests=[*(n for n in self.checkpoint.requests if n in undeleted), name])
        return True

    def amend(self, changes: Sequence[str]) -> None:
        """Note changes that the study takes on. One of them may be the repair of its set-up."""
        self._advance(setup_failures=0)
        if own := len(self.own_records):
            self.amendments.append(Amendment(own, list(changes), time.time()))
            row = len(self.amendments) - 1, schema.to_json(asdict(self.amendments[-1]))
            self._changes["amendments"].append(row)

    @property
    def version(self) -> int:
        """The number of the simulator's present version, from 1."""
        return len(self.versions)

    def begin_version(
        self,
        fingerprint: Mapping[str, str],
        used: Mapping[str, str] = {},
        inherited: Mapping[str, str] = {},
    ) -> None:
        """It takes the place of the present version if that has no result and no job."""
        work: list[Record | Attempt] = [*self.records.values(), *self.jobs.values()]
        if self.versions and all(piece.version != self.version for piece in work):
            self.versions.pop()
        self.versions.append(
            SimulatorVersion(dict(fingerprint), used=dict(used), inherited=dict(inherited))
        )
        self._store_version()

    def supersede(self) -> None:
        """Take every result so far off the front for good."""
        self.versions[-1].superseded = True
        self._store_version()
        standing = [record for record in self.records.values() if record.excluded != SUPERSEDED]
        self.finish(replace(record, excluded=SUPERSEDED) for record in standing)
        self.restart_method()

    def carry(self, carried: dict[str, int | None]) -> None:
        if carried != self.checkpoint.carried:
            self._advance(carried=carried)

    def record_use(self, used: Mapping[str, str]) -> list[str]:
        """Note what a run used. If some of that has changed, give the names instead."""
        version = self.versions[-1]
        if used.items() <= version.used.items():
            return []
        if changed := version.changed_inputs(used):
            version.conflicts = sorted({*version.conflicts, *changed})
            self._store_version()
        elif news := {n: d for n, d in used.items() if version.used.get(n) not in (d, OWN)}:
            version.used |= news
            self._store_version()
        return changed

    def record_drift(self, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """Note the parts of the fingerprint that the runs themselves have changed."""
        if drifted := {
            name: part for name, part in after.items() if before.get(name, part) != part
        }:
            self.versions[-1].drifted |= drifted
            self._store_version()

    def clear_conflicts(self) -> None:
        self.versions[-1].conflicts = []
        self._store_version()

    # Trials and attempts.

    def add_pending(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self.records.pop(trial.id, None)
            self.pending[trial.id] = trial
            row = schema.pending_row(trial)
            if earlier := self.waiting.get(trial.id):
                self.waiting[trial.id] = earlier = replace(earlier, trial=trial)
                row = schema.record_row(earlier, waiting=True)
            self._changes["trials"].append(row)

    def record_proposal(self, trials: Sequence[Trial], state: State, stopped: str) -> None:
        self.add_pending(trials)
        if state is not self.checkpoint.state and (state or self.checkpoint.state):
            self._advance(state=state)
        if stopped:
            self._advance(stopped=stopped)

    def record_round(self, trials: Sequence[Trial]) -> None:
        rounds = self.driver_runs[-1].rounds
        self._changes["rounds"].append((len(self.driver_runs) - 1, len(rounds), len(trials)))
        rounds.append(len(trials))
        self._advance(round_start=trials[0].id)

    def record_fit(self, job: FitJob | None) -> None:
        self._advance(fit=job and vars(job))

    def restart_method(self) -> None:
        """Drop what the method has noted, which no longer fits the study. The results stay."""
        self._advance(state={}, fit=None, stopped="")

    def begin_attempt(self, trial: Trial, started: float, handle: str = "") -> Attempt:
        number = max(self.attempts[trial.id], default=-1) + 1
        attempt = Attempt(trial.id, number, started, version=self.version, handle=handle)
        self.record_attempt(attempt)
        return attempt

    def record_attempt(self, attempt: Attempt) -> None:
        self._note(attempt)
        self._changes["attempts"].append(schema.attempt_row(attempt))

    def interrupt_attempts(self) -> None:
        """Close the attempts that have no end, but for the `jobs`."""
        for attempt in [a for some in self.attempts.values() for a in some.values()]:
            if attempt.verdict is None and not attempt.handle:
                self.interrupt(attempt)

    def interrupt(self, attempt: Attempt) -> None:
        self.record_attempt(replace(attempt, verdict=Verdict.LOST, reason="interrupted"))

    def finish(self, records: Iterable[Record]) -> None:
        """Add results, or replace those with the same ids."""
        for record in records:
            self.pending.pop(record.trial.id, None)
            self.waiting.pop(record.trial.id, None)
            self.records[record.trial.id] = record
            self._changes["trials"].append(schema.record_row(record))

    def label(self, trial_id: int, label: str) -> None:
        if record := self.records.get(trial_id):
            self.finish([replace(record, trial=replace(record.trial, label=label))])
        else:
            self.add_pending([replace(self.pending[trial_id], label=label)])

    def reopen(self, trials: Sequence[Trial]) -> None:
        """Make trials pending again, with their retries renewed. Their attempts stay on record."""
        if self.by_hand:  # A told failure is a finding, and no fault of a set-up.
            return
        for record in filter(None, (self.records.get(trial.id) for trial in trials)):
            if self.had_outputs(record.trial.id):
                self.waiting[record.trial.id] = record
        self.add_pending(trials)
        self._void_attempts(trials)

    def set_aside(self, record: Record) -> None:
        """Make a trial pending, to have a step redone. Its result is kept until then."""
        self.keep_outputs(record)
        self.waiting[record.trial.id] = record
        self.reopen([record.trial])

    def had_outputs(self, trial_id: int) -> bool:
        """Whether it has had a result that was then redone or read again."""
        attempts = self.attempts[trial_id].values()
        return any(a.outputs and a.version and a.verdict == Verdict.OK for a in attempts)

    def keep_outputs(self, record: Record) -> None:
        """Leave outputs that are to be replaced with the attempt that gave them."""
        attempts = self.attempts[record.trial.id].values()
        given = [a for a in attempts if a.verdict == record.outcome.verdict and a.version]
        if record.outcome.outputs and given and given[-1].outputs is None:
            self.record_attempt(replace(given[-1], outputs=record.outcome.outputs))

    def withdraw(self, trials: Sequence[Trial]) -> None:
        """Drop pending trials that are not to be run."""
        self._void_attempts(trials)
        for trial in trials:
            del self.pending[trial.id]
            self._last_id = max(self._last_id, trial.id)
            self.waiting.pop(trial.id, None)
            self._changes["trials"].append(schema.record_row(Record(trial, Outcome(Verdict.LOST))))

    def record_setup_failure(self, trials: Sequence[Trial]) -> None:
        """The set-up was stopped as broken, which explains the failure of these trials."""
        self.reopen(trials)
        self._advance(setup_failures=self.checkpoint.setup_failures + 1)

    def record_nothing_worked(self) -> None:
        self._advance(provisional=True)

    def issue(self, trials: Sequence[Trial]) -> None:
        """Note that trials are on a sheet, and so may be under way."""
        issued = max([self.checkpoint.issued, *(trial.id + 1 for trial in trials)])
        self._advance(issued=issued, tag=self.checkpoint.tag or secrets.token_hex(8))

    def record_replaced(self, designs: Sequence[Design]) -> None:
        self._advance(replaced=[*self.checkpoint.replaced, *designs])

    # Runs of the driver.

    def begin_driver_run(self, *, virtual: bool) -> DriverRun:
        """The driver keeps its times in what this gives, which is stored with every commit."""
        self.driver_runs.append(DriverRun(time.time(), self.clock, self.clock, virtual=virtual))
        self._driving = True
        return self.driver_runs[-1]

    def end_driver_run(self, reason: str) -> None:
        self.driver_runs[-1].stopped = reason
        self.interrupt_attempts()
        self._store_driver_run()
        self._driving = False

    def _advance(self, **changes: Any) -> None:
        self._changes["meta"] += [(name, schema.to_json(value)) for name, value in changes.items()]
        self.checkpoint = replace(self.checkpoint, **changes)

    def _note(self, attempt: Attempt) -> None:
        self.attempts[attempt.trial_id][attempt.number] = attempt
        if attempt.handle and attempt.verdict is None:
            self.jobs[attempt.trial_id] = attempt
        elif (job := self.jobs.get(attempt.trial_id)) and job.number == attempt.number:
            del self.jobs[attempt.trial_id]

    def _void_attempts(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            for attempt in list(self.attempts[trial.id].values()):
                self.record_attempt(replace(attempt, void=True))

    def _store_version(self) -> None:
        self._changes["versions"].append((self.version, schema.to_json(vars(self.versions[-1]))))

    def _store_driver_run(self) -> None:
        value = schema.to_json(vars(self.driver_runs[-1]) | {"rounds": []})
        self._changes["driver_runs"] = [(len(self.driver_runs) - 1, value)]


def _decoded(rows: list[schema.Row]) -> dict[Any, Any]:
    """The JSON values of rows of a key and a value, in order of key."""
    latest = {row[0]: row[1] for row in rows}
    return {key: schema.from_json(latest[key]) for key in sorted(latest)}
