"""The manual's batch scripts on two real Slurm nodes."""

import contextlib
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import psutil
import pytest
from support.allocation import Job, from_manual, launcher
from support.slurm import NODES, wait_until

import distopt as do

pytestmark = pytest.mark.skipif(not shutil.which("mpicc"), reason="Open MPI is not installed")

SEARCH = """
import subprocess, time, psutil
import distopt as do
from distopt.studyfile import load_study

bystander = subprocess.Popen(["sleep", "600"])
study = load_study("study.toml")
do.optimize(study.problem, study.simulator, **study.options, address="slurm", workers="all")
print(time.time(), file=open("returned", "w"))
print("bystander:", bystander.poll())
bystander.kill()
print("left:", [p.name() for p in psutil.process_iter() if p.name().startswith(("ray", "gcs"))])
"""
# The job's last seconds begin when distopt asks for its end, however long Ray took to start.
SHORTENING = """#!/bin/sh
case "$*" in *%e*)
    scontrol update JobId=$SLURM_JOB_ID EndTime=now+36
    echo $(($(date +%s) + 36)) > limit
esac
PATH=${PATH#*:} exec squeue "$@"
"""


def lines_of(processes):
    lines = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            lines.append(" ".join(process.cmdline()))
    return lines


def everything(slurm):
    return [process for node in NODES for process in slurm.processes(node)]


def test_mpirun_stays_on_its_workers_node_and_a_lost_node_costs_only_its_run(slurm, tmp_path):
    job = Job(slurm, tmp_path, launcher("mpirun"), cpus=2, budget=4)
    job.submit(from_manual("distopt run"))
    first = job.ranks(4)
    assert sorted(Counter(rank[1:] for rank in first).items()) == [
        ((node, 2, 0b11, 0), 2) for node in NODES
    ]
    assert len({(rank.x, rank.host) for rank in first}) == 2

    slurm.down("node2")
    job.release()
    assert job.end() == "COMPLETED", job.log
    rows = job.result.trials.to_pylist()
    assert [row["f"] for row in rows] == [2 * row["x"] for row in rows]
    [lost] = {rank.x for rank in first if rank.host == "node2"}
    assert Counter(rank.x for rank in job.ranks()) == {
        row["x"]: 4 if row["x"] == lost else 2 for row in rows
    }
    assert len(rows) == 4


def test_srun_stays_on_its_workers_core_and_a_script_ends_before_the_time_limit(slurm, tmp_path):
    job = Job(slurm, tmp_path, launcher("srun"), budget=9999)
    (tmp_path / "search.py").write_text(SEARCH)
    (tmp_path / "squeue").write_text(SHORTENING)
    (tmp_path / "squeue").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    job.submit(from_manual("python search.py"), "--ntasks-per-node=2", PATH=path)
    assert {rank[1:] for rank in job.ranks(4)} == {
        (node, 1, core, 0) for node in NODES for core in (0b01, 0b10)
    }
    # Some runs end, and some are under way at the limit.
    job.release("node1")
    job.ranks(5)
    job.hold("node1")

    assert job.end() == "COMPLETED", job.log
    assert float(Path("returned").read_text()) < int(Path("limit").read_text())
    assert "time limit" in job.log
    assert "bystander: None\nleft: []" in job.log
    assert {row["status"] for row in job.result.trials.to_pylist()} == {"feasible"}


def test_the_token_is_private_and_nothing_outlives_a_killed_driver(slurm, tmp_path):
    job = Job(slurm, tmp_path)
    # The job goes on, since at its end Slurm itself would kill what is left.
    script = from_manual("distopt run").replace("exec ", "") + "exec sleep 600\n"
    job.submit(script, RAY_AUTH_TOKEN="old")
    assert Counter(rank.host for rank in job.ranks(4)) == dict.fromkeys(NODES, 2)

    raylets = [process for process in everything(slurm) if process.name() == "raylet"]
    [token] = {process.environ()["RAY_AUTH_TOKEN"] for process in raylets}
    assert (len(raylets), len(token)) == (3, 64)
    assert {process.environ()["RAY_AUTH_MODE"] for process in raylets} == {"token"}
    lines = "\n".join(lines_of(everything(slurm)))
    assert token not in lines + job.log
    assert "dashboard.py" not in lines  # It would call metadata addresses.
    folders = set(map(Path, re.findall(r"(/[^\s=]+/distopt-\w+)/ray/session", lines)))
    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o700] * 3

    [driver] = [process for process in slurm.processes("node1") if process.name() == "distopt"]
    driver.kill()
    with contextlib.suppress(TimeoutError):  # Left alone, Ray's agents stay for 40 s or more.
        wait_until(lambda: len(everything(slurm)) == 1, 35)
    assert lines_of(everything(slurm)) == ["sleep 600"]
    assert not any(map(Path.exists, folders))


def test_outside_a_job_the_address_is_refused(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    bnh = do.problems.get("bnh")
    with pytest.raises(do.InputError, match="Run it with sbatch"):
        do.optimize(bnh.problem, bnh.simulate, budget=1, address="slurm")


def test_options_that_srun_refuses_are_no_fault_of_a_design(slurm):
    problem = do.Problem({"x": do.Integer(0, 9)}, {"f": "min"})
    program = do.Program(["srun", "--overlap", "--exclusive", "true"], results="stdout")
    with pytest.raises(do.SetupError, match="mutually exclusive"):
        do.optimize(problem, program, budget=1, workers=0)
