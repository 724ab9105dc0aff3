"""The files through which a driver and its jobs talk: a folder for each job, under `jobs/`.

Each file has one writer and appears whole, which is all that a network file system promises.
"""

import json
import os
import re
import secrets
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from distopt.core.atomic import replacing
from distopt.core.digest import digest
from distopt.core.trials import Outcome, Verdict
from distopt.execution.executors.queue.schedulers import Listed, Scheduler, State, scheduler_named
from distopt.execution.executors.queue.settings import SCHEDULERS
from distopt.simulators.program.diagnosis import tail

# By the driver.
TASK = "task.pickle"
SCRIPT = "job.sh"
ID = "id"
# By the job.
CLAIM = "claim"  # A link to the id of the only job that may run the task.
STARTED = "started"  # The node's name.
RESULT = "result.json"

_HANDLE = re.compile(rf"({'|'.join(SCHEDULERS)})-\d+-[0-9a-f]{{8}}")


def write(path: Path, content: bytes) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_result(path: Path, outcome: Outcome, seconds: float) -> None:
    write(path, json.dumps([asdict(outcome), seconds]).encode())


def read_result(path: Path) -> tuple[Outcome, float]:
    outcome, seconds = json.loads(path.read_bytes())
    return Outcome(**outcome | {"verdict": Verdict(outcome["verdict"])}), seconds


@dataclass
class Traces:
    """What a job's folder shows. Times are Unix times, by the file server's clock."""

    id: str = ""
    claimed: bool = False
    submitted: float | None = None
    started: float | None = None
    host: str = ""
    result: tuple[Outcome, float] | None = None

    def queued(self, now: float) -> float:
        return max(0.0, (self.started or now) - (self.submitted or now))


class Spool:
    """A job's handle is the name of its folder, and begins with that of its scheduler."""

    def __init__(self, study: Path) -> None:
        self.root = study / "jobs"
        # A copy of the study has other names, and so leaves the original's jobs alone.
        self.prefix = f"distopt-{digest(os.fsencode(study.resolve()))[:8]}-"

    def handles(self) -> list[str]:
        return [path.name for path in self.root.glob("*") if _HANDLE.fullmatch(path.name)]

    def has_task(self, handle: str) -> bool:
        return (self.root / handle / TASK).exists()

    def traces(self, handle: str) -> Traces:
        folder, found = self.root / handle, Traces()
        with suppress(FileNotFoundError, ValueError):  # A damaged result is none.
            # Unlike asking for a file by name, listing makes NFS look at the server again.
            names = {path.name for path in folder.iterdir()}
            if ID in names:
                found.id = (folder / ID).read_text()
            if SCRIPT in names:
                found.submitted = (folder / SCRIPT).stat().st_mtime
            if CLAIM in names:
                found.id, found.claimed = str((folder / CLAIM).readlink()), True
            if STARTED in names:
                found.host = (folder / STARTED).read_text()
                found.started = (folder / STARTED).stat().st_mtime
            if RESULT in names:
                found.result = read_result(folder / RESULT)
        return found

    def log(self, handle: str) -> str:
        return "\n".join(map(tail, (self.root / handle).glob("*.out")))

    def poll(self, scheduler: Scheduler, ids: Mapping[str, str]) -> dict[str, list[Listed]]:
        """By handle, the study's jobs that the scheduler knows. `ids` has those known here."""
        found: dict[str, list[Listed]] = {}
        for job in scheduler.poll({i: self.prefix + handle for handle, i in ids.items() if i}):
            if job.name.startswith(self.prefix):
                found.setdefault(job.name.removeprefix(self.prefix), []).append(job)
        return found

    def cancel_others(
        self, scheduler: Scheduler, listed: Mapping[str, list[Listed]], kept: Collection[str]
    ) -> None:
        """Cancel the `listed` jobs that are not to be `kept`, and any second job for one task."""
        unwanted = []
        for handle, jobs in listed.items():
            alive = [job for job in jobs if job.state.alive]
            if len(alive) <= (handle in kept):
                continue
            seen = self.traces(handle)
            for job in alive:
                exiting = seen.result and job.state == State.RUNNING
                twin = seen.claimed and job.id != seen.id
                if twin or not (handle in kept or exiting):
                    unwanted.append(job.id)
        scheduler.cancel(unwanted)

    def cancel_all_but(self, kept: Collection[str]) -> None:
        """As `cancel_others`, with a poll of its own if there is any other folder."""
        others = [handle for handle in self.handles() if handle not in kept]
        for name in {scheduler_of(handle) for handle in others}:
            ids = {h: self.traces(h).id for h in others if scheduler_of(h) == name}
            scheduler = scheduler_named(name)
            self.cancel_others(scheduler, self.poll(scheduler, ids), kept)

    def remove_all_but(self, kept: Collection[str]) -> None:
        """A job that starts after all then finds no task, and ends."""
        for handle in self.handles():
            if handle not in kept:
                shutil.rmtree(self.root / handle, ignore_errors=True)

    def clear(self, kept: Collection[str]) -> None:
        """Leave nothing, in the queue or on disk, but the `kept` jobs."""
        self.cancel_all_but(kept)
        self.remove_all_but(kept)
        if not kept:
            with suppress(OSError):
                for simulator in self.root.glob("simulator-*.pickle"):
                    simulator.unlink()
                self.root.rmdir()


def new_handle(scheduler: str, trial_id: int) -> str:
    return f"{scheduler}-{trial_id:05d}-{secrets.token_hex(4)}"


def scheduler_of(handle: str) -> str:
    return handle.partition("-")[0]
