"""The manual's Slurm scripts, run as jobs on a study of a real MPI solver."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.slurm import NODES, wait_until

import distopt as do

MANUAL = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
SOLVER = Path(__file__).with_name("ranks.c")
STUDY = """
[variables]
x = {{ min = 1, max = 9999, type = "integer" }}

[objectives]
f = "min"

[simulator]
command = {command}
results = "stdout"
cpus = {cpus}

[run]
budget = {budget}
method = "sobol"
out = "study"
"""


class Rank(NamedTuple):
    x: int
    host: str
    size: int
    cores: int  # A bit for each.
    nice: int


def from_manual(words):
    """The one batch script of the manual's that holds these words."""
    blocks = re.findall(r"^```sh\n(#!.*?)^```$", MANUAL, re.MULTILINE | re.DOTALL)
    [script] = [block for block in blocks if words in block]
    return script


def launcher(name):
    """The words that the manual puts before the solver."""
    [words] = re.findall(rf'^command = (\["{name}".*), "solver"\]', MANUAL, re.MULTILINE)
    return json.loads(words + "]")


class Job:
    """A study in `folder`, whose runs wait on each node until `release`."""

    def __init__(self, slurm, folder, launch=(), cpus=1, budget=4):
        self._slurm, self.folder = slurm, folder
        self.variables = {"FOLDER": str(folder), "OMPI_MCA_btl": "self,vader"}
        self.variables["TMPDIR"] = str(slurm.directory)  # A lost node leaves its files.
        subprocess.run(["mpicc", "-o", folder / "ranks.exe", SOLVER], check=True)
        command = json.dumps([*launch, str(folder / "ranks.exe"), "{{ x }}"])
        (folder / "study.toml").write_text(STUDY.format(command=command, cpus=cpus, budget=budget))
        (folder / "ranks").touch()
        self.hold(*NODES)

    def submit(self, script, *options, **variables):
        (self.folder / "job.sh").write_text(script)
        self.id = self._slurm.run(
            *("sbatch", "--parsable", "--nodes=2", "--output=job.log", *options, "job.sh"),
            cwd=self.folder,
            env=self.variables | variables,
        )

    def hold(self, *nodes):
        for node in nodes:
            (self.folder / f"hold-{node}").touch()

    def release(self, *nodes):
        for node in nodes or NODES:
            (self.folder / f"hold-{node}").unlink()

    def ranks(self, at_least=0):
        """Every rank that has started, once there are so many."""
        lines = (self.folder / "ranks").read_text
        wait_until(lambda: lines().count("\n") >= at_least or self.id not in self._slurm.jobs())
        rows = [line.split() for line in lines().splitlines()]
        assert len(rows) >= at_least, self.log
        return [Rank(int(x), host, *map(int, rest)) for x, host, *rest in rows]

    def end(self, seconds=180):
        """Slurm's last word on the job."""
        wait_until(lambda: self.id not in self._slurm.jobs(), seconds)
        return re.search(r"JobState=(\w+)", self._slurm.run("scontrol", "show", "job", self.id))[1]

    @property
    def log(self):
        return (self.folder / "job.log").read_text()

    @property
    def result(self):
        return do.load(self.folder / "study")
