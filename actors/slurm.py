"""The Slurm job that this process runs in, and the step that puts Ray on each of its nodes."""

import math
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import ray

from distopt.errors import DistoptError, InputError

ADDRESS = "slurm"

_JOIN_SECONDS = 60.0  # After this the study starts without the nodes that are late.
_LEAVE_SECONDS = 15.0
_MARGIN_SECONDS = 60.0  # Before the job's end, to stop the solvers and write the report.
# The layout of the job's tasks or of a step, which srun and MPI would take for their own.
_LAYOUT = re.compile(
    r"S(LURM|RUN)_(N(TASKS|PROCS|NODES).*|JOB_NUM_NODES|(CPUS|TRES|GPUS)_PER_TASK|CPU_BIND.*|HINT"
    r"|DISTRIBUTION|EXACT|EXCLUSIVE|HOSTFILE|EXPORT_ENV|NO_KILL|STEP.*|PROCID|LOCALID|GTIDS)"
    r"|PMIX?_(?!MCA).*"
)


def environment() -> dict[str, str]:
    """This process's variables, less those that would shape the next step."""
    return {name: text for name, text in os.environ.items() if not _LAYOUT.fullmatch(name)}


def cpus_here() -> int:
    """The job's CPUs on this node, or 0 outside a job."""
    return int(os.environ.get("SLURM_CPUS_ON_NODE", 0))


def memory_here() -> int | None:
    """The job's bytes on this node, if it asked for an amount."""
    per_node, per_cpu = (int(os.environ.get(f"SLURM_MEM_PER_{x}", 0)) for x in ("NODE", "CPU"))
    return (cpus_here() and (per_node or per_cpu * cpus_here()) * 2**20) or None


def seconds_left() -> float:
    """How long a study may still run."""
    if not (end := _about_job("%e")).isdecimal():
        return math.inf
    left = int(end) - time.time()
    return left - min(_MARGIN_SECONDS, left / 4)


def nodes() -> dict[str, str]:
    """The address of each node that the job still has, by name."""
    lines = _ask("sinfo", "--all", "--Node", f"--nodes={_about_job('%N')}", "--format=%N %o")
    return dict(line.split() for line in lines.splitlines())


def address_toward(host: str) -> str:
    """This machine's address on the way to `host`. Its own name often leads only to loopback."""
    # Sorted, so that IPv4 comes first.
    family, kind, _, _, target = min(socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as probe:
        probe.connect(target)  # Looks up the route, and sends nothing.
        return str(probe.getsockname()[0])


def head_address(nodes: dict[str, str]) -> str:
    others = [host for name, host in nodes.items() if name != os.environ.get("SLURMD_NODENAME")]
    return address_toward(others[0]) if others else "127.0.0.1"


@contextmanager
def ray_nodes(names: Collection[str]) -> Iterator[None]:
    """Add the job's nodes to this process's Ray. They leave when it closes their input, or dies."""
    count, script_node = len(names), _about_job("%B")
    step = subprocess.Popen(
        [
            *("srun", "--job-name=distopt", f"--nodes={count}", f"--ntasks={count}"),
            # Each task has all of its node, and still leaves it to the solvers' own steps.
            *("--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none"),
            # A node that fails does not end the others.
            *("--no-kill", "--kill-on-bad-exit=0", "--wait=0"),
            *(sys.executable, "-P", "-m", "distopt.actors.node"),
            ray.get_runtime_context().gcs_address,
            script_node if script_node in names else "",
        ],
        env=environment(),  # With the token.
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the driver.
    )
    try:
        began = time.monotonic()
        while len(ray.nodes()) <= count and time.monotonic() - began < _JOIN_SECONDS:
            if step.poll() is not None:
                raise DistoptError(
                    "Ray could not be started on the job's nodes; srun has said why. Each needs "
                    f"{sys.executable}, with distopt, and must be able to reach this one."
                )
            time.sleep(0.1)
        yield
    finally:
        try:
            step.communicate(timeout=_LEAVE_SECONDS)
        except subprocess.TimeoutExpired:
            step.terminate()  # It waits for a node that is gone.


def cancel_if_lost(script_node: str) -> None:
    """With --no-kill, a job that has lost its script's node would idle until its time is up."""
    with suppress(DistoptError):  # The controller may be cut off too.
        if script_node and script_node not in nodes():
            subprocess.run(["scancel", _about_job("%i")])


def _about_job(field: str) -> str:
    if not (job := os.environ.get("SLURM_JOB_ID")):
        raise InputError(
            f"address={ADDRESS!r} uses the nodes of the job that it runs in, but SLURM_JOB_ID is "
            "not set. Run it with sbatch or under salloc, or leave out `address`."
        )
    # The job's own id would stand for its whole array, if it is the array's last.
    rows = _ask("squeue", "--states=all", f"--jobs={job}", f"--format=%A {field}").splitlines()
    return dict(row.partition(" ")[::2] for row in rows)[job]


def _ask(*command: str) -> str:
    # The user's defaults for these commands could hide the job or its nodes.
    plain = {k: text for k, text in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_"))}
    plain["SLURM_TIME_FORMAT"] = "%s"
    answer = subprocess.run([*command, "--noheader"], env=plain, capture_output=True, text=True)
    if answer.returncode:
        raise DistoptError(f"Slurm cannot describe this job: {answer.stderr.strip()}")
    return answer.stdout
