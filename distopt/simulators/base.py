"""What the driver and its workers need of a simulator."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from distopt.core.problem import Problem
from distopt.core.steps import Kept, run_name
from distopt.core.trials import Outcome, Trial, Verdict
from distopt.core.variables import Design
from distopt.simulators.dependencies.observer import Observer


@dataclass(frozen=True, slots=True)
class Job:
    """One attempt at a trial."""

    trial: Trial
    attempt: int = 0
    timeout: float | None = None
    # Simulated seconds: what the attempt takes if it gives outputs, and if it does not.
    cost: tuple[float, float] | None = None
    # If False, it runs even though something that earlier runs used has changed.
    strict: bool = True
    kept: Kept | None = None  # Where an earlier attempt's steps need not be run again.
    handle: str = ""  # If it outlives the driver: that by which the next one finds it.

    @property
    def name(self) -> str:
        """Of the directory for its files."""
        return run_name(self.trial.id, self.attempt)


class Simulator(ABC):
    """Made on the driver, pickled to each worker, started there once, then run job by job."""

    # True if `run` ends by itself soon after `job.timeout`. Otherwise its worker is killed.
    enforces_timeout: ClassVar[bool] = False
    timeout: float | None = None  # The default for studies that set none.
    observer: Observer | None = None  # Finds out what its runs use.

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """A digest of each thing that results depend on, under a name that a user would know."""

    def prepare(self, problem: Problem, directory: Path) -> "Simulator":
        """On the driver, before anything is stored: check the set-up and take any snapshot.

        The fingerprint is that of the simulator returned. `directory` is the study's; it may
        not exist yet, nor be visible from other nodes.
        """
        return self

    def configure(self, cpus: float, gpus: float, version: str | None) -> tuple[float, float]:
        """Take a study's options, and give the CPUs and GPUs that a worker must hold."""
        return cpus, gpus

    def declared(self, fingerprint: dict[str, str], version: str | None) -> dict[str, str]:
        """That part of its fingerprint by which a study with this `version` knows it."""
        return fingerprint if version is None else {"version": version}

    def timeouts(self, default: float | None) -> dict[str, float | None]:
        """Of each step by name, given the study's."""
        return {"": default}

    def inspect(self, names: Iterable[str]) -> dict[str, str]:
        """On the driver: today's digests of things that earlier runs named in `Outcome.used`.

        Those that cannot be judged from this node are left out.
        """
        return self.observer.inspect(names) if self.observer else {}

    def restrict(self, problem: Problem) -> Problem:
        """The problem whose designs this simulator reads exactly, for the method to search."""
        return problem

    def as_read(self, design: Design) -> Design:
        """A design that the user chose, as this simulator would read it."""
        return design

    def start(self, cpus: float) -> None:
        """On each worker, once. An exception means that the set-up is broken."""

    @abstractmethod
    def run(self, job: Job) -> object:
        """A dict of outputs, None or an `Outcome`; or raise `Infeasible`, `SetupError` or else."""

    def collect(self, job: Job, outcome: Outcome) -> None:
        """On the driver, after each attempt that ended on a worker."""


def observed(observer: Observer | None, job: Job, run: Callable[[], Outcome]) -> Outcome:
    """The outcome of `run` with what it used, or a lost one if some of that has changed."""
    if not observer:
        return run()
    record = observer.record
    record.begin()
    if job.strict and record.changed:
        return _overtaken(record.changed, record.used)
    with observer.following(job.name):
        outcome = run()
    record.end()
    if job.strict and record.spoiled:
        return _overtaken(record.spoiled, record.used)
    if observer.shared:
        reason = f"another run wrote {observer.shared[0]} at the same time"
        outcome = Outcome(Verdict.LOST, reason=reason)
    if observer.directory:
        outcome = replace(outcome, directory=observer.directory, host=os.uname().nodename)
    return replace(outcome, used=record.used)


def _overtaken(names: list[str], used: dict[str, str]) -> Outcome:
    return Outcome(Verdict.LOST, reason=f"{', '.join(names[:8])} changed", used=used)
