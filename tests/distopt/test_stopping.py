import pytest

import distopt as do

PROBLEM = do.Problem(
    {"a": do.Real(0, 9)}, {"mass": "min", "lift": "max"}, reference={"mass": 10, "lift": 0}
)
# Hypervolumes: 0, 0, 0, 10, 10, 28, 28, 28.01, 28.01, 28.01
RESULTS = [None, None, None, (5, 2), (6, 1), (3, 4), (3, 4), (9, 4.01), None, (9, 1)]


def first_stop(rule, problem=PROBLEM):
    optimizer = do.Optimizer(problem, "sobol")
    for a, result in enumerate(RESULTS):
        optimizer.add({"a": a}, result and {"mass": result[0], "lift": result[1]})
        if rule(optimizer.history):
            return a
    return None


@pytest.mark.parametrize(
    ("rule", "trial"),
    [
        (do.HypervolumeReached(10), 3),
        (do.HypervolumeReached(29), None),
        (do.HypervolumeConstant(1), 4),
        (do.HypervolumeConstant(2), 9),
        (do.HypervolumeConstant(2, tolerance=0.01), 7),
        (do.TargetReached({"lift": 2}), 3),
        (do.TargetReached({"lift": 3, "mass": 3}), 5),
        (do.TargetReached({"lift": 4.01, "mass": 3}), None),
        (do.FeasibleFound(2), 4),
    ],
)
def test_each_rule_stops_where_it_should(rule, trial):
    assert first_stop(rule) == trial


def test_an_inferred_reference():
    inferred = PROBLEM.replace(reference=None)
    assert first_stop(do.HypervolumeConstant(2), inferred) == 9
    with pytest.raises(do.InputError, match="reference"):
        first_stop(do.HypervolumeReached(1), inferred)


def test_mistakes_are_named():
    with pytest.raises(do.InputError, match="Did you mean 'mass'"):
        first_stop(do.TargetReached({"Mass": 1}))
    with pytest.raises(do.InputError, match="at least 1"):
        do.HypervolumeConstant(0)
