"""Drivers are processes of their own, since one process can be connected to only one Ray."""

import json
import platform
import signal
import socket
import subprocess
import sys
import textwrap
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

import distopt as do

# Ray puts the script and its directory on the nodes' path, but not what the script adds to its own.
PRELUDE = """
import os, sys
sys.path.insert(0, os.path.abspath("private"))
import distopt as do
from wing import model
problem = do.Problem({"x": do.Integer(0, 999)}, {"f": "min"})
usual = dict(method="sobol", address=sys.argv[1], directory="study")
"""
MODEL = """
import os, pathlib, subprocess, time
from . import constants
HERE = pathlib.Path.cwd()

def simulate(design):
    from wing.late import double
    node = os.environ["NODE_NAME"]
    with open(HERE / "ledger", "a") as ledger:
        print(design["x"], node, file=ledger)
    if (HERE / f"hold-{node}").exists():
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        (HERE / f"held-{node}").write_text(str(child.pid))
        child.wait()
    while (HERE / "pause").exists():
        time.sleep(0.05)
    return {"f": double(design["x"]) + constants.OFFSET, "node": node}
"""


@pytest.fixture
def start(cluster):
    package = Path("private/wing")
    package.mkdir(parents=True)
    (package / "model.py").write_text(MODEL)
    (package / "constants.py").write_text("OFFSET = 1")
    (package / "late.py").write_text("def double(x): return 2 * x")
    drivers = []

    def start(code, **environment):
        script = Path(f"driver{len(drivers)}.py")
        script.write_text(PRELUDE + textwrap.dedent(code))
        arguments = [sys.executable, script, cluster.address]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = cluster.environment | {"DISTOPT_CACHE_DIR": "caches"} | environment
        environment = {name: text for name, text in environment.items() if text is not None}
        drivers.append(subprocess.Popen(arguments, env=environment, **options))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()
        driver.wait()


def finish(driver):
    out, err = driver.communicate(timeout=180)
    assert driver.returncode == 0, err
    return out


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def held(node):
    path = Path(f"held-{node}")
    until(lambda: path.exists() and path.read_text())
    return psutil.Process(int(path.read_text()))


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def ledger():
    return [line.split() for line in Path("ledger").read_text().splitlines()]


def test_a_study_survives_nodes_that_come_and_go_and_a_killed_driver(start, cluster):
    code = "do.optimize(problem, model.simulate, budget=12, workers='all', **usual)"
    for name in ("hold-head", "hold-far", "hold-late"):
        Path(name).touch()
    driver = start(code)
    solvers = [held("head"), held("far")]
    late = cluster.add_node("late")
    solvers.append(held("late"))
    cluster.lose(late)
    until(lambda: any(a.verdict for a in do.load("study").ledger.attempts))
    driver.send_signal(signal.SIGKILL)
    until(lambda: all(map(ended, solvers)))

    for name in ("hold-head", "hold-far"):
        Path(name).unlink()
    finish(start(code))
    result = do.load("study")
    assert result.trials["f"].to_pylist() == [2 * x + 1 for x in result.trials["x"].to_pylist()]
    assert Counter((a.verdict, a.reason) for a in result.ledger.attempts) == {
        ("ok", ""): 12,
        ("lost", "the worker's node was lost"): 1,
        ("lost", "interrupted"): 2,
    }
    assert len(ledger()) == 15


def test_seats_place_the_runs_and_two_drivers_share_a_cache_with_no_common_disk(start):
    first = start(
        """
        import ray
        ray.init(address=usual.pop("address"))
        usual |= dict(cache="wing", resources={"seat": 1}, workers=2)
        do.optimize(problem, model.simulate, budget=5, **usual)
        assert ray.is_initialized()
        try:
            do.optimize(problem, model.simulate, budget=6, gpus=1, wait_for_nodes=0, **usual)
        except do.InputError as error:
            print(error)
        """
    )
    assert "No node can run a simulation that needs 1 CPU, 1 GPU, 1 seat" in finish(first)
    assert {node for _, node in ledger()} == {"far"}
    code = 'do.optimize(problem, model.simulate, budget=7, cache="wing", **usual)'
    Path("study").rename("first")
    finish(start(code, DISTOPT_CACHE_DIR="another disk"))
    assert do.load("study").trials["trial_source"].to_pylist() == ["cache"] * 5 + ["run"] * 2
    assert len(ledger()) == 7


def test_a_wrong_token_or_address_is_a_clear_error(start):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = [end.getsockname()[1] for end in (silent, closed)]
        code = f"""
            import json
            for address in [usual.pop("address"), *(f"127.0.0.1:{{p}}" for p in {ports}), "head"]:
                try:
                    do.optimize(problem, model.simulate, budget=5, address=address, **usual)
                except do.InputError as error:
                    print(json.dumps(str(error)))
            """
        token, *addresses, form = map(
            json.loads, finish(start(code, RAY_AUTH_TOKEN="0")).splitlines()
        )
    assert "missing or wrong" in token
    assert [text.startswith("No Ray cluster answers") for text in addresses] == [True, True]
    assert "HOST:PORT" in form


def test_a_cluster_of_another_version_is_a_clear_error(start):
    code = """
        import ray
        ray.__version__ = "2.0.0"
        try:
            do.optimize(problem, model.simulate, budget=5, **usual)
        except do.InputError as error:
            print(error)
        """
    python = f"on Python {platform.python_version()}"
    expected = f"runs Ray {version('ray')} {python}, and this program runs Ray 2.0.0 {python}."
    # Older versions of Ray use the token only if RAY_AUTH_MODE is set, so distopt must set it.
    assert expected in finish(start(code, RAY_AUTH_MODE=None))


def test_a_cluster_in_the_environment_is_not_joined_unasked_and_sigterm_stops_cleanly(
    start, cluster
):
    code = """
        def simulate(design):
            if design["x"] == 1:
                os.kill(driver, 15)
                import time; time.sleep(600)
            return {"f": 0, "node": os.environ.get("NODE_NAME", "embedded")}
        driver = os.getpid()
        del usual["address"]
        do.optimize(problem, simulate, budget=2, initial=[{"x": 0}, {"x": 1}], **usual)
        """
    driver = start(code, RAY_ADDRESS=cluster.address)
    assert "run the same command to resume" in driver.communicate(timeout=180)[1]
    assert (driver.returncode, do.load("study").trials["node"].to_pylist()) == (1, ["embedded"])
