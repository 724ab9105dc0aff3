"""A real `ray start` cluster on loopback, which contacts nothing outside and leaves nothing behind.

Run as a script, this file is `ray` with the patches that make that so.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

# Finds a dead node in a few seconds, where the default takes fifteen.
QUICK_HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 5000,
    "health_check_failure_threshold": 4,
}
START = [
    *(sys.executable, "-P", "-u", __file__, "start", "--block", "--disable-usage-stats"),
    *("--node-ip-address=127.0.0.1", "--object-store-memory=200000000"),
    *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
]


class Cluster:
    """`environment` is what a driver needs in order to join `address`."""

    def __init__(self, cpus=1, head_options=(), **variables):
        # Socket paths are short, and a stale address file must not be found.
        self._scratch = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        self.environment = {
            **{name: text for name, text in os.environ.items() if not name.startswith("RAY_")},
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": str(self._scratch),
            **variables,
        }
        self.nodes = []
        try:
            self._start(
                "head",
                cpus,
                "--head",
                "--port=0",
                "--include-dashboard=false",
                f"--temp-dir={self._scratch}/ray",
                f"--system-config={json.dumps(QUICK_HEALTH_CHECKS)}",
                *head_options,
            )
            self.address = (self._scratch / "ray/ray_current_cluster").read_text().strip()
        except BaseException:
            self.close()
            raise

    def add_node(self, name, cpus=1, wait=True, **resources):
        """Its processes find `name` in the variable NODE_NAME."""
        options = f"--address={self.address}", f"--resources={json.dumps(resources)}"
        return self._start(name, cpus, *options, wait=wait)

    def lose(self, node):
        """As a power cut would, but for programs that are not Ray's: they must clean up."""
        family = psutil.Process(node.pid).children(recursive=True)
        os.killpg(node.pid, signal.SIGKILL)
        for process in family:
            with contextlib.suppress(psutil.Error):
                if "ray" in " ".join(process.cmdline()):
                    process.kill()
        node.wait()
        self.nodes.remove(node)

    def close(self):
        for node in self.nodes[::-1]:
            if node.poll() is None:
                self.lose(node)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _start(self, name, cpus, *options, wait=True):
        log = self._scratch / f"{name}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                [*START, f"--num-cpus={cpus}", *options],
                env={**self.environment, "NODE_NAME": name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                cwd="/",
            )
        self.nodes.append(node)
        deadline = time.monotonic() + 120
        while wait and "--block" not in log.read_text():
            if node.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The node {name} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        return node


def _run_ray():
    from ray._private import node, ray_constants, services

    # A worker node refuses the loopback setting, and the API server calls metadata addresses.
    ray_constants.ENABLE_RAY_CLUSTER = True
    services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
    node.Node.start_api_server = lambda *_, **__: None
    from ray.scripts.scripts import main

    main()


if __name__ == "__main__":
    _run_ray()
