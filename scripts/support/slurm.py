"""A real Slurm of two nodes on this machine, for tests and scripts. It needs root.

Slurm's daemons listen on every interface, so they get a network that has only loopback. Each node
has its own host name, address and process table; all share the files. Everything ends with the
process that made the `Slurm`, even if that is killed.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from types import MappingProxyType

import psutil

NODES = {"node1": "127.0.1.1", "node2": "127.0.1.2"}
CLIENTS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
PROGRAMS = (*CLIENTS, "slurmctld", "slurmd", "munged", "ip", "nsenter", "unshare")
SETTINGS = {
    "ClusterName": "test",
    "SlurmUser": "root",
    "MailProg": "/bin/true",
    # These need neither cgroups nor a database.
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/affinity",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
    # Nodes may declare more than this machine has.
    "SlurmdParameters": "config_overrides",
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
    "ReturnToService": 2,
    "KillWait": 5,
}
# Slurm's name lookups fail while 127.0.0.1 is the only address. `cat` lasts as long as its input.
NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo ready && exec cat"
# The shell stays, to reap orphans. Inside, the clients need no wrappers.
BOOT = 'hostname "$0" && mount --bind hosts /etc/hosts && mount -t tmpfs none bin && "$@"; exit'
ISOLATED = ("unshare", "--pid", "--fork", "--kill-child")


def unavailable():
    """Why Slurm cannot be started here, or None."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return f"Slurm needs {', '.join(missing)}"
    probe = [*ISOLATED, "--net", "--uts", "--mount-proc", "true"]
    if subprocess.run(probe, capture_output=True).returncode:
        return "Slurm needs root, with the right to make namespaces"
    return None


def wait_until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {condition}.")
        time.sleep(0.2)
    return value


class Slurm:
    """`settings` go into slurm.conf, such as `MinJobAge=2`, and so do further `lines`.

    The default partition is "main". With `variables` in its environment, any process of this
    machine can call `sbatch` and the other clients. `run` and `start` put a whole command in the
    cluster's network.
    """

    addresses = MappingProxyType({"controller": "127.0.0.1", **NODES})

    def __init__(self, cpus=2, lines=(), **settings):
        self.directory = Path(tempfile.mkdtemp(prefix="slurm", dir="/tmp"))
        self.variables = {
            "SLURM_CONF": str(self.directory / "slurm.conf"),
            "PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}",
            # Open MPI would ignore loopback.
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        self._cpus, self._lines, self._settings = cpus, lines, SETTINGS | settings
        self._hosts = {}
        self._network = subprocess.Popen(
            [*ISOLATED, "--net", "sh", "-c", NETWORK],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._enter = ["nsenter", f"--net=/proc/{self._network.pid}/ns/net"]
        try:
            if not self._network.stdout.readline():
                raise RuntimeError("The private network could not be made.")
            self._write_files()
            here = self.directory
            files = [f"--{kind}-file={here}/munge.{kind}" for kind in ("key", "pid", "seed")]
            self._boot("munge", "munged", "--foreground", f"--socket={here}/munge.socket", *files)
            wait_until((here / "munge.socket").exists)
            self.start_controller()
            self.up(*NODES)
        except BaseException as error:
            for log in self.directory.glob("*.log"):
                error.add_note(f"{log.name}:\n{log.read_text()[-1000:]}")
            self.close()
            raise

    def start(self, *command, env=None, **options):
        """A `Popen` whose pid is the command's own. `env` adds to the environment."""
        environment = os.environ | self.variables | (env or {})
        return subprocess.Popen([*self._enter, *map(str, command)], env=environment, **options)

    def run(self, *command, **options):
        """What the command printed. It must succeed."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.start(*command, **pipes, **options)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{output}{errors}")
        return output.strip()

    def jobs(self):
        """The state of each job that has not ended, by id."""
        lines = self.run("squeue", "--noheader", "--format=%i %T").splitlines()
        return dict(line.split() for line in lines)

    def processes(self, node):
        """What runs on a node besides Slurm. A node numbers its processes in its own way."""
        found = []
        for process in self._init(node).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if not process.name().startswith("slurm") and process.status() != "zombie":
                    found.append(process)
        return found

    def down(self, node, noticed=True):
        """Cut a node's power. Unless `noticed`, the controller finds out after SlurmdTimeout."""
        self._halt(node)
        if noticed:
            self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=power")

    def up(self, *nodes):
        for node in nodes:
            self._boot(node, "slurmd", "-D", "-b", "-N", node)
        listing = ("scontrol", "show", "node", ",".join(nodes))
        wait_until(lambda: not re.search(r"State=\S*(DOWN|UNKNOWN|RESPOND)", self.run(*listing)))

    def stop_controller(self):
        """Stop it in good order, so that it saves its jobs. Clients then retry, and fail."""
        self.run("scontrol", "shutdown", "slurmctld")
        self._hosts.pop("controller").wait()

    def start_controller(self):
        self._boot("controller", "slurmctld", "-D")
        wait_until(lambda: self.start("scontrol", "ping", stdout=subprocess.DEVNULL).wait() == 0)

    def restart_controller(self):
        self.stop_controller()
        self.start_controller()

    def configure(self, **settings):
        """Change settings that Slurm can read again while it runs, such as MinJobAge."""
        self._settings |= settings
        self._write_configuration()
        self.run("scontrol", "reconfigure")

    def reset(self):
        """Bring back whatever is down, and cancel all jobs."""
        if "controller" not in self._hosts:
            self.start_controller()
        for node in NODES.keys() - self._hosts.keys():
            self.up(node)
        self.run("scancel", "--user=root")
        wait_until(lambda: not self.jobs())

    def close(self):
        self._network.communicate()
        for host in self._hosts.values():
            host.wait()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _write_files(self):
        here = self.directory
        here.chmod(0o755)
        (here / "munge.key").touch(0o600)
        (here / "munge.key").write_bytes(os.urandom(128))
        hosts = {"localhost": "127.0.0.1", **self.addresses}
        (here / "hosts").write_text("".join(f"{hosts[name]} {name}\n" for name in hosts))
        (here / "bin").mkdir()
        for client in CLIENTS:
            wrapper = here / "bin" / client
            wrapper.touch(0o755)
            command = " ".join([*self._enter, shutil.which(client)])
            wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self._write_configuration()

    def _write_configuration(self):
        here = self.directory
        settings = self._settings | {
            "SlurmctldHost": f"controller({self.addresses['controller']})",
            # A requeued job waits until its old credential has expired.
            "AuthInfo": f"socket={here}/munge.socket,cred_expire=10",
            "StateSaveLocation": here / "state",
            "SlurmctldPidFile": here / "controller.pid",
            "SlurmdPidFile": here / "%n.pid",
            "SlurmdSpoolDir": here / "%n",
            "TmpFS": here / "%n",  # In /tmp, what a lost node leaves would block a later step.
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        for port, node in enumerate(NODES, 6818):
            size = f"CPUs={self._cpus} RealMemory=8000"
            lines.append(f"NodeName={node} NodeAddr={self.addresses[node]} Port={port} {size}")
        lines.append("PartitionName=main Nodes=ALL Default=YES")
        (here / "next.conf").write_text("\n".join([*lines, *self._lines, ""]))
        (here / "next.conf").replace(here / "slurm.conf")  # A daemon may be reading it.

    def _boot(self, host, *daemon):
        inside = f"--pid=/proc/{self._network.pid}/ns/pid_for_children"
        script = ["sh", "-c", BOOT, host, *daemon]
        with (self.directory / f"{host}.log").open("a") as log:
            self._hosts[host] = subprocess.Popen(
                [*self._network_of(host), inside, *ISOLATED, "--uts", "--mount-proc", *script],
                env=os.environ | self.variables,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _network_of(self, host):
        return self._enter

    def _init(self, host):
        [unshare] = psutil.Process(self._hosts[host].pid).children()
        [init] = unshare.children()
        return init

    def _halt(self, host):
        self._init(host).kill()
        self._hosts.pop(host).wait()


class BridgedSlurm(Slurm):
    """Each node has a network of its own, so that loopback does not join them.

    A bridge does, inside the private network. There is still no way out.
    """

    addresses = MappingProxyType(
        {"controller": "10.0.0.9", "node1": "10.0.0.1", "node2": "10.0.0.2"}
    )

    def __init__(self, **settings):
        self._networks = {}
        super().__init__(**settings)

    def unplug(self, node):
        """What is sent to the node gets no answer, not even a refusal."""
        self.run("ip", "link", "set", node, "down")

    def close(self):
        for network in self._networks.values():
            network.communicate()
        super().close()

    def _write_files(self):
        self.run("ip", "link", "add", "name", "switch", "up", "type", "bridge")
        self.run("ip", "address", "add", f"{self.addresses['controller']}/24", "dev", "switch")
        for node in NODES:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            own = self._networks[node] = self.start(
                "unshare", "--net", "sh", "-c", NETWORK, **pipes
            )
            own.stdout.readline()
            cable = ("type", "veth", "peer", "name", "eth0", "netns", own.pid)
            self.run("ip", "link", "add", "name", node, "up", "master", "switch", *cable)
            setup = f"ip address add {self.addresses[node]}/24 dev eth0 && ip link set eth0 up"
            self.run(*self._network_of(node), "sh", "-c", setup)
        super()._write_files()

    def _network_of(self, host):
        return ["nsenter", f"--net=/proc/{self._networks.get(host, self._network).pid}/ns/net"]
