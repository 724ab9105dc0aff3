import json

import pytest

import distopt as do
from distopt.analysis import accounting
from distopt.core.ledger import Attempt, DriverRun, Ledger
from distopt.core.trials import Outcome, Record, Verdict

BNH = do.problems.get("bnh")


def record(number, source, started, seconds):
    return Record(do.Trial(number, {}), Outcome(Verdict.OK), source, started, None, seconds)


def study(**options):
    options = {"method": "sobol", "clock": "virtual", "progress": False} | options
    return do.optimize(BNH.problem, BNH.simulate, **options)


def test_a_ledger_worked_by_hand():
    attempts = [
        Attempt(0, 0, 1, 11, 10),
        Attempt(1, 0, 1, 3, 2),  # It died, and ran again.
        Attempt(1, 1, 3, 9, 6),
        Attempt(3, 0, 13),  # Still running.
    ]
    records = [record(0, "run", 1, 10), record(1, "run", 3, 6), record(2, "cache", 1, 8)]
    records.append(record(9, "imported", None, None))
    driver_run = DriverRun(0, 0, 20, 2, 40, propose_seconds=1, fit_seconds=3, held_seconds=2)
    driver_run.rounds = [3, 1]
    spent = accounting.of(records, Ledger("bayes", 0, 3, 4, attempts, [driver_run], []))
    assert spent.as_dict() == {
        "wall_seconds": 20,
        "effective_seconds": 8 * (2 + 1) + 4,
        "simulation_seconds": 10 + 2 + 6 + 7,
        "mean_simulation_seconds": 8,
        "algorithm_seconds": 4,
        "held_seconds": 2,
        "queued_seconds": 0,
        "idle_seconds": 15,
        "workers": 2,
        "utilisation": 25 / 40,
        "busy": 18 / 24,
        "cache_hits": 1,
        "saved_seconds": 8,
        "virtual": False,
    }
    assert "Wall time 20 s (T_eff 28 s) on 2 workers, utilisation 62%." in str(spent)
    assert "Cache hits: 1, which saved 8 s." in str(spent)


def test_a_study_that_has_not_run_has_no_shares():
    spent = accounting.of([], Ledger("bayes", 0, None, 4, [], [], []))
    assert (spent.wall_seconds, spent.utilisation, spent.busy) == (0, None, None)


def test_workers_that_wait_for_a_round_are_idle():
    spent = study(workers=4, batch=6, budget=18, sim_time="1h").accounting
    assert spent.simulation_seconds == 18 * 3600
    # Two wait in each round but the last, in which they are let go.
    assert spent.idle_seconds == pytest.approx(4 * 3600, abs=30)
    assert spent.utilisation == pytest.approx(18 / 22, abs=1e-3)


def test_a_resumed_study_adds_up_its_driver_runs():
    study(workers=2, budget=8, sim_time="1h", directory="study")
    spent = study(workers=4, budget=16, sim_time="1h", directory="study").accounting
    assert spent.wall_seconds == pytest.approx((4 + 2) * 3600, abs=10)
    assert spent.effective_seconds == pytest.approx(spent.wall_seconds, abs=10)
    assert do.load("study").accounting == spent


def test_every_run_ends_with_its_accounting(command):
    arguments = "--method", "sobol", "--budget", 4, "--workers", 0, "--sim-time", "20ms", "--json"
    done = command("run", "bnh", *arguments)
    spent = json.loads(done.stdout)["accounting"]
    assert spent["wall_seconds"] >= spent["simulation_seconds"] >= 4 * 0.02 - 1e-9
    assert "T_eff" in done.stderr
