"""From the arguments of a call to a study and an optimizer that are ready for a driver."""

import math
import os
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import UnionType
from typing import Any

from distopt.core.problem import Problem
from distopt.core.steps import Stepwise
from distopt.core.text import counted
from distopt.core.trials import Outcome
from distopt.core.variables import Design
from distopt.costs import costs_of
from distopt.errors import InputError
from distopt.execution import jobs
from distopt.execution.executors.needs import Needs
from distopt.execution.options import Options, checked
from distopt.execution.progress import Progress
from distopt.execution.steering import adopt_settings
from distopt.optimizer import Optimizer
from distopt.result import Result
from distopt.simulators.base import Simulator
from distopt.simulators.python.function import Function
from distopt.stopping import check_rules
from distopt.study import changes, imports, inbox, requests
from distopt.study.differences import Today
from distopt.study.study import Definition, Study

AnySimulator = Callable[..., Any] | Simulator


class Opening:
    """Making one checks all that can be checked without the study, and writes nothing."""

    def __init__(
        self, problem: Problem, simulator: AnySimulator, options: Options, progress: Progress
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"`problem` must be a distopt.Problem, not {problem!r}.")
        if simulator is None:
            raise InputError("There is no simulator. To do the runs yourself, use `Laboratory`.")
        needs = Needs.of(options)
        check_rules(checked("stop", options.stop or ()), problem)
        if _is_table(options.initial) and options.earlier is None:
            options.initial, options.earlier = None, options.initial
        default = f"runs/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self.directory = Path(options.directory or default).absolute()
        self.problem, self.options, self._progress = problem, options, progress
        simulator = simulator if isinstance(simulator, Simulator) else Function(simulator)
        options.timeout = self._timeout = _timeout(simulator, options)
        self.costs = None
        if options.sim_time is not None:
            self.costs = costs_of(options.sim_time, options.seed, problem)
        self.simulator = simulator.prepare(problem, self.directory)
        options.cpus, options.gpus = self.simulator.configure(
            needs.cpus, needs.gpus, options.version
        )
        self.stepwise = self.simulator if isinstance(self.simulator, Stepwise) else None
        self.read_again = 0  # Kept runs that `take_up` has read.
        self._earlier, self._planned = self._read_earlier()
        self.optimizer = self._optimizer()
        self.fingerprint = self.simulator.fingerprint()
        self.requests: list[Path] = []  # Those taken up, to delete once that is committed.
        self._before_lock = inbox.waiting(self.directory)

    def declared(self, fingerprint: dict[str, str]) -> dict[str, str]:
        """That by which the study knows its simulator."""
        return self.simulator.declared(fingerprint, self.options.version)

    def take_up(self, study: Study) -> None:
        """Bring the study into line with the call, and the optimizer to where the study stands.

        Nothing is committed, so a refusal or a dry run leaves the stored study as it was.
        """
        options, notify = self.options, self._progress.notify
        definition = definition_of(self.optimizer, options.batch)
        other_method = changes.method_changes(study.definition or definition, definition)
        declared = self.declared(self.fingerprint)
        today = Today(definition, self.problem, declared, self.simulator.inspect, self.stepwise)
        timeouts = self.simulator.timeouts(self._timeout)
        # These were made for the study as it is stored, and so come before the call's changes.
        self._take_requests(study, inbox.Set | inbox.Cancel | inbox.Exclude | inbox.Stop)
        jobs.take_stock(study, today, options)
        self.read_again = changes.reconcile(
            study, today, notify, carry_over=options.carry_over, supersede=options.supersede
        )
        changes.retry_failed(
            study,
            self.problem,
            lambda record: options.retry_failed or changes.timed_out_before(record, timeouts),
        )
        if self._earlier is not None:
            origin = self._origin()
            if count := imports.import_results(study, self.problem, self._earlier, origin, notify):
                self._progress.inform(f"Imported {counted(count, 'earlier result')}.")
        study.configure({"budget": options.budget, "workers": options.workers})
        self._take_requests(study, inbox.Add)
        for name in adopt_settings(study, options, notify):
            notify(f"`{name}` is {getattr(options, name)}, as it was last set.")
        if replaced := study.checkpoint.replaced:
            self.optimizer = self._optimizer(without=replaced)
        self.optimizer.budget = options.budget
        restore(self.optimizer, study)
        if other_method and study.own_records and self.is_done(study) and not options.carry_over:
            raise changes.nothing_to_compare(study, other_method)

    def _take_requests(self, study: Study, kinds: type | UnionType) -> None:
        """Those older than this call. A `Stop` among them was for another driver, and lapses."""
        for path, request in self._before_lock.items():
            if isinstance(request, kinds) and path.exists():
                self.requests.append(path)
                effect = requests.apply(study, path, request, self.problem, self.simulator.as_read)
                for note in () if isinstance(request, inbox.Set) else effect.notes:
                    self._progress.notify(note)

    def commit(self, study: Study) -> None:
        """Store the study, and only then delete the requests that it has taken up."""
        study.commit()
        for path in self.requests:
            path.unlink(missing_ok=True)

    def is_done(self, study: Study) -> bool:
        exhausted = bool(self.optimizer.stopped) or self.optimizer.asked >= self.options.budget
        return exhausted and not (study.unfinished(self.optimizer.problem.space) or study.jobs)

    def _optimizer(self, without: Sequence[Design] = ()) -> Optimizer:
        """`without` are designs that were run with other values, and are not asked for again."""
        options, initial, space = self.options, self.options.initial, self.problem.space
        is_list = isinstance(initial, list | tuple)
        if is_list or self._planned:
            given = [*(initial if is_list else ()), *self._planned]
            initial = [self.simulator.as_read(space.canonical(x)) for x in given]
            for design in map(space.completed, without):
                if design in initial:
                    initial.remove(design)
        searched = self.simulator.restrict(self.problem)
        return Optimizer(searched, options.method, options.seed, initial=initial)

    def _read_earlier(self) -> tuple[list[tuple[Design, Outcome]] | None, list[Design]]:
        """The table's results, and its designs that are still to be run."""
        if (source := self.options.earlier) is None:
            return None, []
        from distopt.tables import read_results

        table = source.trials if isinstance(source, Result) else source
        imported = read_results(table, self.problem)
        for note in imported.notes:
            self._progress.notify(note)
        return imported.stated, imported.planned

    def _origin(self) -> str:
        """A name for the source of earlier results that stays the same if the project is moved."""
        if not isinstance(source := self.options.earlier, str | os.PathLike):
            return imports.TABLE
        return os.path.relpath(Path(source).expanduser(), self.directory)


def definition_of(optimizer: Optimizer, batch: int | None) -> Definition:
    method = optimizer.method
    problem = optimizer.problem.describe()
    return Definition(problem, method.name, method.options(), optimizer.seed, batch)


def restore(optimizer: Optimizer, study: Study) -> None:
    """The results of an unfinished round stay pending for it, until the round is whole."""
    assert study.definition is not None
    checkpoint = study.checkpoint
    round_start = checkpoint.round_start if study.definition.batch and study.pending else math.inf
    told, pending = [], dict(study.pending)
    for trial_id, record in sorted(study.records.items()):
        if trial_id >= round_start and record.source != "imported":
            pending[trial_id] = record.trial
        else:
            told.append(record)
    optimizer.restore(told, [trial for _, trial in sorted(pending.items())], study.next_id)
    optimizer.state, optimizer.stopped = checkpoint.state, checkpoint.stopped


def _timeout(simulator: Simulator, options: Options) -> float | None:
    given = options.timeout or simulator.timeout
    if given and options.workers == 0 and not simulator.enforces_timeout:
        raise InputError(
            "With workers=0 a Python simulator runs in this process, where `timeout` cannot kill "
            "it. Use workers=1, or no timeout."
        )
    return float(checked("timeout", given)) if given else None


def _is_table(initial: object) -> bool:
    return isinstance(initial, str | os.PathLike | Result) or hasattr(initial, "__arrow_c_stream__")
