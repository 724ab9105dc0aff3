import json

import pytest

import distopt as do
from distopt.execution.progress import Progress, Snapshot

QUICK = ("--workers", 0, "--method", "sobol", "--budget", 40)


def test_run_prints_the_front_and_front_prints_it_again(command):
    run = command("run", "srn", *QUICK)
    front = do.load("runs/srn").front
    lines = run.stdout.splitlines()
    assert (run.returncode, lines[0].split()) == (0, ["id", "x1", "x2", "y1", "y2"])
    assert [int(line.split()[0]) for line in lines[1:]] == front["id"].to_pylist() != []
    assert "40/40 done" in run.stderr
    assert "\x1b" not in run.stderr
    assert command("front", "runs/srn").stdout == run.stdout
    assert json.loads(command("front", "runs/srn", "--json").stdout)["front"] == front.to_pylist()
    assert "Nothing ran" in command("run", "srn", *QUICK).stderr


def test_problems_lists_the_built_in_ones(command):
    names = [row["name"] for row in json.loads(command("problems", "--json").stdout)]
    assert names == ["bnh", "srn", "osy", "cex", "fff", "cir", "panel"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "bhn"], "Did you mean 'bnh'"),
        (["run", "missing.toml"], "missing.toml"),
        (["run", "bnh", "--workers", "some"], "`workers` must be a whole number"),
        (["run", "bnh", "--budget", "many"], "--budget"),
        (["front", "nowhere"], "no study in nowhere"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(command, arguments, cause):
    ended = command(*arguments)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert cause in ended.stderr
    assert "Traceback" not in ended.stderr


def test_progress_in_a_log_is_a_few_plain_lines(capsys):
    progress, snapshot = Progress(True), Snapshot(5, 100, 4, 0, 3, 2, 1, 0, 0, 12.5, 7200)
    for _ in range(1000):
        progress.update(lambda: snapshot)
    progress.notify("the solver said \x1b[2J[red]")
    progress.update(lambda: snapshot, last=True)
    notice, line = capsys.readouterr().err.splitlines()
    assert notice == "the solver said \\x1b[2J[red]"
    assert line.endswith(
        "5/100 done, 4 running, 3 violated, 2 infeasible, 1 failed, hypervolume 12.5, 2.0 h left"
    )
