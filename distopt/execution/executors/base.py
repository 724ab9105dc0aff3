"""What the driver's loop sees of its workers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Literal

from distopt.core.trials import Outcome
from distopt.simulators.base import Job


@dataclass(frozen=True, slots=True)
class Finished:
    """An attempt has ended, in whatever way. `seconds` were spent inside the simulator."""

    job: Job
    outcome: Outcome
    started: float
    finished: float
    seconds: float
    worker: int
    queued: float = 0.0  # Seconds in a scheduler's queue before it `started`.


@dataclass(frozen=True, slots=True)
class Moved:
    """A job has started on a `host`, or without one is in a scheduler's queue, perhaps again."""

    job: Job
    started: float
    host: str
    queued: float


@dataclass(frozen=True, slots=True)
class Notice:
    text: str


Event = Finished | Moved | Notice


class Executor(ABC):
    # True if the user's code runs in this process, so that only an exception interrupts it.
    in_process: ClassVar[bool] = True
    durable: ClassVar[bool] = False  # True if its jobs outlive the driver.

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many workers are ready, busy or not."""

    def need(self, trials: int) -> None:
        """No more than this many trials are left to run, so further workers can go."""

    def new_handle(self, trial_id: int) -> str:
        """For a `durable` job. It is stored before the job is submitted."""
        return ""

    def keep(self, handles: Collection[str]) -> None:
        """The study, as committed, waits for these jobs. What is left of any other can go."""

    @abstractmethod
    def submit(self, job: Job) -> None:
        """Start the job, or queue it if every worker is busy. A known handle is attached to."""

    @abstractmethod
    def cancel(self, trial_id: int) -> None:
        """End the trial's job, of which no event follows."""

    def resize(self, workers: int | Literal["all"]) -> bool:
        """Change the number of workers without ending a job. False if that cannot be done."""
        return False

    @abstractmethod
    def wait(self, deadline: float) -> list[Event]:
        """What has happened, once anything has or the clock reaches `deadline`; maybe sooner."""

    def close(self) -> None:
        """Stop whatever still runs, unless it is `durable`."""
