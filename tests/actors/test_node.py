import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.slurm import wait_until

DRIVER = """
import os, subprocess
import distopt as do

def simulate(design):
    subprocess.run(["sh", "-c", "nice > priority; exec sleep 600"], cwd=HERE)

HERE = os.getcwd()
problem = do.Problem({"x": do.Integer(0, 9)}, {"f": "min"})
do.optimize(problem, simulate, budget=9, workers="all", method="sobol")
"""


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has taskset")
def test_the_private_ray_keeps_to_its_cores_and_priority_and_ends_with_a_killed_driver():
    core = str(max(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", core, sys.executable, "-c", DRIVER]) as driver:
        try:
            priority = wait_until(
                lambda: Path("priority").exists() and Path("priority").read_text()
            )
            family = psutil.Process(driver.pid).children(recursive=True)
            [raylet] = [process.cmdline() for process in family if process.name() == "raylet"]
        finally:
            driver.kill()
    assert int(priority) == os.nice(0)
    options = dict(word.split("=", 1) for word in raylet if "=" in word)
    assert ",CPU,1," in f",{options['--static_resource_list']},"
    # Left alone, Ray's agents stay for 40 s or more.
    wait_until(lambda: not any(map(alive, family)), 25)
    wait_until(lambda: not Path(options["--temp_dir"]).parent.exists(), 25)


def test_the_private_ray_keeps_to_a_slurm_jobs_cpus_and_memory(monkeypatch):
    from distopt.actors import node

    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "3072")
    given = {}
    with node.running(given.update):
        assert (given["num_cpus"], given["_memory"]) == (1, 3 * 2**30)
