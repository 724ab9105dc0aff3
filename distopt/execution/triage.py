"""Telling a bad design from a passing fault, an outage and a broken set-up."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from distopt.core.text import without_numbers
from distopt.core.trials import CANCELLED, UNUSABLE, Outcome, Record, Trial, Verdict, worked
from distopt.errors import DistoptError, OutageError, SetupError
from distopt.optimizer import Optimizer
from distopt.study.study import Study

DEATHS = 3
_LOSSES_IN_A_ROW = 20
# Failures that all look alike, with no success yet, after which the set-up is taken to be broken.
_SAME_BUG = 5
_SAME_FAILURE = 64
_IMPROBABLE = 1e-3
_SHORTEST_STREAK = 3
_BUG = re.compile(
    rf"^({UNUSABLE}|.*command not found$|(Name|UnboundLocal|Type|Attribute|Key|Index|"
    r"Import|ModuleNotFound|Syntax|Indentation|FileNotFound|Permission|NotImplemented|Pickling)Error\b).*",
    re.MULTILINE,
)


@dataclass(slots=True)
class _Tally:
    failures: int = 0
    deaths: int = 0
    losses: int = 0


class Triage:
    """Decides what each attempt means for its trial, and what the failures mean for the study.

    Each time that this very set-up was stopped as broken doubles the evidence needed, so that a
    wrong guess cannot block a study for good.
    """

    def __init__(self, study: Study, optimizer: Optimizer, retries: int) -> None:
        self._problem = optimizer.problem
        self._retries = retries
        self._patience = 2 ** min(study.checkpoint.setup_failures, 20)
        self._tallies: defaultdict[int, _Tally] = defaultdict(_Tally)
        for trial_id in study.pending:
            verdicts = [a.verdict for a in study.attempts[trial_id].values() if not a.void]
            failures, deaths = verdicts.count(Verdict.FAILED), verdicts.count(Verdict.DIED)
            self._tallies[trial_id] = _Tally(failures, deaths)
        self.known_good: Record | None = None
        self.streak: list[Record] = []
        self._fault: DistoptError | None = None
        self._verdicts: Counter[Verdict] = Counter()
        self._causes: Counter[tuple[bool, str]] = Counter()
        self._provisional: list[Record] = []
        self._last_good_start = -math.inf
        self._probe: Trial | None = None
        self._successes = 0
        self._truth_worked = False  # A cheaper level's success says little of the true one.
        self._failed_before: set[int] = set()
        self._quickest = math.inf
        # A design that today's problem excludes must not be run again, even as a probe.
        usable = {*optimizer.history.inside.ids.tolist(), *optimizer.pending}
        for trial_id in sorted(usable & study.records.keys()):
            self.finished(study.records[trial_id])
        self.streak.clear()
        # Results that wait for a step show that the set-up has worked, and failures that wait are
        # likely to fail again.
        waiting = study.waiting.items()
        self._failed_before = {i for i, r in waiting if r.outcome.verdict == Verdict.FAILED}
        if len(self._failed_before) < len(waiting):
            self._provisional.clear()
            self._causes.clear()
        # The simulator may have been changed since, so any new success is a better probe.
        self._quickest = math.inf

    def settle(self, trial: Trial, outcome: Outcome) -> Outcome | None:
        """The trial's final outcome, or None if it is to run again."""
        tally = self._tallies[trial.id]
        tally.losses = (tally.losses + 1) * (outcome.verdict == Verdict.LOST)
        match outcome.verdict:
            case Verdict.BROKEN:
                self._fault = SetupError(f"The simulator's set-up is broken. {_account(outcome)}")
                return None
            case Verdict.LOST:
                if tally.losses >= _LOSSES_IN_A_ROW:
                    self._fault = OutageError(f"Runs keep being lost. {_account(outcome)}")
                return None
            case Verdict.DIED:
                tally.deaths += 1
                if tally.deaths < DEATHS:
                    return None
                outcome = Outcome(
                    Verdict.FAILED, {}, f"{outcome.reason}, {DEATHS} times", outcome.log
                )
            case Verdict.FAILED:
                tally.failures += 1
                if tally.failures <= self._retries:
                    return None
        del self._tallies[trial.id]
        return outcome

    def finished(self, record: Record) -> None:
        if record.source != "run" or record.outcome.reason == CANCELLED:
            return
        verdict, started = record.outcome.verdict, record.started or 0.0
        self._verdicts[verdict] += 1
        if verdict == Verdict.FAILED:
            if started >= self._last_good_start and record.trial.id not in self._failed_before:
                self.streak.append(record)
            if self.known_good is None or not (self._truth_worked or self._is_cheap(record)):
                self._provisional.append(record)
                self._causes[_cause(record.outcome)] += 1
            return
        # A rejection may come before the solver is even called.
        if not worked(record.outcome, self._problem):
            return
        self._successes += 1
        # A long run that began before an outage may still end well, and proves nothing.
        self._last_good_start = max(self._last_good_start, started)
        self.streak = [failure for failure in self.streak if (failure.started or 0.0) > started]
        if (record.seconds or 0) < self._quickest:
            self.known_good, self._quickest = record, record.seconds or 0
        self._truth_worked |= not self._is_cheap(record)
        unproven = [] if self._truth_worked else self._provisional
        self._provisional = [failure for failure in unproven if not self._is_cheap(failure)]
        self._causes = Counter(_cause(failure.outcome) for failure in self._provisional)

    def _is_cheap(self, record: Record) -> bool:
        return bool(self._problem.space.source(record.trial.x))

    def begin_probe(self) -> Trial | None:
        """A design that worked, to run again if too many have failed in a row to be chance."""
        if self._probe or self._fault or not self.known_good or len(self.streak) < _SHORTEST_STREAK:
            return None
        earlier = self._verdicts[Verdict.FAILED] - len(self.streak)
        rate = (earlier + 1) / (earlier + self._successes + 2)
        if rate ** len(self.streak) < _IMPROBABLE:
            self._probe = self.known_good.trial
        return self._probe

    def is_probe(self, trial: Trial) -> bool:
        return self._probe is not None and trial.id == self._probe.id

    def end_probe(self, outcome: Outcome, started: float) -> None:
        assert self._probe is not None
        if worked(outcome, self._problem):
            self.streak.clear()
            self._last_good_start = started
        else:
            self._fault = OutageError(
                f"{len(self.streak)} trials failed in a row, and so did trial {self._probe.id}, "
                f"which had worked. Something outside the designs is down. {_account(outcome)}"
            )
        self._probe = None

    @property
    def holding(self) -> bool:
        """Whether new designs must wait until the running ones have settled a doubt."""
        return self._probe is not None or self.fault() is not None

    @property
    def provisional(self) -> bool:
        """Whether there are failures, and nothing has worked."""
        return bool(self._provisional)

    def fault(self, *, at_end: bool = False) -> DistoptError | None:
        """Why the study must stop, on the evidence so far."""
        if self._fault or not self._causes:
            return self._fault
        ((is_bug, _), count), *others = self._causes.most_common(2)
        if is_bug:
            all_failed = self._verdicts[Verdict.FAILED] == self._verdicts.total()
            broken = count >= _SAME_BUG * self._patience or (at_end and all_failed)
        else:
            broken = count >= _SAME_FAILURE * self._patience and not others
        if not broken:
            return None
        cause = self._causes.most_common(1)[0][0]
        example = next(r.outcome for r in self._provisional[::-1] if _cause(r.outcome) == cause)
        where = "at the true level" if self.known_good else "yet"
        return SetupError(
            f"No design has worked {where} and {count} failed alike, so the set-up looks broken. "
            + _account(example)
        )

    def blameless(self) -> list[Trial]:
        """The failed trials that the fault explains."""
        failures = self._provisional + (self.streak if self.known_good else [])
        return list({record.trial.id: record.trial for record in failures}.values())


def _cause(outcome: Outcome) -> tuple[bool, str]:
    """Whether a failure looks like a programming error, and its words without their numbers."""
    bug = _BUG.match(outcome.reason) or _BUG.search("\n".join(outcome.log.splitlines()[-3:]))
    return bool(bug), without_numbers(bug[0] if bug else outcome.reason)


def _account(outcome: Outcome) -> str:
    """The reason, and the end of the log, which shows where."""
    lines = [line for line in outcome.log.splitlines() if line.strip(" ^~")][-6:]
    shown = [f"    {line[:300]}" for line in lines if not line.startswith("Traceback (most")]
    return "\n".join([f"The cause: {outcome.reason.removeprefix('SetupError: ')}", *shown])
