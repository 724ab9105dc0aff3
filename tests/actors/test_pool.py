import importlib
import ipaddress
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import distopt as do
from distopt.methods.base import Method, Proposal
from distopt.methods.sobol import space_filling

pytestmark = pytest.mark.usefixtures("embedded_ray")
PROBLEM = do.Problem({"x": do.Integer(0, 999)}, {"f": "min"})


def run(simulator, designs=None, **options):
    if designs:
        options |= {"initial": [{"x": x} for x in designs], "budget": len(designs)}
    return do.optimize(PROBLEM, simulator, **{"method": "sobol", "progress": False} | options)


def gone(pid):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_the_embedded_ray_is_private():
    import ray

    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    mine = [p for p in processes if p.pid == os.getpid() or "distopt-" in " ".join(p.cmdline())]
    links = [link for process in mine for link in process.net_connections()]
    assert sum(link.status == psutil.CONN_LISTEN for link in links) >= 3
    for address in {end.ip for link in links for end in (link.laddr, link.raddr) if end}:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    # It is the dashboard's process that calls metadata addresses.
    assert not [process for process in mine if "dashboard.py" in " ".join(process.cmdline())]
    code = (
        f"import distopt.actors.connection as c; c._join({ray.get_runtime_context().gcs_address!r})"
    )
    stranger = os.environ | {"RAY_AUTH_TOKEN": "0" * 64}
    ended = subprocess.run(
        [sys.executable, "-c", code], env=stranger, capture_output=True, text=True
    )
    assert "token for the Ray cluster" in ended.stderr


def test_a_class_is_set_up_once_on_each_of_more_workers_than_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("SET_AFTER_RAY_STARTED", "7")

    class Costly:
        def __init__(self):
            with Path("set-ups").open("a") as file:
                print(os.getpid(), file=file)

        def __call__(self, design):
            Path(f"at-work-{os.getpid()}").touch()
            while len(list(tmp_path.glob("at-work-*"))) < 3:
                time.sleep(0.02)
            return {"f": int(os.environ["SET_AFTER_RAY_STARTED"]), "pid": os.getpid()}

    result = run(Costly, budget=12, workers=3, timeout=120)
    pids = sorted(map(int, Path("set-ups").read_text().split()))
    assert pids == sorted(set(result.trials["pid"].to_pylist()))
    assert (len(pids), result.trials["f"].to_pylist()) == (3, [7] * 12)
    assert all(map(gone, pids))


def test_a_later_call_runs_the_code_as_it_is_then(tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/beside.py").write_text(
        "LOAD = 1\ndef simulate(x):\n    import later\n    return {'f': LOAD * later.K}"
    )
    monkeypatch.syspath_prepend(tmp_path / "code")
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    beside = importlib.import_module("beside")
    for load, k in [(2, 10), (3, 100)]:
        beside.LOAD = load
        (tmp_path / "code/later.py").write_text(f"K = {k}")
        assert run(beside.simulate, [0]).trials["f"].to_pylist() == [load * k]


LEGACY = """
import enum, multiprocessing, threading, warnings
warnings.filterwarnings("error", "diverged")
LOCK, LOAD, MASS = threading.Lock(), 0, None
class Alloy(enum.Enum):
    STEEL = 1
class Beam:
    width = 1
def square(x):
    return x * x
def solve():
    global MASS
    with LOCK, multiprocessing.get_context("fork").Pool(1) as pool:
        MASS = pool.apply(square, [LOAD]) * Beam.width
    if LOAD == 9:
        warnings.warn("diverged")
def loader(factor):
    def load(x):
        global LOAD
        LOAD = factor * x
    return load
"""


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_module_with_state_behaves_on_a_worker_as_it_does_here(tmp_path, monkeypatch):
    (tmp_path / "legacy.py").write_text(LEGACY)
    monkeypatch.syspath_prepend(tmp_path)
    legacy = importlib.import_module("legacy")
    legacy.Beam.width, load, steel = 10, legacy.loader(3), legacy.Alloy.STEEL

    def simulate(design):
        import legacy as again

        load(design["x"])
        legacy.solve()
        return {"f": again.MASS * (steel is again.Alloy.STEEL)}

    for workers in (1, 0):
        trials = run(simulate, [1, 2, 3], workers=workers).trials
        assert trials["f"].to_pylist() == [90, 360, None]
        assert trials["reason"][2].as_py() == "UserWarning: diverged"
    (tmp_path / "legacy.py").write_text(LEGACY.replace("x * x", "x + x"))
    with pytest.raises(do.SetupError, match=r"legacy\.square\(\).*reload"):
        run(simulate, [1])


def test_hangs_crashes_and_kills_cost_only_their_own_design(tmp_path):
    def simulate(design):
        if design["x"] == 1:
            stubborn = ["sh", "-c", f"trap '' TERM; sleep 600 & echo $! > {tmp_path}/child; wait"]
            subprocess.run(stubborn, start_new_session=True)
        if design["x"] == 2:
            os.kill(os.getpid(), signal.SIGSEGV)
        number = {3: signal.SIGKILL, 4: signal.SIGTERM}.get(design["x"])
        if number and not Path(number.name).exists():
            Path(number.name).touch()
            os.kill(os.getpid(), number)
            time.sleep(1)
        return {"f": design["x"]}

    result = run(simulate, [0, 1, 3, 2, 4], workers=2, timeout=3)
    assert dict(zip(*result.trials.select(["x", "reason"]).to_pydict().values(), strict=True)) == {
        0: None,
        1: "timed out after 3 s",
        2: "the worker crashed or was killed, 3 times",
        3: None,
        4: None,
    }
    assert gone(int(Path("child").read_text()))


def test_among_quick_runs_sent_together_only_the_one_that_crashes_fails():
    def simulate(design):
        if design["x"] == 100:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1 * (design["x"] % 50 == 40))
        return {"f": design["x"]}

    result = run(simulate, range(200))
    assert result.trials["f"].to_pylist() == [None if x == 100 else x for x in range(200)]


@dataclass(frozen=True)
class Witness(Method):
    """Its model is where it was fitted and what it saw. Its first actor dies."""

    name = "witness"

    def wants_fit(self, history, fitted, state):
        return True

    def fit(self, history, warm, state, rng):
        if (fits := warm.get("fits", 0)) and not Path(os.environ["DIED"]).exists():
            Path(os.environ["DIED"]).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return (os.getpid(), history.ids.tolist(), history.y.sum()), {"fits": fits + 1}

    def propose(self, request):
        if request.fit:
            pid, ids, total = request.fit.model
            assert (ids, total) == (request.history.ids.tolist(), request.history.y.sum())
            with Path("fitters").open("a") as file:
                print(pid, file=file)
        return Proposal(space_filling(request, request.count))


def test_the_surrogate_actor_reads_the_history_in_chunks_and_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("DIED", str(tmp_path / "died"))
    result = run(lambda x: {"f": x["x"]}, method=Witness(), budget=451, batch=150)
    first, second, third = map(int, Path("fitters").read_text().split())
    assert len(result.trials) == 451
    assert os.getpid() != first != second == third


def test_rounds_on_actors_give_the_designs_that_they_give_in_process():
    benchmark = do.problems.get("srn")
    inline, actors = (
        do.optimize(benchmark.problem, benchmark.simulate, budget=20, batch=4, workers=workers)
        for workers in (0, 2)
    )
    assert actors.trials.select(range(7)) == inline.trials.select(range(7))


def test_a_set_up_that_fails_on_the_worker_stops_the_study():
    class Unlicensed:
        def __init__(self):
            raise RuntimeError("no seat")

        def __call__(self, design): ...

    with pytest.raises(do.SetupError, match="RuntimeError: no seat"):
        run(Unlicensed, budget=5)


@pytest.mark.parametrize("needs", [{"cpus": 10_000}, {"resources": {"seat": 1}}, {"memory": "9PB"}])
def test_a_request_that_can_never_be_placed_is_refused(needs):
    with pytest.raises(do.InputError, match="No node can run a simulation that needs"):
        run(lambda x: None, budget=5, **needs)


def test_a_simulator_that_cannot_travel_is_refused_with_the_remedy():
    lock = threading.Lock()
    with pytest.raises(do.InputError, match="simulator class, or use workers=0"):
        run(lambda x: lock.locked(), budget=5)


def test_ctrl_c_stops_the_actors_and_frees_the_directory(tmp_path):
    driver = os.getpid()

    def simulate(design):
        if design["x"] == 2 and not Path("pid").exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            os.kill(driver, signal.SIGINT)
            time.sleep(600)
        return {"f": 0}

    with pytest.raises(KeyboardInterrupt, match="same command"):
        run(simulate, [0, 1, 2, 3], directory="study")
    assert gone(int(Path("pid").read_text()))
    assert len(do.load("study").trials) == 2
    result = run(simulate, [0, 1, 2, 3], directory="study", workers=0)
    assert [a.verdict for a in result.ledger.attempts] == ["ok", "ok", "lost", "ok", "ok"]
