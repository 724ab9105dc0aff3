"""What a study records beside its trials: attempts, runs of the driver, and amendments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from distopt.core.trials import Trial, Verdict


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a trial. Times are on the study's clock. `verdict` is None while it runs."""

    trial_id: int
    number: int
    started: float
    finished: float | None = None
    seconds: float | None = None  # Inside the simulator, without the journey there and back.
    worker: int | None = None
    verdict: Verdict | None = None
    reason: str = ""
    log: str = ""
    void: bool = False  # Its trial was reopened, so it no longer counts against the retries.
    version: int | None = None  # Of the simulator.
    step: str = ""  # Of a simulator that has steps.
    host: str = ""
    directory: str = ""  # Relative to the study's, if it lies there.
    handle: str = ""  # By which another driver can attach to it while it runs.
    queued: float = 0.0  # Seconds spent waiting in a scheduler's queue.
    # What it gave, if that is not its trial's result: it has been redone since, or
    # the simulator changed while it ran, in which case it has no `version`.
    outputs: Mapping[str, Any] | None = None

    @property
    def unstarted(self) -> bool:
        """Whether it is a job in a scheduler's queue that no node has begun."""
        return bool(self.handle) and not self.host


@dataclass
class DriverRun:
    """One run of the driver; a resumed study has several. Times are on the study's clock."""

    began_at: float  # Unix time
    started: float
    finished: float
    workers: int = 0  # The most that were ready at once.
    worker_seconds: float = 0.0  # Ready workers, integrated over time.
    propose_seconds: float = 0.0
    fit_seconds: float = 0.0
    held_seconds: float = 0.0  # The part of those two during which a free worker waited.
    rounds: list[int] = field(default_factory=list)  # Sizes of the synchronous rounds.
    virtual: bool = False  # Whether it ran on the virtual clock.
    stopped: str = ""  # Why it ended; empty while it runs, or if it was killed.


@dataclass(frozen=True, slots=True)
class Amendment:
    """Changes that a study took on when it held `trials` results of its own."""

    trials: int
    changes: list[str]
    time: float | None = None  # Unix time


@dataclass(frozen=True)
class Ledger:
    """How a study was run."""

    method: str
    seed: int
    batch: int | None
    budget: int
    attempts: list[Attempt]
    driver_runs: list[DriverRun]
    pending: list[Trial]
    running: bool = False  # Whether a driver holds the study now.
    amendments: list[Amendment] = field(default_factory=list)
    by_hand: bool = False  # Whether it has no simulator, so that its results are told.
