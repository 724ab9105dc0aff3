import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import distopt as do
from distopt.core.history import History
from distopt.core.statuses import Statuses
from distopt.core.trials import Record, Trial, outcome_of

PROBLEM = do.Problem({name: do.Real(0, 1) for name in "abc"}, {"mass": "min", "sag": "min"})
SHAPES = {
    "smooth": lambda x: (1 + 3 * x[0]) * (1 + x[1]) + x[2],
    "steep": lambda x: math.exp(14 * x[0] + x[1]),
    "power": lambda x: 1 / (0.05 + x[0]) ** 3 / (0.2 + x[1]),
    "signed": lambda x: 40 * (x[0] - 0.4) + 9 * x[1] ** 2,
    "bowl": lambda x: 1e-6 + ((x - 0.3) ** 2).sum(),
    "well": lambda x: (2 + x[0]) * (1 - 0.999 * math.exp(-((x - 0.3) ** 2).sum() / 0.003)),
    "rough": lambda x: (1 - np.cos(37 * x)).sum() + 0.01,
    "regimes": lambda x: (1 + x[1]) * (1 if x[0] < 0.5 else 17),
}


def records(shape, own, imported, factor=1.0, origin="old.csv"):
    found = []
    for i, x in enumerate([*imported, *own]):
        mine = i >= len(imported)
        outputs = {"mass": SHAPES[shape](x) * (1 if mine else factor), "sag": 2 - x[0]}
        record = Record(
            Trial(i, dict(zip("abc", x.tolist(), strict=True))), outcome_of(outputs, PROBLEM)
        )
        found.append(record if mine else replace(record, source="imported", origin=origin))
    return found


def excluded(statuses):
    pairs = zip(statuses.records, statuses.of_rows, strict=True)
    return {record.trial.id for record, (status, _) in pairs if status == "excluded"}


@pytest.mark.parametrize(
    ("shape", "factor"),
    [
        *itertools.product(["smooth", "steep", "power"], [1000, 1e-3, 25.4, 1 / 60, 7, -1]),
        *itertools.product(["smooth", "steep"], [2.2046]),  # A small factor needs a good model.
    ],
)
def test_imports_in_another_unit_are_left_out_whichever_came_first(shape, factor):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        count = [12, 30, 300][seed % 3]
        found = records(shape, rng.random((20, 3)), rng.random((count, 3)), factor)
        statuses = Statuses(PROBLEM)
        for part in (found[count:], found[:count]) if seed % 2 else (found[:count], found[count:]):
            statuses.extend(part)
        assert excluded(statuses) == set(range(count)), seed


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("case", ["other region", "few imports", "few runs", "signed", "a cluster"])
def test_grams_are_caught_on_thin_evidence(case, seed):
    rng = np.random.default_rng(seed)
    own, imported = rng.random((20, 3)), rng.random((20, 3))
    if case == "a cluster":
        imported = 0.02 * imported
    if case == "other region":
        own[:, 0], imported[:, 0] = 0.45 * own[:, 0], 1 - 0.45 * imported[:, 0]
    own, imported = (
        own[: 3 if case == "few runs" else 20],
        imported[: 2 if case == "few imports" else 20],
    )
    found = records("signed" if case == "signed" else "smooth", own, imported, 1000)
    assert excluded(Statuses(PROBLEM, found)) == set(range(len(imported)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("source", ["anywhere", "other region", "the best", "an optimum"])
def test_honest_imports_are_kept(shape, source):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        own = rng.random(([2, 5, 15, 50][seed % 4], 3))
        imported = rng.random(([3, 10, 40][seed % 3], 3))
        if source == "other region":
            own[:, 0], imported[:, 0] = 0.4 * own[:, 0], 1 - 0.4 * imported[:, 0]
        elif source == "the best":
            imported = sorted(rng.random((1000, 3)), key=SHAPES[shape])[: len(imported)]
        elif source == "an optimum":
            imported = 0.3 + (imported - 0.5) * 10 ** rng.uniform(-3, -1)
        assert not excluded(Statuses(PROBLEM, records(shape, own, imported))), seed


@pytest.mark.parametrize("seed", range(6))
def test_an_imported_sample_is_kept_when_the_study_closes_in_on_an_optimum(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    own, imported = 0.3 + 0.01 * rng.normal(size=(30, 3)), 0.4 + 0.6 * rng.random((10, 3))
    assert not excluded(Statuses(PROBLEM, records("bowl", own, imported)))
    monkeypatch.setitem(SHAPES, "face", lambda x: (1 + x[1]) * math.cos(math.pi / 2 * x[0]))
    own = np.column_stack([np.ones(30), rng.random((30, 2))])
    assert not excluded(Statuses(PROBLEM, records("face", own, rng.random((10, 3)))))


def test_each_file_is_judged_by_itself_and_named():
    rng, optimizer = np.random.default_rng(0), do.Optimizer(PROBLEM, "sobol")
    for origin, factor in [("grams.csv", 1000), ("kilos.csv", 1)]:
        found = records("smooth", [], rng.random((15, 3)), factor)
        optimizer.add_all([(record.trial.x, record.outcome) for record in found], origin)
    assert (len(optimizer.history), optimizer.revision) == (30, 0)
    for trial in optimizer.ask(10):
        x = np.array(list(trial.x.values()))
        optimizer.tell(trial, {"mass": SHAPES["smooth"](x), "sag": 2 - x[0]})
        whole = History.of(PROBLEM, optimizer.records)
        np.testing.assert_equal(optimizer.history.columns(), whole.columns())
    assert optimizer.history.ids.tolist() == list(range(15, 40))
    assert optimizer.revision > 0
    for result in (optimizer.result(), do.merge([optimizer.result()])):
        assert "Left out (15 trials): mass in grams.csv" in result.summary()
        assert "about 1000 times" in result.summary()


@pytest.mark.parametrize(
    ("earlier", "own", "status"),
    [
        (0.448, {"mass": 1, "sag": 0.7}, "excluded"),
        (0.448, None, "excluded"),
        (0.448, RuntimeError("no licence"), "feasible"),
        (0.448, {"mass": 1, "sag": -999}, "feasible"),
        (0.7, {"mass": 1, "sag": 0.7213}, "feasible"),
        (0.70001, {"mass": 1, "sag": 0.70013}, "feasible"),
    ],
)
def test_the_studys_own_run_overrules_an_import_of_its_design(earlier, own, status):
    x = dict.fromkeys("abc", 0.5)
    for noisy in (False, True):
        optimizer = do.Optimizer(PROBLEM.replace(noisy=noisy), "sobol")
        optimizer.add(x, {"mass": 1, "sag": earlier})
        assert len(optimizer.history) == 1
        optimizer.tell(optimizer.add_pending(x), own)
        assert optimizer.status(optimizer.records[0])[0] == ("feasible" if noisy else status)


FEW = do.Problem({"n": do.Integer(1, 3)}, {"sag": "min"})


def test_imports_that_disagree_are_left_out_until_the_study_runs_their_design():
    optimizer = do.Optimizer(FEW, "sobol")
    for n, sag in [(1, 0.448), (1, 0.7), (2, 0.8), (2, 0.8), (3, 0.9)]:
        optimizer.add({"n": n}, {"sag": sag})
    assert optimizer.result().pick()["sag"] == 0.8
    assert "sag is 0.448, but 0.7 in another imported result" in optimizer.result().summary()
    (trial,) = optimizer.ask(3)
    assert trial.x == {"n": 1}
    optimizer.tell(trial, {"sag": 0.7})
    assert optimizer.history.ids.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize("method", ["sobol", "bayes", "nsga2"])
def test_a_retracted_result_teaches_nothing_and_its_design_can_run_again(method, restored):
    optimizer = do.Optimizer(FEW, method)
    while trials := optimizer.ask():
        optimizer.tell(trials[0], {"sag": trials[0].x["n"]})
    records = [
        replace(r, excluded="wrong mesh") if r.trial.x["n"] == 1 else r for r in optimizer.records
    ]
    if restored:
        optimizer = do.Optimizer(FEW, method)
        optimizer.restore(records, [])
    else:
        optimizer.amend(records)
    assert sorted(optimizer.history.y[:, 0]) == [2, 3]
    assert "Retracted (1 trial): wrong mesh." in optimizer.result().summary()
    assert [(trial.x, trial.replicate) for trial in optimizer.ask(3)] == [({"n": 1}, 1)]


@pytest.mark.parametrize("factor", [1000, 1e-3])
@pytest.mark.parametrize("wrong", [3, 12, 25])
def test_of_a_file_in_two_units_only_the_wrong_rows_are_left_out(wrong, factor):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        own, imported = rng.random((12, 3)), rng.random((30, 3))
        found = (
            records("smooth", own, imported, factor)[:wrong]
            + records("smooth", own, imported)[wrong:]
        )
        assert excluded(Statuses(PROBLEM, found)) == set(range(wrong)), seed


@pytest.mark.parametrize("seed", range(4))
def test_imports_that_blew_up_are_not_taken_for_another_unit(seed):
    rng = np.random.default_rng(seed)
    own, imported = rng.random((20, 3)), rng.random((12, 3))
    found = records("smooth", own, imported, 4e5)[:3] + records("smooth", own, imported)[3:]
    assert not excluded(Statuses(PROBLEM, found))


def test_placeholders_in_a_file_do_not_discredit_its_scale():
    rng = np.random.default_rng(0)
    found = records("smooth", rng.random((12, 3)), rng.random((30, 3)))
    for row, value in enumerate([99999, 99999, 99999, -999, -999, 1e30]):
        found[row] = replace(found[row], outcome=outcome_of({"mass": value, "sag": 1.5}, PROBLEM))
    statuses = [status for status, _ in Statuses(PROBLEM, found).of_rows]
    assert statuses == ["infeasible"] * 6 + ["feasible"] * 36
