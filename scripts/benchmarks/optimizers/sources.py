"""Problems from other packages, each as a `Problem` with neutral names and its simulator.

A package is imported only when one of its problems is asked for.
"""

from importlib import import_module

import numpy as np

from distopt.core.problem import Problem
from distopt.core.variables import Choice, Integer, Real


def _numbered(prefix, values):
    return {f"{prefix}{i}": value for i, value in enumerate(values, 1)}


def _wrap(variables, evaluate, objectives, constraints=0, hidden=False):
    """`evaluate` maps a vector to objectives to minimise and constraints to keep at most 0.

    A run fails where a value is not finite and, with `hidden`, where a constraint is broken.
    """
    variables = _numbered("x", variables)
    problem = Problem(
        variables=variables,
        objectives=_numbered("y", ["min"] * objectives),
        constraints=_numbered("g", [] if hidden else ["<= 0"] * constraints),
    )

    def simulate(design):
        y, g = map(np.atleast_1d, evaluate(np.array([design[n] for n in variables], dtype=float)))
        if not np.isfinite([*y, *g]).all() or (hidden and (g > 0).any()):
            return None
        return _numbered("y", y.tolist()) | _numbered("g", [] if hidden else g.tolist())

    return problem, simulate


def _reals(lows, highs):
    return [Real(float(low), float(high)) for low, high in zip(lows, highs, strict=True)]


def coco(suite, function, dimension):
    """The first instance of a COCO function. Real variables lie in its region of interest."""
    import cocoex

    problems = cocoex.Suite(suite, "instances: 1", f"dimensions: {dimension}")
    source = problems.get_problem_by_function_dimension_instance(function, dimension, 1)
    variables = [Real(-5, 5)] * dimension
    for i in range(source.number_of_integer_variables):
        variables[i] = Integer(int(source.lower_bounds[i]), int(source.upper_bounds[i]))
    constraints = source.number_of_constraints

    def evaluate(x, _keep_alive=problems):
        return source(x), source.constraint(x) if constraints else []

    return _wrap(variables, evaluate, source.number_of_objectives, constraints)


def _from_pymoo(source, variables, hidden):
    def evaluate(x):
        outputs = source.evaluate(x, return_as_dictionary=True)
        return outputs["F"], outputs.get("G", [])

    return _wrap(variables, evaluate, source.n_obj, source.n_ieq_constr, hidden)


def pymoo(name, hidden=False, **options):
    from pymoo.problems import get_problem

    source = get_problem(name, **options)
    return _from_pymoo(source, _reals(source.xl, source.xu), hidden)


def architecture(module, name, hidden=False):
    """A problem of SBArchOpt. Its inactive variables are simply without effect."""
    from pymoo.core import variable as kinds

    def convert(variable):
        if isinstance(variable, kinds.Choice):
            return Choice(range(len(variable.options)), ordered=False)
        if isinstance(variable, kinds.Integer):
            return Integer(*map(int, variable.bounds))
        return Real(*map(float, variable.bounds))

    source = getattr(import_module(f"sb_arch_opt.problems.{module}"), name)()
    return _from_pymoo(source, map(convert, source.des_vars), hidden)


def modact(name, constrained):
    """A MODAct actuator, with the worst of its constraints as one output or with none."""
    from modact.problems import get_problem

    source = get_problem(name)

    def evaluate(x):
        y, g = source(x)
        worst = np.multiply(g, source.c_weights).max()
        return -np.multiply(y, source.weights), [worst] if constrained else []

    return _wrap(_reals(*source.bounds()), evaluate, len(source.weights), int(constrained))


def botorch(name):
    import torch
    from botorch.test_functions import multi_objective

    source = getattr(multi_objective, name)()

    def evaluate(x):
        return source(torch.tensor(x[None]))[0].numpy(), []

    return _wrap(_reals(*source.bounds), evaluate, source.num_objectives)
