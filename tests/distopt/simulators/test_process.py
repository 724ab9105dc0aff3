import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

import distopt as do
from distopt.simulators import process

# Each writes its process id and stays. Besides a plain child, one leaves for a session of its own
# and is orphaned, and one clears its environment.
STUBBORN = """
trap '' TERM
stay='echo $$ >> "$0"; exec sleep 600'
sh -c "$stay" "$1" &
(setsid sh -c "$stay" "$1" &)
env -i /bin/sh -c "$stay" "$1" &
exec sh -c "$stay" "$1"
"""
OWNER = """
import os, subprocess, sys, time
from distopt.simulators import process
process.GRACE = 0.1
command = ["sh", "-c", sys.argv[1], "sh", sys.argv[2]]
if sys.argv[3] == "adopt":
    process.adopt_children()
    subprocess.run(command, start_new_session=True)
else:
    with process.Family() as family:
        family.start(command, os.environ).wait()
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def pids(path):
    return list(map(int, path.read_text().split())) if path.exists() else []


def alive(path):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, pids(path)))


def test_a_timeout_ends_a_solver_that_ignores_sigterm_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "GRACE", 0.2)
    outcome = do.Program(["sh", "-c", STUBBORN, "sh", tmp_path / "pids"], timeout=1)({"x": 1})
    assert outcome.reason == "timed out after 1 s"
    assert len(pids(tmp_path / "pids")) == 4 and not alive(tmp_path / "pids")


def test_a_solver_may_clean_up_after_sigterm(tmp_path):
    script = f"trap 'sleep 0.1; touch {tmp_path}/returned; exit' TERM; sleep 600 & wait"
    do.Program(["sh", "-c", script], timeout=0.5)({"x": 1})
    assert (tmp_path / "returned").exists()


def test_what_a_finished_solver_leaves_running_is_ended(tmp_path):
    outcome = do.Program(["sh", "-c", f"sleep 600 & echo $! > {tmp_path}/pids"])({"x": 1})
    assert "It must wait" in outcome.log
    assert pids(tmp_path / "pids") and not alive(tmp_path / "pids")


def test_nothing_survives_its_owner(tmp_path):
    ends = [("family", signal.SIGKILL), ("family", signal.SIGINT), ("adopt", signal.SIGKILL)]
    with subprocess.Popen(["sleep", "600"]) as bystander:
        lists = [tmp_path / str(i) for i in range(len(ends))]
        owners = [
            subprocess.Popen(
                [sys.executable, "-c", OWNER, STUBBORN, path, way],
                start_new_session=True,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            )
            for path, (way, _) in zip(lists, ends, strict=True)
        ]
        started = eventually(lambda: all(len(alive(path)) == 4 for path in lists))
        for owner, (_, number) in zip(owners, ends, strict=True):
            os.killpg(owner.pid, number)
            owner.wait()
        ended = eventually(lambda: not any(map(alive, lists)))
        spared = bystander.poll() is None
        bystander.kill()
    assert started and ended and spared


def test_mpi_ranks_have_one_thread_and_do_not_survive_a_timeout(tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed (Debian: openmpi-bin)")
    (tmp_path / "rank.sh").write_text(
        f"trap '' TERM; echo $OMP_NUM_THREADS >> {tmp_path}/threads; echo $$ >> {tmp_path}/pids\n"
        "exec sleep 600"
    )
    program = do.Program(
        ["mpirun", "--oversubscribe", "-np", "{{ cpus }}", "sh", "rank.sh"],
        env={"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
        | {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_btl": "self,vader"},
        timeout=5,
        base=tmp_path,
    )
    problem = do.Problem({"x": do.Real(0, 1)}, {"y": "min"})
    result = do.optimize(
        problem, program, budget=1, workers=0, cpus=2, method="sobol", directory=tmp_path / "study"
    )
    assert result.trials["reason"].to_pylist() == ["timed out after 5 s"]
    assert (tmp_path / "threads").read_text().split() == ["1", "1"]
    assert len(pids(tmp_path / "pids")) == 2 and not alive(tmp_path / "pids")
