"""Submitting, listing and cancelling jobs. PSI/J writes the scripts and knows the commands.

The commands are run from here, since PSI/J's own polling fails every job once the scheduler has
been silent three times, and cannot see a job go back into the queue.
"""

import math
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any, cast

from distopt.errors import DistoptError, SetupError
from distopt.execution.executors.needs import Needs
from distopt.execution.executors.queue.settings import Queue
from distopt.simulators.program import command as commands

ENDING = "its job was being ended"
_PATIENCE = 120.0  # Seconds for one command.
_NO_ANSWER = re.compile(r"unable to contact|timed out|temporarily|connect|zero bytes", re.I)
# These describe a job that the driver itself runs in, or would hide jobs from a listing.
_NOT_PASSED_ON = re.compile(r"SLURM_(?!CONF|JWT).*|SQUEUE_.*|SCANCEL_.*|DISTOPT_FAMILY_.*")


class Silent(DistoptError):
    """The scheduler gave no answer. It may have done what was asked all the same."""


class Refused(DistoptError):
    """The scheduler will not take a job."""


class State(Enum):
    WAITING = auto()
    HELD_UP = auto()  # It waits for something other than its turn.
    IMPOSSIBLE = auto()  # It waits for what the cluster does not offer.
    STUCK = auto()  # It waits for an administrator, since a node failed to launch it.
    RUNNING = auto()
    EXITED = auto()
    OUT_OF_TIME = auto()
    OUT_OF_MEMORY = auto()
    KILLED = auto()

    @property
    def waits(self) -> bool:
        return self in (State.WAITING, State.HELD_UP, State.IMPOSSIBLE, State.STUCK)

    @property
    def alive(self) -> bool:
        return self.waits or self == State.RUNNING


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    name: str
    state: State
    words: str  # The scheduler's own, for the state or for why the job waits.


def scheduler_named(name: str) -> "Scheduler":
    return (Slurm if name == "slurm" else Scheduler)(name)


class Scheduler:
    def __init__(self, name: str) -> None:
        try:
            from psij import JobExecutor
        except ImportError:
            raise SetupError("`queue` needs PSI/J: pip install psij-python") from None
        from psij.executors.batch.batch_scheduler_executor import BatchSchedulerExecutorConfig

        self.name = name
        config = BatchSchedulerExecutorConfig()
        self._psij = cast(Any, JobExecutor.get_instance(name, config=config))
        if not shutil.which(program := self._psij.get_cancel_command("")[0]):
            raise SetupError(
                f"The commands of {name}, such as {program}, are not on the PATH of "
                f"{os.uname().nodename}. Run this on a node that can submit jobs."
            )

    def submit(self, name: str, words: list[str], script: Path, queue: Queue, needs: Needs) -> str:
        """Gives the job's id. Its output goes beside the `script`."""
        job = self._job(name, queue, needs)
        context = self._psij._create_script_context(job)
        # PSI/J's templates quote this path wrongly if it needs quoting.
        folder = str(script.parent) if shlex.quote(str(script)) == str(script) else "."
        context["psij"] |= {"script_dir": folder, "launch_command": words}
        with script.open("w", encoding="utf-8") as file:
            self._psij.generate_submit_script(job, context, file)
        program, *rest = self._psij.get_submit_command(job, script)
        arguments = [program, *self._arguments(name, queue, needs), *rest]
        done = _run(arguments, script.parent, commands.environment(needs.cpus, False, {}))
        if done.returncode:
            raise (Silent if _NO_ANSWER.search(done.stderr) else Refused)(_complaint(done))
        return str(self._psij.job_id_from_submit_output(done.stdout))

    def poll(self, names: Mapping[str, str]) -> list[Listed]:
        """With one command: at least those jobs, of the `names` by id, that it still knows."""
        if not names:
            return []
        done = _run(self._psij.get_status_command(names))
        try:
            found = self._psij.parse_status_output(done.returncode, done.stdout)
        except Exception as error:
            raise Silent(_complaint(done) or repr(error)) from None
        states = {"QUEUED": State.WAITING, "ACTIVE": State.RUNNING, "CANCELED": State.KILLED}
        words = {i: str(found[i].state) for i in names.keys() & found.keys()}
        return [Listed(i, names[i], states.get(w, State.EXITED), w) for i, w in words.items()]

    def cancel(self, ids: Sequence[str]) -> None:
        for job_id in ids:
            _answer(self._psij.get_cancel_command(job_id))

    def _arguments(self, name: str, queue: Queue, needs: Needs) -> list[str]:
        return []

    def _job(self, name: str, queue: Queue, needs: Needs) -> Any:
        """A task for each core, so that an MPI launcher finds a slot for each rank."""
        import psij

        tasks = commands.cores(needs.cpus)
        resources = psij.ResourceSpecV1(
            node_count=queue.nodes,
            process_count=tasks,
            gpu_cores_per_process=math.ceil(needs.gpus / tasks) or None,
            memory=int(needs.memory or 0) // queue.nodes or None,
        )
        own = {f"{self.name.partition('_')[0]}.{k}": item for k, item in queue.options.items()}
        attributes: Any = psij.JobAttributes(
            queue_name=queue.partition, account=queue.account, custom_attributes={**own}
        )
        # Without a time, the site's default holds, and not PSI/J's ten minutes.
        attributes.duration = queue.time and timedelta(minutes=math.ceil(queue.time / 60))
        return psij.Job(psij.JobSpec("true", name=name, resources=resources, attributes=attributes))


_SLURM_STATES = {
    **dict.fromkeys(["COMPLETED", "FAILED"], State.EXITED),
    **dict.fromkeys(["CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE"], State.KILLED),
    **dict.fromkeys(["CONFIGURING", "REQUEUED"], State.WAITING),
    **dict.fromkeys(["REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"], State.HELD_UP),
    "TIMEOUT": State.OUT_OF_TIME,
    "OUT_OF_MEMORY": State.OUT_OF_MEMORY,
}
_SLURM_REASONS = {
    State.WAITING: "None|Priority|Resources|BeginTime|Cleaning|Prolog|Licenses",
    State.IMPOSSIBLE: r"Partition(Config|NodeLimit|TimeLimit)|BadConstraints"
    r"|DependencyNeverSatisfied|\w+NotAllowed|\w+Per(Job|Node)(Limit)?|MaxMemPerLimit",
    State.STUCK: "launch failed requeued held",
    State.HELD_UP: ".*",
}
_SRUN_CUT_OFF = re.compile(
    r"srun: error: .*(Unable to contact|Socket timed out|Node failure|connection failure)"
    # After the controller has restarted, srun may wait for ever to begin.
    r"|srun: Cancelled pending job step"
)


class Slurm(Scheduler):
    """It also finds jobs whose ids were never stored, and tells why a job waits or has ended."""

    def poll(self, names: Mapping[str, str]) -> list[Listed]:
        listing = _answer(["squeue", "--me", "--all", "-h", "-t", "all", "-o", "%i|%T|%r|%j"])
        found = []
        for job_id, words, reason, name in re.findall(r"(?m)^(\d+)\|(\w+)\|(.*?)\|(.*)$", listing):
            state = _SLURM_STATES.get(words, State.RUNNING)
            if words == "PENDING":
                state = next(s for s, rule in _SLURM_REASONS.items() if re.fullmatch(rule, reason))
            found.append(Listed(job_id, name, state, reason if words == "PENDING" else words))
        return found

    def cancel(self, ids: Sequence[str]) -> None:
        if ids:
            _answer(["scancel", "--quiet", *ids])

    def _job(self, name: str, queue: Queue, needs: Needs) -> Any:
        job = super()._job(name, queue, needs)
        job.spec.attributes.custom_attributes = job.spec.resources.gpu_cores_per_process = None
        return job

    def _arguments(self, name: str, queue: Queue, needs: Needs) -> list[str]:
        """Here they need no quoting, and come before any SBATCH_ variable."""
        own = {"partition": queue.partition, "account": queue.account, "job-name": name}
        given = {**own, "gpus": math.ceil(needs.gpus) or None, **queue.options}
        return [f"--{k}" if v is True else f"--{k}={v}" for k, v in given.items() if v is not None]


def slurm_trouble(log: str) -> str:
    """In a job whose solver has failed: what the cluster has done to it, if anything."""
    job_id, nodes = os.environ["SLURM_JOB_ID"], os.environ["SLURM_JOB_NUM_NODES"]
    with suppress(Silent, ValueError):
        query = ["squeue", "-h", "-t", "all", "-j", job_id, "-O", "State,PreemptTime,StartTime"]
        state, preempted, began = _answer(query).split()
        if preempted not in ("N/A", "None"):
            return "its job was preempted"
        if state != "RUNNING":
            return ENDING
        # Slurm does not end a job for a node that came back quickly, without its ranks.
        described = _answer(["scontrol", "show", "node", os.environ["SLURM_JOB_NODELIST"]])
        if any(at > began for at in re.findall(r"SlurmdStartTime=(\d\S+)", described)):
            return "a node of its job was restarted"
    if _SRUN_CUT_OFF.search(log):
        return "srun could not reach the cluster"
    if nodes != "1":  # Slurm takes minutes to miss a node.
        every_node = ["srun", "--overlap", f"-N{nodes}", f"-n{nodes}", "true"]
        try:
            subprocess.run(every_node, check=True, timeout=_PATIENCE, stdin=subprocess.DEVNULL)
        except subprocess.SubprocessError:
            return "a node of its job did not answer"
    return ""


def _answer(arguments: list[str]) -> str:
    if (done := _run(arguments)).returncode:
        raise Silent(_complaint(done))
    return done.stdout


def _run(
    arguments: list[str], folder: Path | None = None, variables: Mapping[str, str] = os.environ
) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            arguments,
            cwd=folder,
            env={name: text for name, text in variables.items() if not _NOT_PASSED_ON.match(name)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE,
            start_new_session=True,  # Ctrl-C must not cut a submission short.
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Silent(str(error)) from None


def _complaint(done: "subprocess.CompletedProcess[str]") -> str:
    return " ".join((done.stderr or done.stdout).split())[:1000].rstrip(".")
