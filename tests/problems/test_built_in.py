import pickle

import moocore
import numpy as np
import pytest

from distopt import problems
from distopt.errors import InputError

PLANAR = ["bnh", "srn", "cex", "fff", "cir"]


def share_of_best(benchmark, designs):
    values = [list(y.values()) for y in map(benchmark.simulate, designs) if y is not None]
    reference = list(benchmark.problem.reference.values())
    return moocore.hypervolume(values, ref=reference) / benchmark.best_hypervolume


@pytest.mark.parametrize("name", PLANAR)
def test_a_fine_grid_nearly_reaches_the_best_hypervolume(name):
    benchmark = problems.get(name)
    first, second = (np.linspace(v.low, v.high, 301) for v in benchmark.problem.variables.values())
    designs = ({"x1": a, "x2": b} for a in first.tolist() for b in second.tolist())
    assert 0.97 < share_of_best(benchmark, designs) <= 1


def test_the_published_pareto_set_of_osy_has_the_best_hypervolume():
    t = np.linspace(0, 1, 500)
    pieces = [
        (5, 1, 1 + 4 * t, 0, 5, 0),
        (5, 1, 1 + 4 * t, 0, 1, 0),
        (4 + t, (2 + t) / 3 + 1e-12, 1, 0, 1, 0),
        (0, 2, 1 + 3 * t, 0, 1, 0),
        (t, 2 - t + 1e-12, 1, 0, 1, 0),
    ]
    osy = problems.get("osy")
    rows = np.vstack([np.column_stack(np.broadcast_arrays(*piece)) for piece in pieces])
    designs = (dict(zip(osy.problem.variables, row, strict=True)) for row in rows)
    assert share_of_best(osy, designs) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", problems.names())
def test_initial_designs_repeat_by_seed_and_lie_in_their_region(name):
    benchmark = problems.get(name)
    designs = benchmark.initial_designs(3)
    assert len(designs) == benchmark.initial_size < benchmark.budget
    assert designs == benchmark.initial_designs(3) != benchmark.initial_designs(4)
    for variable, (low, high) in benchmark.initial_region.items():
        for x in designs:
            assert low <= x[variable] <= high
            assert benchmark.problem.variables[variable].canonical(x[variable]) == x[variable]


@pytest.mark.parametrize("name", problems.names())
def test_a_pickled_simulator_gives_the_objectives_and_nothing_else(name):
    benchmark = problems.get(name)
    copy = pickle.loads(pickle.dumps(benchmark.simulate))
    designs = benchmark.initial_designs(0) + benchmark.initial_designs(1)
    results = [copy(x) for x in designs]
    assert results == [benchmark.simulate(x) for x in designs]
    assert {tuple(y) for y in results if y is not None} == {tuple(benchmark.problem.objectives)}


@pytest.mark.parametrize("name", [*PLANAR, "osy"])
def test_constraint_values_agree_with_binary_feasibility(name):
    binary = problems.get(name)
    numeric = binary.with_constraint_values()
    verdicts = set()
    for x in binary.initial_designs(0) + binary.initial_designs(1):
        outputs = numeric.simulate(x)
        met = all(limit.excess(outputs[limit.output]) <= 0 for limit in numeric.problem.limits)
        assert met == (binary.simulate(x) is not None)
        verdicts.add(met)
    assert verdicts == {True, False}


def test_the_panel_has_no_constraint_values():
    with pytest.raises(InputError, match="no hidden constraints"):
        problems.get("panel").with_constraint_values()


def test_an_unknown_name_lists_the_known_ones():
    assert problems.get("BNH").name == "bnh"
    with pytest.raises(InputError, match=r"'zdt'.*bnh, srn"):
        problems.get("zdt")
