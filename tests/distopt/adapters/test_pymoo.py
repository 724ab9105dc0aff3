import numpy as np
import pytest
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.problems import get_problem

import distopt as do
from distopt.adapters.pymoo import from_pymoo


class Mixed(ElementwiseProblem):
    def __init__(self):
        variables = {
            "on": Binary(),
            "kind": Choice(options=["a", "b"]),
            "n": Integer(bounds=(0, 2)),
            "x": Real(bounds=(0, 5)),
        }
        super().__init__(vars=variables, n_obj=1, n_eq_constr=1)

    def _evaluate(self, x, out):
        out["F"], out["H"] = x["x"] + x["on"] + (x["kind"] == "b"), x["n"] - 1


def run(source, budget, **options):
    options = {"workers": 0, "method": "sobol", "progress": False} | options
    return do.optimize(*from_pymoo(source), budget=budget, **options)


@pytest.mark.parametrize("name", ["bnh", "osy", "zdt1", "ackley"])
def test_values_and_feasibility_are_pymoos_own(name):
    source = get_problem(name)
    trials = run(source, 12).trials
    x = np.column_stack([trials[f"x{i + 1}"] for i in range(source.n_var)])
    f, g = source.evaluate(x, return_values_of=["F", "G"])
    np.testing.assert_allclose(
        np.column_stack([trials[f"f{i + 1}"] for i in range(source.n_obj)]), f
    )
    assert [s == "feasible" for s in trials["status"].to_pylist()] == (g <= 0).all(axis=1).tolist()
    assert ((source.xl <= x) & (x <= source.xu)).all()


def test_mixed_variables_and_an_equality():
    rows = run(Mixed(), 12).trials.to_pylist()
    assert {row["status"] for row in rows} == {"feasible", "violated"}
    for row in rows:
        assert row["f1"] == row["x"] + row["on"] + (row["kind"] == "b")
        assert (row["status"] == "feasible") == (row["n"] == 1)


def test_a_study_resumes_with_the_same_problem_and_not_with_another():
    run(get_problem("dtlz2", n_var=4), 4, directory="study")
    assert len(run(get_problem("dtlz2", n_var=4), 6, directory="study").trials) == 6
    with pytest.raises(do.InputError, match="simulator"):
        run(get_problem("dtlz1", n_var=4), 8, directory="study")


def test_integer_types_are_kept_and_bounds_are_required():
    problem, _ = from_pymoo(Problem(n_var=2, xl=0, xu=9, vtype=int))
    assert problem.variables == {"x1": do.Integer(0, 9), "x2": do.Integer(0, 9)}
    with pytest.raises(do.InputError, match="bounds"):
        from_pymoo(Problem(n_var=2))
