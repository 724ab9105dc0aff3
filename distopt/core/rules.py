"""Rules on the variables: conditions that every proposed design meets."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distopt.core.arrays import Bools, Floats
from distopt.core.expressions import Expression
from distopt.core.terms import Assumed, Columns, Constant, Equal, Extreme, Term
from distopt.core.variables import Fidelity, Fixed, Variable


@dataclass(frozen=True)
class Clause:
    """One of the things that a rule asks: that `gap` be 0 if `is_equality`, else at most 0."""

    residual: Term
    gap: Term
    is_equality: bool
    has_inside: bool  # Whether a design can be aimed a little past the edge.


class Rule(Expression):
    """One condition, such as `ribs * thickness <= 30`, `a + b + c == 1` or `x < y or k == 'a'`.

    Its residual is positive by how much it is broken, so that designs can be moved to meet it.
    Fixed variables are constants in it, and so are not among its `names`. A comparison that
    needs the value of an inactive variable counts in the rule's favour.
    """

    kind = "rule"
    example = "a + b <= 3"
    lenient = True

    def __init__(
        self,
        text: str,
        variables: Mapping[str, Variable | Fixed],
        formulas: Mapping[str, Expression] | None = None,
    ) -> None:
        super().__init__(text, variables, formulas)
        if not any(name in variables or name in self._formulas for name in self._mentioned()):
            raise self._error("it names no variable")
        for name in self._mentioned():
            if isinstance(variables.get(name), Fidelity):
                raise self._error(f"{name!r} is a fidelity, and a design is allowed at all or none")
        self.clauses = _clauses(self.term)

    def _compile(self, tree: ast.expr) -> Term:
        self._wanted = _wanted(tree, self.lenient)
        return self._condition(tree, 0)

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr, depth: int) -> Term:
        wanted = self._wanted.pop(left, None)
        term = super()._compare(op, left, right, depth)
        names = [name for name in self._names_in(left, right) if self._is_conditional(name)]
        if wanted is None or not names:
            return term
        is_text = self._is_text(left) or self._is_text(right)
        return Assumed(term, names, -1.0 if wanted else 1.0, is_text)

    def _is_conditional(self, name: str) -> bool:
        return bool(getattr(self._variables[name], "when", None))

    def _constant(self, name: str) -> Fixed | None:
        variable = self._variables[name]
        return variable if isinstance(variable, Fixed) and not variable.when else None

    def _mentioned(self) -> list[str]:
        return [node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)]

    def _name(self, name: str) -> Term:
        if variable := self._constant(name):
            return Constant(float(variable.value))
        return super()._name(name)

    def _options(self, name: str) -> Callable[[Columns], Any]:
        if variable := self._constant(name):
            return lambda columns: variable.value
        return super()._options(name)

    def _written_out(self, name: str, depth: int) -> Term:
        for raw in self._formulas[name].names - self._variables.keys() - self._formulas.keys():
            raise self._error(
                f"the formula {name!r} needs the output {raw!r}, which is known only after a run. "
                "Make it a constraint"
            )
        return super()._written_out(name, depth)

    def residual(self, columns: Columns) -> Floats:
        """(q,) at most 0 where the rule holds; infinite where it is undefined."""
        with np.errstate(all="ignore"):
            residual = self.term.value(columns)
        return np.where(np.isnan(residual), np.inf, residual)

    def holds(self, columns: Columns) -> Bools:
        return self.residual(columns) <= 0

    def gap(self, columns: Columns) -> Floats:
        """(q,) left less right for a plain equality, and otherwise the residual."""
        term = self.clauses[0].gap if len(self.clauses) == 1 else self.term
        with np.errstate(all="ignore"):
            return np.asarray(term.value(columns), dtype=float)


class Condition(Rule):
    """A variable's `when`. A comparison that needs an inactive variable counts against it.

    Fixed variables are read from the design, since a stored run may have had other values.
    """

    kind = "condition"
    example = "shape == 'tapered'"
    lenient = False

    def _constant(self, name: str) -> None:
        return None


def _wanted(node: ast.expr, truth: bool) -> dict[ast.expr, bool]:
    """For each comparison, known by its left side, the outcome that gives the whole this truth."""
    match node:
        case ast.BoolOp(_, parts):
            return {left: v for part in parts for left, v in _wanted(part, truth).items()}
        case ast.UnaryOp(ast.Not(), part):
            return _wanted(part, not truth)
        case ast.Compare(left, _, rights):
            return dict.fromkeys([left, *rights[:-1]], truth)
    return {node: truth}


def _clauses(residual: Term) -> list[Clause]:
    if isinstance(residual, Extreme) and residual.join is np.maximum:
        return [clause for term in residual.terms for clause in _clauses(term)]
    if isinstance(residual, Equal):
        return [Clause(residual, residual.difference, is_equality=True, has_inside=False)]
    if isinstance(residual, Assumed) and isinstance(residual.term, Equal):
        gap = replace(residual, term=residual.term.difference, instead=0.0)
        return [Clause(residual, gap, is_equality=True, has_inside=False)]
    return [
        Clause(residual, residual, is_equality=False, has_inside=not _offers_equality(residual))
    ]


def _offers_equality(term: Term) -> bool:
    term = term.term if isinstance(term, Assumed) else term
    return isinstance(term, Equal) or any(map(_offers_equality, getattr(term, "terms", ())))
