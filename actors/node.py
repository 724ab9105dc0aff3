"""A Ray node that distopt starts: its size, its files and the end of its processes.

Run as a module, it joins the head at HOST:PORT, and stays for as long as its input is open.
"""

import os
import select
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from distopt.actors import confinement, internals, logs, slurm
from distopt.simulators.process import Family, remove_at_exit

_OBJECT_STORE_BYTES = 2**31
# Ray adds to its directory's path, and a socket's path must stay within about 100 bytes.
_LONGEST_TEMP_ROOT = 18
_LOOK_SECONDS = 20.0
_SETTINGS = {
    # Ray would lower the priority of its workers, and so of their solvers.
    "RAY_worker_niceness": "0",
    # In renaming themselves, its agents would overwrite the mark of their family.
    "SPT_NOENV": "1",
}


@contextmanager
def running(start: Callable[..., object], *, confined: bool = False) -> Iterator[None]:
    """`start` takes the keywords of `ray.init`. `confined` workers keep to their share of a job."""
    with ExitStack() as stack:
        root = tempfile.gettempdir()
        scratch = tempfile.mkdtemp(
            prefix="distopt-", dir=root if len(root) <= _LONGEST_TEMP_ROOT else "/tmp"
        )
        remove_at_exit(scratch)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        # Ray opens its directory to every user, so that lies within one which stays private.
        files = Path(scratch, "ray")
        # Some of Ray's processes would outlive a killed owner by a minute.
        family = stack.enter_context(Family())
        inherited = family.environment | logs.ROTATION | _SETTINGS
        if confined:
            inherited[confinement.LOCKS] = f"{scratch}/cores"
        stack.enter_context(internals.loopback_only())
        with internals.without_api_server(), variables(inherited):
            # Looking for a TPU's type is another request to a metadata address.
            start(resources={"TPU": 0}, _temp_dir=str(files), **_size())
        stack.enter_context(logs.emptying_old_logs(files / "session_latest/logs"))
        yield


@contextmanager
def variables(values: dict[str, str]) -> Iterator[None]:
    """Set variables for a while. Unlike `mock.patch.dict`, keep others that are set meanwhile."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def _size() -> dict[str, Any]:
    """What this process may use. Ray knows a container's limits, but not a job's or taskset's."""
    cpus = [internals.cpu_count(), slurm.cpus_here()]
    if sys.platform == "linux":
        cpus.append(len(os.sched_getaffinity(0)))
    granted = slurm.memory_here()
    memory = granted or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "num_cpus": min(filter(None, cpus)),
        "_memory": granted,
        "object_store_memory": min(_OBJECT_STORE_BYTES, max(memory // 10, 2**27)),
    }


def _serve(head: str, script_node: str) -> None:
    host, _, port = head.replace("[", "").replace("]", "").rpartition(":")
    with running(partial(internals.start_node, head, slurm.address_toward(host)), confined=True):
        while not select.select([sys.stdin], [], [], _LOOK_SECONDS)[0]:
            try:
                socket.create_connection((host, int(port)), _LOOK_SECONDS).close()
            except OSError:
                slurm.cancel_if_lost(script_node)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
