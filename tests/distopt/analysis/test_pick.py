import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distopt as do

PROBLEM = do.Problem(
    {"t": do.Real(0, 1), "alloy": do.Choice(["a", "yield", 7075])},
    {"mass": "min", "stiffness": "max"},
    {"max stress": "<= 1"},
)


def result_of(points, problem=PROBLEM):
    """Each point is (mass, stiffness), then perhaps the alloy and the stress."""
    optimizer = do.Optimizer(problem, "sobol")
    for i, point in enumerate(points):
        mass, stiffness, alloy, stress = (*point, *("a", 0.0)[len(point) - 2 :])
        outputs = {"mass": mass, "stiffness": stiffness, "max stress": stress, "yield": i}
        optimizer.add({"t": i / len(points), "alloy": alloy}, outputs)
    return optimizer.result()


KNEE = [(1, 0), (2, 400), (3, 800), (6, 900), (11, 1000)]


def test_the_default_is_the_knee_whatever_the_units():
    assert result_of(KNEE).pick()["id"] == 2
    assert result_of([(1e-6 * m + 5, 1e3 * s - 7) for m, s in KNEE]).pick()["id"] == 2


@pytest.mark.parametrize("power", [1, 2], ids=["straight", "concave"])
def test_a_front_without_a_knee_gives_its_middle_and_not_an_end(power):
    mass = np.linspace(0, 1, 41)
    design = result_of([(m, -((1 - m**power) ** (1 / power))) for m in mass]).pick()
    assert design["mass"] == pytest.approx(0.5 ** (1 / power), abs=0.02)


def test_designs_beyond_the_users_reference_are_not_recommended():
    assert result_of(KNEE, PROBLEM.replace(reference={"stiffness": 850})).pick()["id"] in (3, 4)


def test_weights_lean_toward_the_heavier_objective():
    result = result_of(KNEE)
    picks = [result.pick(weights={"mass": w, "stiffness": 1})["id"] for w in (0, 0.15, 1, 5, 1e6)]
    assert picks == [4, 3, 2, 1, 0]
    assert result.pick(best="mass")["id"] == 0


def test_a_limit_on_one_objective_gives_the_best_of_the_other():
    result = result_of(KNEE)
    assert result.pick(where="mass <= 10")["id"] == 3
    assert result.pick(where="stiffness >= 300")["id"] == 1
    assert result.pick(where=["mass <= 10", "stiffness >= 300"], best="mass")["id"] == 1


def test_limits_reach_dominated_designs_and_awkward_names_but_never_infeasible_ones():
    result = result_of([*KNEE, (9, 10, "yield", 0.9), (0, 9999, "yield", 2), (9, 9, 7075)])
    for where in ("alloy == 'yield'", "max stress > 0.5", "`max stress` > 0.5", "4 < yield < 7"):
        assert result.pick(where=where)["id"] == 5
    assert result.pick(where="alloy == 7075")["id"] == 7
    assert result.pick()["id"] == 2


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1), st.integers(1, 5))
def test_a_shortlist_is_distinct_undominated_and_starts_with_the_pick(points, count):
    result = result_of(points)
    ids = result.shortlist(count)["id"].to_pylist()
    front = [
        i
        for i, (m, s) in enumerate(points)
        if not any(a <= m and b >= s and (a, b) != (m, s) for a, b in points)
    ]
    assert len(set(ids)) == len(ids) == min(count, len(front))
    assert set(ids) <= set(front)
    assert ids[0] == result.pick()["id"]


def test_a_shortlist_spreads_over_a_crowded_front():
    mass = [*np.linspace(0, 0.05, 50), 0.25, 0.5, 0.75, 1]
    listed = result_of([(m, m) for m in mass]).shortlist(5)["mass"].to_pylist()
    assert sorted(listed) == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"where": "mass < 1"}, "mass runs from 1 to 11"),
        ({"where": "mas < 1"}, "no column 'mas'. Did you mean 'mass'"),
        ({"where": "max stress = 1"}, "The limit 'max stress = 1' is wrong"),
        ({"where": 3}, "must be text"),
        ({"weights": {"mass": 1}}, r"no weight for \['stiffness'\]"),
        ({"weights": {"mass": -1, "stiffness": 1}}, "at least 0"),
        ({"best": "Mass"}, "Did you mean 'mass'"),
        ({"best": "mass", "weights": {}}, "not both"),
    ],
)
def test_a_mistake_is_named(wishes, message):
    with pytest.raises(do.InputError, match=message):
        result_of(KNEE).pick(**wishes)


def test_nothing_is_picked_where_nothing_is_feasible():
    with pytest.raises(do.DistoptError, match="no feasible design"):
        result_of([(1, 1, "a", 5.0)]).pick()
