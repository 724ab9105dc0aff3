import itertools
import pickle

import numpy as np
import pytest

import distopt as do
from distopt import region
from distopt.core.space import Space

NESTED = {
    # Listed before the variables that decide on it.
    "coats": do.Integer(1, 3, when="finish != 'bare'"),
    "shape": do.Choice(["plain", "tapered", "ribbed"]),
    "tip": do.Real(4, 8, step=2, default=20, when="shape == 'tapered'"),
    "ribs": do.Choice([4, 1, 2], when="shape == 'ribbed'"),
    "finish": do.Choice(["bare", "paint"], default="paint", when="not ribs < 2 or tip == 8"),
    "glue": do.Fixed("epoxy", when="ribs == 4"),
}


def nested_designs():
    """Every design of NESTED, as the simulator gets it."""
    bodies = [({"shape": "plain"}, False)]
    bodies += [({"shape": "tapered", "tip": tip}, tip == 8) for tip in (4.0, 6.0, 8.0)]
    bodies += [({"shape": "ribbed", "ribs": n}, n >= 2) for n in (1, 2)]
    bodies += [({"shape": "ribbed", "ribs": 4, "glue": "epoxy"}, True)]
    finishes = [{"finish": "bare"}, *({"finish": "paint", "coats": n} for n in (1, 2, 3))]
    return [
        {"tip": 20.0, "finish": "paint"} | body | finish
        for body, finished in bodies
        for finish in (finishes if finished else [{}])
    ]


def as_set(designs):
    return {frozenset(design.items()) for design in designs}


def test_the_cube_holds_each_design_once():
    space = pickle.loads(pickle.dumps(Space(NESTED)))
    x = np.random.default_rng(0).random((3000, space.dimension))
    designs, keys = space.decode(x), space.keys(space.snap(x))
    assert as_set(designs) == as_set(nested_designs())
    assert len(set(keys)) == len(nested_designs()) == len(region.every_design(space))
    assert space.keys(space.encode(designs)) == keys
    assert len(np.unique(space.features(space.snap(x))[0], axis=0)) == len(set(keys))


@pytest.mark.parametrize("method", ["bayes", "adaptive", "nsga2", "guided-ga", "sobol"])
def test_each_method_runs_each_design_once_and_stops(method):
    seen = []

    def simulate(x):
        seen.append(x)
        return {"f": x["tip"] + x.get("coats", 0), "g": x.get("ribs", 0) - x["tip"]}

    problem = do.Problem(NESTED, {"f": "min", "g": "min"}, rules=["coats <= ribs"])
    result = do.optimize(problem, simulate, budget=40, workers=0, method=method)
    legal = [x for x in nested_designs() if x.get("coats", 0) <= x.get("ribs", 9)]
    assert (as_set(seen), len(seen), result.stopped) == (as_set(legal), len(legal), "exhausted")
    for row in result.trials.to_pylist():
        assert (row["tip"] is None) == (row["shape"] != "tapered")
        assert (row["glue"] is None) == (row["ribs"] != 4)


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("b <= a", lambda a, b, k: b is None or b <= a),
        ("not b > a", lambda a, b, k: b is None or b <= a),
        ("b <= 1 or a == 3", lambda a, b, k: b is None or b <= 1 or a == 3),
        ("1 <= a <= b", lambda a, b, k: a >= 1 and (b is None or a <= b)),
        ("a + b == 4", lambda a, b, k: b is None or a + b == 4),
        ("a + (b if a >= 2 else 3) <= 3", lambda a, b, k: a + (3 if b is None else b) <= 3),
        ("k == 'x'", lambda a, b, k: k != "y"),
        ("not (k != 'x' and a > 0)", lambda a, b, k: k != "y"),
        ("a + c >= 4", lambda a, b, k: a >= 3 or k == "x"),
    ],
)
def test_a_rule_sees_a_default_and_waives_what_has_no_value(rule, holds):
    variables = {
        "a": do.Integer(0, 3),
        "b": do.Integer(0, 3, when="a >= 2"),
        "k": do.Choice(["x", "y"], when="a in [1, 2]"),
        "c": do.Integer(7, 8, default=1, when="k == 'x'"),
    }
    free, ruled = Space(variables), Space(variables, [rule])
    every = free.decode(region.every_design(free))
    expected = as_set(x for x in every if holds(x["a"], x.get("b"), x.get("k")))
    assert as_set(ruled.decode(region.every_design(ruled))) == expected
    assert as_set(itertools.compress(every, [not o for o in ruled.objections(every)])) == expected


def test_an_equality_is_met_by_the_active_variables():
    variables = {"n": do.Integer(1, 3)} | {
        f"t{i}": do.Real(0.1, 1, default=0, when=f"n >= {i}") for i in (1, 2, 3)
    }
    space = Space(variables, ["t1 + t2 + t3 == 0.9"])
    rng = np.random.default_rng(0)
    start = rng.random((60, 4))
    designs = space.decode(region.repair(space, start, rng)[0])
    assert [x["n"] for x in designs] == [x["n"] for x in space.decode(start)]
    assert [x["t1"] + x["t2"] + x["t3"] for x in designs] == pytest.approx([0.9] * 60)


def test_a_given_design_needs_only_its_active_variables():
    space, plain = Space(NESTED), {"shape": "plain", "tip": 20.0, "finish": "paint"}
    for extra in ({}, {"tip": 6, "ribs": 4, "coats": None}, {"tip": np.nan, "ribs": "n/a"}):
        assert space.canonical({"shape": "plain"} | extra) == plain
    with pytest.raises(do.InputError, match="lacks the variable 'ribs'"):
        space.canonical({"shape": "ribbed", "ribs": None})
    with pytest.raises(do.InputError, match="'ribs': 3 is not among"):
        space.canonical({"shape": "ribbed", "ribs": 3})


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("shap == 'plain'", "Variable 'a'.*no variable 'shap'.*'shape'"),
        ("shape == 'round'", "'round' is not a choice of 'shape'"),
        ("a > 0", "but 'a' depends on 'a'"),
        ("half > 0", "'a' depends on 'b' depends on 'a'"),
        ("f > 0", "no variable 'f'"),
        ("mesh == 2", "'mesh' is a fidelity"),
        (True, "must be text"),
    ],
)
def test_a_wrong_condition_is_refused(when, message):
    variables = {"a": do.Real(0, 1, when=when), "b": do.Real(0, 1, when="a > 0.5")}
    variables |= {"shape": NESTED["shape"], "mesh": do.Fidelity([4, 2])}
    with pytest.raises(do.InputError, match=message):
        do.Problem(variables, {"f": "min"}, formulas={"half": "b / 2"})


def test_a_formula_that_a_whole_branch_would_leave_undefined_is_refused():
    with pytest.raises(do.InputError, match="'cost' needs a variable that is inactive"):
        do.Problem(NESTED, {"cost": "min"}, formulas={"cost": "f * ribs"})
    formulas = {"cost": "f * tip + (ribs if shape == 'ribbed' else 0)", "twice": "2 * ribs"}
    optimizer = do.Optimizer(do.Problem(NESTED, {"cost": "min"}, formulas=formulas))
    optimizer.add({"shape": "plain", "tip": 4}, {"f": 2})
    optimizer.add({"shape": "ribbed", "ribs": 1}, {"f": 1})
    table = optimizer.result().trials.to_pydict()
    assert (table["cost"], table["twice"]) == ([40, 21], [None, 2])
