"""Formulas in a table whose objectives and constraints are estimates."""

import pyarrow as pa

from distopt.analysis.where import values_of
from distopt.core.formulas import Formulas
from distopt.core.problem import Problem


def with_derived(table: pa.Table, problem: Problem) -> pa.Table:
    """The table with each formula that follows from the variables and those estimates.

    A formula of variables alone is exact, so its value replaces an estimate, and its `_std` is 0.
    """
    space, exact = problem.space, problem.derived.exact
    texts = {
        n: text for n, text in problem.formulas.items() if n in exact or n not in problem.outputs
    }
    if not texts:
        return table
    formulas = Formulas(texts, problem.variables, problem.outputs)
    columns = [values_of(table[name], kind).tolist() for name, kind in space.variables.items()]
    designs = [
        space.fixed | dict(zip(space.names, row, strict=True)) for row in zip(*columns, strict=True)
    ]
    designs = list(map(space.effective, designs))
    rows = formulas.values(designs, table.select(problem.outputs).to_pylist())
    for name in texts:
        if not set(formulas.needs[name]) <= set(problem.outputs):
            continue
        values = pa.array([row[name] for row in rows], pa.float64())
        if name not in table.column_names:
            table = table.append_column(name, values)
            continue
        place = table.column_names.index(name)
        table = table.set_column(place, name, values)
        if name in problem.outputs:
            zeros = pa.array([0.0] * len(table), pa.float64())
            table = table.set_column(place + 1, table.column_names[place + 1], zeros)
    return table
