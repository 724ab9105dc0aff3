"""Ask and tell: the bookkeeping between a method and whoever runs the simulations."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from distopt import methods
from distopt.core.arrays import Floats
from distopt.core.fidelity import Spending
from distopt.core.history import GrowingHistory, History
from distopt.core.outside import Outside
from distopt.core.partial import told_outcome
from distopt.core.problem import Problem
from distopt.core.sources import TRUTH
from distopt.core.statuses import Judged, Statuses
from distopt.core.threads import one_thread
from distopt.core.trials import Outcome, Record, Trial
from distopt.core.variables import Design
from distopt.errors import DistoptError, InputError, finite_number, whole_number
from distopt.methods.base import Fit, FitJob, Method, Request, State
from distopt.methods.outside import WithOutside
from distopt.result import Result

if TYPE_CHECKING:
    from distopt.models.durations import TimeLimit

Answer = Mapping[str, Any] | BaseException | Outcome | None


class Optimizer:
    """Proposes designs and learns from their results, with no Ray and no disk.

    `initial` is the size of the initial design, or a list of designs to propose first.
    `budget`, the number of trials that you plan to ask for, is a hint and not a limit.
    """

    def __init__(
        self,
        problem: Problem,
        method: str | Method[Any] = "bayes",
        seed: int = 0,
        *,
        initial: int | Sequence[Mapping[str, Any]] | None = None,
        budget: int | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"`problem` must be a distopt.Problem, not {problem!r}.")
        self.problem = problem
        self.method = methods.resolve(method)
        self.method.check(problem)
        # What fits and proposes: the method, made to read every row of `history` if it can.
        wider = self.method.with_sources()
        self.learner = WithOutside(wider) if wider else self.method
        self._history_of = partial(
            History.of,
            problem,
            every_source=wider is not None,
            with_incomplete=self.method.takes_incomplete,
        )
        self._outside = Outside()
        self.seed = whole_number(seed, "`seed`", 0)
        self.budget = None if budget is None else whole_number(budget, "`budget`", 0)
        self.records: list[Record] = []
        self.pending: dict[int, Trial] = {}
        self.state: State = {}
        self.fit: Fit[Any] | None = None
        self.scratch: dict[str, Any] = {}
        self.stopped = ""  # Why the method proposes no more, such as "exhausted".
        self._spending = Spending(problem.space)
        self._initial_size: int | None = None
        self._queued: deque[tuple[Design, bytes, int]] = deque()
        self._tried: Counter[bytes] = Counter()  # How many trials each design has.
        self._taken: Counter[bytes] = Counter()  # The same, less the retracted and contradicted.
        self._pending_x: dict[int, Floats] = {}
        self._history = GrowingHistory(problem)
        self._statuses = Statuses(problem)  # It lags `records`, to take many at once.
        self._rows: dict[int, int] = {}  # Where each trial's id is in `records`.
        self._revision = 0
        self._next_id = 0
        if isinstance(initial, str):
            raise InputError("An Optimizer reads no files: give it earlier results with `add`.")
        if isinstance(initial, Sequence):
            self._queue(initial)
        elif initial is not None:
            self._initial_size = whole_number(initial, "`initial`", 1)

    def ask(self, count: int = 1, *, seconds_left: float | None = None) -> list[Trial]:
        """Up to `count` new trials. None means that the method waits for results, or `stopped`.

        With `seconds_left`, `bayes` minds how long designs take, as learnt from the `seconds` told.
        No trial is then given if even the quickest designs would not end in time.
        """
        count, limit = whole_number(count, "The number of trials to ask for", 0), None
        if seconds_left is not None:
            from distopt.models.durations import Durations, TimeLimit  # SciPy is slow to import.

            seconds_left = finite_number(seconds_left, "`seconds_left`")
            limit = TimeLimit(seconds_left, Durations.fit(self.history))
            if not limit.allows_any:
                return []
        if count > len(self._queued) and (job := self.due_fit()):
            self.fit = job.run(self.learner, self.history, self.seed)
        return self.propose(count, limit)

    def tell(self, trial: Trial | int, outputs: Answer, *, seconds: float | None = None) -> None:
        """Report a trial's outputs: a dict, None if infeasible, or the exception if it failed.

        `seconds` is how long it took, from which the costs of designs and of levels are learnt.
        """
        known = self.pending.get(trial.id if isinstance(trial, Trial) else _as_id(trial))
        if known is None or (isinstance(trial, Trial) and trial.x != known.x):
            raise InputError(
                f"{trial!r} is not waiting for a result: it was told already, changed, or not "
                "asked of this optimizer. Use `add` for a design of your own."
            )
        outcome = told_outcome(outputs, self.problem, self.records, is_earlier=False)
        self.record([Record(known, outcome, seconds=_as_seconds(seconds))])

    def add(self, x: Mapping[str, Any], outputs: Answer, *, seconds: float | None = None) -> None:
        """Learn from an earlier result. One outside the bounds or rules is kept as `excluded`."""
        outcome = told_outcome(outputs, self.problem, self.records, is_earlier=True)
        seconds = _as_seconds(seconds)
        trial = self.pending[self.add_pending(x).id]
        self.record([Record(trial, outcome, "imported", seconds=seconds)])

    def add_pending(self, x: Mapping[str, Any]) -> Trial:
        """Register a design of your own that is being simulated, to `tell` later."""
        return self._open([self.problem.space.canonical(x)])[0]

    def result(self) -> Result:
        return Result(self.problem, self.records, stopped=self.stopped, state=self.state)

    @property
    def history(self) -> History:
        """What the method learns from. For `bayes` that includes runs near the problem."""
        self._catch_up()
        return self._history.current

    # The rest is for callers that fit elsewhere or keep the study on disk, as the driver does.

    @property
    def asked(self) -> int:
        """What counts against a budget: no imported trial, and a cheaper level as its share."""
        return self._spending.runs

    @property
    def shares(self) -> Floats:
        """What a run at each level of the fidelity costs, as `Request.shares`."""
        return self._spending.shares

    @property
    def revision(self) -> int:
        """It rises whenever rows of `history` are rewritten, and not just appended."""
        self._catch_up()
        return self._revision

    def status(self, record: Record) -> Judged:
        """A record's status and reason. One that is not recorded yet is judged as if it were."""
        self._catch_up()
        row = self._rows.get(record.trial.id)
        return self._statuses.preview(record) if row is None else self._statuses.of_rows[row]

    def due_fit(self) -> FitJob | None:
        """The fit that the method wants now, if any. Put its result in `self.fit`."""
        history = self.history
        fitted, warm = (self.fit.size, self.fit.warm) if self.fit else (0, {})
        if len(history) > fitted and self.learner.wants_fit(history, fitted, self.state):
            return FitJob(len(history), warm, self.state)
        return None

    def propose(self, count: int, time_limit: "TimeLimit | None" = None) -> list[Trial]:
        """As `ask`, with the present model."""
        self._catch_up()
        trials: list[Trial] = []
        while self._queued and len(trials) < count:
            design, key, repeat = self._queued.popleft()
            if self._taken[key] <= repeat:
                trials += self._open([design])
        if len(trials) == count:
            return trials
        space = self.problem.space
        pending = np.array(list(self._pending_x.values())).reshape(-1, space.dimension)
        sources = np.array([space.source(trial.x) for trial in self.pending.values()], dtype=int)
        shares = self.shares
        request = Request(
            history=self.history,
            count=count - len(trials),
            first_id=self._next_id,
            pending=pending[sources == TRUTH],
            pending_ids=np.fromiter(self._pending_x, dtype=np.int64)[sources == TRUTH],
            fit=self.fit,
            state=self.state,
            scratch=self.scratch,
            seed=self.seed,
            initial=self._initial_size,
            remaining=max((self.budget or 0) - self.asked, 0) or None,
            taken=self._taken,
            time_limit=time_limit,
            shares=shares,
            pending_cheap={source: pending[sources == source] for source in range(1, len(shares))},
        )
        with one_thread():
            proposal = self.learner.propose(request)
        x = space.snap(proposal.x)
        levels = np.array([*proposal.sources, *[TRUTH] * (len(x) - len(proposal.sources))], int)
        new = request.is_new(x[levels == TRUTH]).all()
        if len(x) > request.count or not (new and space.legal(x).all()):
            raise DistoptError(
                f"The method {self.method.name!r} proposed too many designs, a repeated one or "
                "one that breaks a rule."
            )
        self.state, self.stopped = proposal.state, proposal.stop
        return trials + self._open(
            list(map(space.at_source, space.decode(x), levels)), space.snap(x)
        )

    def record(self, records: Sequence[Record]) -> None:
        """Finish pending trials."""
        self._spending.finish(records)
        for record in records:
            del self.pending[record.trial.id], self._pending_x[record.trial.id]
            self._rows[record.trial.id] = len(self.records)
            self.records.append(record)

    def amend(self, records: Sequence[Record]) -> None:
        """Replace finished records by these, which have the same trials, as to retract them."""
        for record in records:
            self.records[self._rows[record.trial.id]] = record
        self._statuses, self._outside = Statuses(self.problem, self.records), Outside()
        self._find_outside(0)
        self._rewrite()

    def add_all(self, results: Sequence[tuple[Design, Outcome]], origin: str = "") -> list[Record]:
        """As `add`, for many results that are already checked. `origin` names their file."""
        trials = self._open([design for design, _ in results])
        records = [
            Record(trial, outcome, "imported", origin=origin)
            for trial, (_, outcome) in zip(trials, results, strict=True)
        ]
        self.record(records)
        return records

    def restore(
        self, records: Sequence[Record], pending: Sequence[Trial], next_id: int = 0
    ) -> None:
        """Take up the trials of a stored study, which may have withdrawn some below `next_id`."""
        self._next_id = max(self._next_id, next_id)
        self._register([*(record.trial for record in records), *pending])
        self.record(records)
        self._catch_up()

    def _catch_up(self) -> None:
        """Judge the new records, and bring the history up to date."""
        start = len(self._statuses.records)
        if not (new := self.records[start:]):
            return
        revised = self._statuses.extend(new)
        if self._find_outside(start) or revised:
            self._rewrite()
            return
        known = self._statuses.of_rows[start:]
        self._history.extend(self._history_of(new, known))
        for key in self._statuses.withdrawn(start):
            self._taken[key] -= 1
            if self._taken[key] <= 0:
                del self._taken[key]

    def _find_outside(self, start: int) -> bool:
        return self.learner is not self.method and self._outside.extend(self._statuses, start)

    def _rewrite(self) -> None:
        """Build the history anew, and drop what was learnt from the old one."""
        self._history = GrowingHistory(self.problem)
        known, outside = self._statuses.of_rows, self._outside.statuses
        self._history.extend(self._history_of(self.records, known, outside))
        self._taken = self._tried - Counter(self._statuses.withdrawn())
        self._revision += 1
        self.fit = None
        self.scratch.clear()

    def _queue(self, designs: Sequence[Mapping[str, Any]]) -> None:
        space = self.problem.space
        checked = [space.canonical(design) for design in designs]
        repeats: Counter[bytes] = Counter()
        keys = space.keys(space.encode(checked))
        for design, key, objection in zip(checked, keys, space.objections(checked), strict=True):
            if objection:
                raise InputError(f"The initial design {design!r} cannot be run: {objection}.")
            self._queued.append((design, key, repeats[key]))
            repeats[key] += self.problem.noisy

    def _open(self, designs: Sequence[Design], x: Floats | None = None) -> list[Trial]:
        trials = self._register([Trial(self._next_id + i, d) for i, d in enumerate(designs)], x)
        # Copies, so that a simulator that edits its argument cannot change the record.
        return [Trial(trial.id, dict(trial.x), trial.replicate) for trial in trials]

    def _register(self, trials: Sequence[Trial], x: Floats | None = None) -> list[Trial]:
        space = self.problem.space
        if x is None:
            x = np.nan_to_num(space.encode([trial.x for trial in trials]), nan=-1.0).clip(-9, 9)
        keys = space.identities([trial.x for trial in trials], x)
        for trial, row, key in zip(trials, x, keys, strict=True):
            repeats = self._tried[key]
            self.pending[trial.id] = replace(trial, replicate=repeats) if repeats else trial
            self._pending_x[trial.id] = row
            self._tried[key] += 1
            self._taken[key] += 1
            self._next_id = max(self._next_id, trial.id + 1)
        self._spending.begin(trials)
        return [self.pending[trial.id] for trial in trials]


def _as_seconds(seconds: float | None) -> float | None:
    if seconds is not None and (seconds := finite_number(seconds, "`seconds`")) < 0:
        raise InputError(f"`seconds` must be at least 0, not {seconds}.")
    return seconds


def _as_id(trial: object) -> int:
    return whole_number(trial, "A trial that is not the object that `ask` gave", 0)
