"""One job for each simulation, on a real Slurm."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.slurm import wait_until

import distopt as do
from distopt.execution.executors.queue import executor, schedulers
from distopt.study.study import Study

MANUAL = Path(__file__).parents[5] / "docs/queues.md"
QUEUE = {"scheduler": "slurm", "poll": 0.2, "file_delay": 0.2}
PROBLEM = do.Problem({"x": do.Real(0, 1)}, {"f": "min"})
# It notes each start in the study's directory, and ends once the file `go` is there.
SOLVER = """#!/bin/sh
trap 'exit 1' TERM
echo "$DISTOPT_TRIAL_ID" >> ../../starts
until [ -e ../../go ]; do sleep 0.1; done
echo "f = $1"
"""
STUDY = """
variables.x = { min = 0, max = 1 }
objectives.f = "min"
run = { budget = 2, workers = 2, method = "sobol", out = "study" }
[simulator]
command = ["./solve", "{{ x }}"]
patterns.f = 'f = (\\S+)'
queue = { scheduler = "slurm", poll = 0.2, file_delay = 0.2 }
"""


@pytest.fixture(autouse=True)
def _project(slurm):
    script("solve", SOLVER)
    Path("study.toml").write_text(STUDY)


def script(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    Path(name).chmod(0o755)


def run(simulator=None, problem=PROBLEM, queue=(), **options):
    simulator = simulator or do.Program(["./solve", "{{ x }}"], patterns={"f": r"f = (\S+)"})
    usual = {"budget": 2, "workers": 2, "method": "sobol", "directory": "study"}
    return do.optimize(problem, simulator, **usual | options, queue=QUEUE | dict(queue))


def starts():
    file = Path("study/starts")
    return sorted(map(int, file.read_text().split())) if file.exists() else []


def go():
    Path("study").mkdir(exist_ok=True)
    Path("study/go").touch()


def leave(slurm, count=2, **options):
    """Run drivers that end at once, until `count` jobs are out."""
    while len(slurm.jobs()) < count:
        run(time_limit=0.7, **{"budget": count, "workers": count} | options)


def verdicts(result):
    return [(attempt.trial_id, attempt.verdict) for attempt in result.ledger.attempts]


def assert_right(result, slurm, factor=1):
    assert [r.outcome.outputs["f"] for r in result.records] == [
        pytest.approx(factor * r.trial.x["x"], rel=1e-5) for r in result.records
    ]
    assert result.standing.state == "finished"
    wait_until(lambda: not slurm.jobs())


@pytest.fixture
def background():
    """Runs a driver in a thread, which is stopped if the test fails."""
    with ThreadPoolExecutor() as pool:
        yield lambda **options: pool.submit(run, **options)
        if Path("study/study.sqlite").exists():
            do.Control("study").stop(now=True)


def shim(monkeypatch, program, text):
    """Put a script before one of Slurm's commands, which it can call as $REAL."""
    script(f"bin/{program}", f"#!/bin/sh\nREAL={shutil.which(program)}\ncd {Path.cwd()}\n{text}\n")
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs MPI")
def test_the_manuals_study_spans_two_nodes(slurm, command, monkeypatch):
    [study] = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    Path(folder := "it's a $(study)").mkdir()
    monkeypatch.chdir(folder)
    Path("study.toml").write_text(study.replace("queue = { ", "queue = { poll = 0.2, "))
    Path("wing.inp").write_text("{{ span }} {{ chord }}\n")
    script("solver", '#!/bin/sh\nread span chord < "$1"\necho "$(hostname) drag $span lift $chord"')
    checked = json.loads(command("check", "study.toml", "--json").stdout)
    assert sorted(re.findall(r"node\d", checked["log"])) == ["node1", "node1", "node2", "node2"]
    assert command("run", "study.toml", "--budget", 1).returncode == 0
    [record] = do.load("study.toml").records
    assert list(record.outcome.outputs.values()) == pytest.approx(list(record.trial.x.values()))


def test_jobs_outlive_ctrl_c_and_are_adopted_when_slurm_has_forgotten_them(
    slurm, command, monkeypatch
):
    words = [sys.executable, "-m", "distopt", "run", "study.toml"]
    driver = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        wait_until(lambda: starts() == [0, 1])
        assert "_raylet" not in Path(f"/proc/{driver.pid}/maps").read_text()
    finally:
        os.killpg(driver.pid, signal.SIGINT)
    assert "Leaving 2 jobs to the scheduler" in driver.communicate()[1]
    assert "2 jobs left to the scheduler" in command("status", "study").stdout
    with pytest.raises(do.InputError, match="2 jobs in the queue of slurm"):
        do.optimize(PROBLEM, lambda x: None, budget=2, workers=0, directory="study")
    go()
    wait_until(lambda: not slurm.jobs())
    with pytest.raises(do.InputError, match="left a result"):
        do.Control("study").cancel(0)
    shim(monkeypatch, "squeue", "true")
    told = []
    result = run(callback=told.append)
    assert_right(result, slurm)
    assert (starts(), verdicts(result), len(told)) == ([0, 1], [(0, "ok"), (1, "ok")], 2)
    assert result.accounting.simulation_seconds == pytest.approx(
        sum(record.seconds for record in result.records)
    )
    assert not Path("study/jobs").exists()


def test_a_kill_just_after_sbatch_makes_neither_twin_nor_orphan(slurm, monkeypatch):
    shim(monkeypatch, "sbatch", '$REAL "$@"; echo >> sent; mkdir once && kill -9 $PPID; true')
    words = [sys.executable, "-m", "distopt", "run", "study.toml"]
    assert subprocess.run(words).returncode == -signal.SIGKILL
    leave(slurm)
    go()
    assert_right(result := run(), slurm)
    assert (starts(), verdicts(result)[0]) == ([0, 1], (0, "ok"))
    assert Path("sent").read_text() == "\n\n"


def test_of_two_jobs_for_one_task_only_one_solves(slurm, monkeypatch, background):
    shim(monkeypatch, "sbatch", '$REAL "$@" >/dev/null; exec $REAL "$@"')
    driver = background(budget=1)
    wait_until(lambda: starts() and len(slurm.jobs()) == 1)
    go()
    assert_right(driver.result(), slurm)
    assert starts() == [0]


def test_time_in_the_queue_is_no_part_of_the_timeout(slurm, command, background):
    go()
    driver = background(budget=1, timeout=2.5, queue={"options": {"hold": True}})
    [job] = wait_until(slurm.jobs)
    time.sleep(3)
    assert "running, with 1 job queued" in command("status", "study").stdout
    assert slurm.run("squeue", "-h", "-o", "%l") == "6:00"
    slurm.run("scontrol", "release", job)
    assert_right(result := driver.result(), slurm)
    assert result.accounting.queued_seconds > 3 > result.accounting.simulation_seconds
    assert ", queued " in command("status", "study").stdout


def test_nothing_that_the_cluster_does_is_a_designs_fault(slurm, monkeypatch, background, capsys):
    for program in ("squeue", "sbatch"):
        silent = '[ -e silent ] && echo >> asked && echo "Unable to contact" >&2 && exit 1'
        shim(monkeypatch, program, f'{silent}\nexec $REAL "$@"')
    driver = background(budget=3, workers=3, queue={"options": {"no-requeue": True}}, cpus=1)
    wait_until(lambda: len(starts()) == 3)
    Path("silent").touch()
    wait_until(lambda: Path("asked").exists() and Path("asked").stat().st_size > 5)
    Path("silent").unlink()
    nodes = dict(line.split() for line in slurm.run("squeue", "-h", "-o", "%i %N").splitlines())
    slurm.run("scancel", next(job for job, node in nodes.items() if node == "node1"))
    slurm.down("node2")
    wait_until(lambda: len(starts()) >= 4)
    go()
    assert_right(result := driver.result(), slurm)
    assert sorted(verdict for _, verdict in verdicts(result)) == ["lost"] * 2 + ["ok"] * 3
    assert capsys.readouterr().err.count("does not answer") == 1


@pytest.mark.parametrize(
    "words, listing, verdict",
    [
        ("diverged", "", "failed"),
        ("srun: Cancelled pending job step with signal 15", "", "lost"),
        ("diverged", "RUNNING 2999-01-01T00:00:01 2999-01-01T00:00:00", "lost"),  # Preempted.
        ("diverged", "RUNNING N/A 2000-01-01T00:00:00", "lost"),  # Its node has started since.
    ],
)
def test_a_failure_counts_only_in_an_undisturbed_job(slurm, monkeypatch, words, listing, verdict):
    if listing:
        shim(monkeypatch, "squeue", f'[ "$4" = -j ] && echo {listing} || exec $REAL "$@"')
    script("solve", f'#!/bin/sh\nmkdir ../../once && echo "{words}" >&2 && exit 1\necho "f = $1"')
    assert verdicts(run(budget=1))[0] == (0, verdict)


@pytest.mark.parametrize("state, verdict", [("TIMEOUT", "failed"), ("OUT_OF_MEMORY", "died")])
def test_a_job_that_outgrows_its_limits_is_its_designs_fault(slurm, monkeypatch, state, verdict):
    """A real time limit takes a minute, so Slurm's word for a cancelled job is changed."""
    leave(slurm, count=1)
    wait_until(starts)
    slurm.run("scancel", *slurm.jobs())
    shim(monkeypatch, "squeue", f'$REAL "$@" | sed s/CANCELLED/{state}/')
    while (first := verdicts(run(budget=1, time_limit=1))[0]) == (0, None):
        pass
    assert first == (0, verdict)


def steps(factor=1):
    script(
        "post", f"#!/bin/sh\necho post >> ../../posts\nawk '{{print \"f =\", $3 * {factor}}}' raw"
    )
    script("first", "#!/bin/sh\n./solve $1 > raw")
    first = do.Step("solve", ["./first", "{{ x }}"], files=["solve"])
    return do.Program(steps=[first, do.Step("post", ["./post"], patterns={"f": r"f = (\S+)"})])


def test_a_requeued_job_keeps_the_steps_that_it_had_finished(slurm, background):
    go()
    program = steps()
    waits = "echo >> ../../waiting; until [ -e ../../more ]; do sleep 0.1; done\necho post"
    script("post", Path("post").read_text().replace("echo post", waits))
    driver = background(simulator=program, budget=1)
    wait_until(Path("study/waiting").exists)
    [job] = slurm.jobs()
    slurm.run("scontrol", "requeue", job)
    wait_until(lambda: slurm.jobs() == {job: "PENDING"} and do.load("study").standing.queued)
    Path("study/more").touch()
    time.sleep(1)  # Slurm takes a launch in the same second for the old one.
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    assert_right(result := driver.result(), slurm)
    assert (starts(), verdicts(result)) == ([0], [(0, "ok")])


def test_a_changed_later_step_does_not_cost_the_jobs_their_first(slurm):
    leave(slurm, simulator=steps())
    wait_until(lambda: starts() == [0, 1])
    run(steps(factor=2), time_limit=0.1)
    go()
    assert_right(run(steps(factor=2)), slurm, factor=2)
    assert starts() == [0, 1]


@pytest.mark.parametrize("flag, factor, solved", [("carry_over", 1, 2), ("supersede", -1, 4)])
def test_a_solver_changed_under_its_jobs_needs_the_users_word(slurm, flag, factor, solved):
    leave(slurm)
    wait_until(lambda: starts() == [0, 1])
    script("solve", SOLVER.replace("f = $1", "f = -$1"))
    with pytest.raises(do.InputError, match="2 jobs in a queue, and has changed"):
        run()
    run(**{flag: True}, time_limit=0.1)
    go()
    assert_right(result := run(), slurm, factor)
    assert len(starts()) == solved
    current = Study.read("study").version
    assert {record.version == current for record in result.records} == {flag == "supersede"}


def test_a_file_that_a_finished_job_read_is_a_dependency(slurm):
    Path("table").write_text("1")
    script("solve", f"{SOLVER}cat {shlex.quote(str(Path('table').absolute()))}\n")
    leave(slurm, count=1)
    go()
    wait_until(lambda: not slurm.jobs())
    Path("table").write_text("22")
    with pytest.raises(do.InputError, match=r"holds 1 results, and has changed since.*table"):
        run(budget=1)
    assert_right(run(budget=1, carry_over=True), slurm)
    assert starts() == [0]


@pytest.mark.parametrize("driving", [True, False])
def test_cancel_and_stop_now_cancel_jobs(slurm, command, background, driving):
    held = {"options": {"hold": True}}
    if driving:
        driver = background(budget=3, workers=3, queue=held)
        wait_until(lambda: len(slurm.jobs()) == 3)
    else:
        leave(slurm, count=3, queue=held)
    shutil.copytree("study", "copy", ignore=shutil.ignore_patterns("*lock*", ".*"))
    command("stop", "copy", "--now")
    assert len(slurm.jobs()) == 3
    assert command("cancel", "study", 1).returncode == 0
    wait_until(lambda: len(slurm.jobs()) == 2)
    assert "-00001-" not in slurm.run("squeue", "-o", "%j")
    assert command("stop", "study", "--now").returncode == 0
    result = driver.result() if driving else do.load("study")
    assert not slurm.jobs() and not Path("study/jobs").exists()
    assert verdicts(result) == [(0, "lost"), (1, "failed"), (2, "lost")]
    assert result.accounting.simulation_seconds == 0


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"queue": {"partition": "absent"}}, "refuses the job.*invalid partition"),
        ({"queue": {"nodes": 3}}, "can never start.*Partition"),
    ],
)
def test_a_job_that_cannot_start_is_reported_and_costs_no_budget(slurm, options, cause):
    with pytest.raises(do.SetupError, match=cause):
        run(**options)
    assert not slurm.jobs() and not do.load("study").records


def test_nodes_without_the_drivers_python_are_reported(slurm, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/absent/python")
    with pytest.raises(do.SetupError, match=r"(?s)nodes must see /absent/python.*No such file"):
        run()


def test_a_sites_limit_on_jobs_is_waited_for(slurm, monkeypatch, capsys):
    full = 'squeue -h | grep -q . && echo "QOSMaxSubmitJobPerUserLimit" >&2 && exit 1'
    shim(monkeypatch, "sbatch", f'{full}\nexec $REAL "$@"')
    go()
    assert_right(result := run(), slurm)
    assert verdicts(result) == [(0, "ok"), (1, "ok")]
    assert "Further jobs wait" in capsys.readouterr().err


def test_a_result_that_shows_late_is_waited_for(slurm, background):
    leave(slurm, count=1)
    go()
    wait_until(lambda: not slurm.jobs())
    [file] = Path("study/jobs").glob("*/result.json")
    file.rename("hidden")
    driver = background(budget=1, queue={"file_delay": 60})
    time.sleep(1.5)
    Path("hidden").rename(file)
    assert verdicts(driver.result()) == [(0, "ok")]


def test_a_python_simulator_may_hang_crash_and_be_retried(slurm):
    def simulate(design):
        first = not (mark := Path(f"{study}/seen{design['x']}")).exists()
        mark.touch()
        if design["x"] == 0.1 and first:
            os.kill(os.getpid(), signal.SIGSEGV)
        if design["x"] == 0.2 and first:
            time.sleep(600)
        return {"f": design["x"]}

    study = Path("study").absolute()
    result = run(simulate, initial=[{"x": 0.1}, {"x": 0.2}], timeout=1.5, retries=1)
    assert_right(result, slurm)
    assert verdicts(result) == [(0, "died"), (0, "ok"), (1, "failed"), (1, "ok")]
    assert result.ledger.attempts[2].reason == "timed out after 1.5 s"


def test_srun_spans_nodes_with_the_commands_that_other_schedulers_get(slurm, monkeypatch):
    """PSI/J's own listing and cancelling, which Slurm otherwise does without."""
    monkeypatch.setattr(executor, "scheduler_named", schedulers.Scheduler)
    script("rank", '#!/bin/sh\necho "$(hostname) f = $1"')
    program = do.Program(["srun", "./rank", "{{ x }}"], patterns={"f": r"f = (\S+)"})
    assert_right(run(program, budget=1, queue={"nodes": 2}), slurm)
    printed = Path("study/simulations/00000/stdout.log").read_text()
    assert sorted(re.findall(r"node\d", printed)) == ["node1", "node2"]
