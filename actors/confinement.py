"""Keeping a worker's solvers to its own node and cores, in a Slurm job of which it has a share."""

import fcntl
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from distopt.actors import slurm
from distopt.simulators.program.command import NO_PINNING, cores

LOCKS = "DISTOPT_CORE_LOCKS"  # Names a file of the node's, with a byte for each set of cores.


def confine(cpus: float) -> None:
    """Make the job look like one of `cpus` tasks on this node, to srun and to any MPI."""
    if LOCKS not in os.environ:
        return
    binding = "none"
    # Where Slurm does not bind jobs, there is no telling which cores are free of other jobs.
    if cpus >= 1 and cpus % 1 == 0 and len(os.sched_getaffinity(0)) == slurm.cpus_here():
        os.sched_setaffinity(0, own := _claim(int(cpus)))
        binding = f"mask_cpu:{sum(1 << core for core in own):#x}"
    node, tasks = os.environ["SLURMD_NODENAME"], str(cores(cpus))
    job = {
        **dict.fromkeys(("NODELIST", "JOB_NODELIST"), node),
        **dict.fromkeys(("NNODES", "JOB_NUM_NODES"), "1"),
        **dict.fromkeys(("NTASKS", "TASKS_PER_NODE", "JOB_CPUS_PER_NODE", "CPUS_ON_NODE"), tasks),
        "CPU_BIND": binding,
    }
    shown = NO_PINNING | slurm.environment() | {f"SLURM_{name}": job[name] for name in job}
    del shown[LOCKS]
    shown["DISTOPT_SRUN"] = shutil.which("srun") or ""
    shown["PATH"] = f"{Path(__file__).with_name('bin')}{os.pathsep}{shown['PATH']}"
    os.environ.clear()
    os.environ.update(shown)


def _claim(count: int) -> list[int]:
    """Cores that are this process's until it ends. All workers of a node ask for as many."""
    available = sorted(os.sched_getaffinity(0))
    locks = os.open(os.environ[LOCKS], os.O_WRONLY | os.O_CREAT, 0o600)
    while True:
        for first in range(0, len(available) - count + 1, count):
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, first)
                return available[first : first + count]
        time.sleep(0.1)  # The worker that this one replaces is still ending.
