"""Rules on the inputs: arithmetic conditions, parsed without `eval` and run on whole arrays."""

import ast
import functools
import itertools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from distopt.arrays import Bools, Floats
from distopt.errors import InputError, near_miss
from distopt.variables import Choice, Variable

MAX_LENGTH = 10_000
MAX_DEPTH = 200

Columns = Mapping[str, Any]
_Term = Callable[[Columns], Any]

_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[str, Any] = {
    name: getattr(np, name)
    for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "floor", "ceil")
} | {"radians": np.radians, "degrees": np.degrees}
_REDUCTIONS: dict[str, Any] = {"min": np.minimum, "max": np.maximum}
# Forgives 0.1 + 0.2 <= 0.3, relative to the size of the numbers compared.
_ROUNDING = 1e-14
_EQUAL = 2e-11


class Rule:
    """One condition, such as `ribs * thickness <= 30`, `a + b + c == 1` or `x < y or k == 'a'`.

    Its residual is positive by how much it is broken, so that designs can be moved to meet it.
    """

    def __init__(self, text: str, variables: Mapping[str, Variable]) -> None:
        if not isinstance(text, str):
            raise InputError(f"A rule must be text, such as 'a + b <= 3', not {text!r}.")
        if len(text) > MAX_LENGTH:
            raise InputError(f"A rule has {len(text)} characters; the limit is {MAX_LENGTH}.")
        self.text = text
        self.names: set[str] = set()
        self._variables = variables
        try:
            tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise self._error(f"it cannot be read ({cause}). Write it like 'a + b == 3'") from None
        self._residual = self._condition(tree, 0)
        # The signed gap of a plain equality is smooth where its residual has a kink.
        self.is_equality = isinstance(tree, ast.Compare) and list(map(type, tree.ops)) == [ast.Eq]
        self._gap = self._residual
        if isinstance(tree, ast.Compare) and self.is_equality:
            self.is_equality = not self._is_text(tree.left)
            if self.is_equality:
                self._gap = self._number(ast.BinOp(tree.left, ast.Sub(), tree.comparators[0]), 0)
        if not self.names:
            raise self._error("it names no variable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Rule, (self.text, self._variables)

    def residual(self, columns: Columns) -> Floats:
        """(q,) at most 0 where the rule holds; infinite where it is undefined."""
        with np.errstate(all="ignore"):
            residual = self._residual(columns)
        return np.where(np.isnan(residual), np.inf, residual)

    def holds(self, columns: Columns) -> Bools:
        return self.residual(columns) <= 0

    def gap(self, columns: Columns) -> Floats:
        """(q,) what a repair drives to 0: signed for an equality, else the residual."""
        with np.errstate(all="ignore"):
            return np.asarray(self._gap(columns), dtype=float)

    def _error(self, cause: str) -> InputError:
        shown = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        return InputError(f"The rule {shown!r} is wrong: {cause.rstrip('.')}.".replace("?.", "?"))

    def _deeper(self, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep")
        return depth + 1

    def _condition(self, node: ast.expr, depth: int) -> _Term:
        depth = self._deeper(depth)
        match node:
            case ast.BoolOp(op, values):
                join = np.maximum if isinstance(op, ast.And) else np.fmin
                return _fold(join, [self._condition(value, depth) for value in values])
            case ast.UnaryOp(ast.Not(), operand):
                return _negated(self._condition(operand, depth))
            case ast.Compare(left, ops, rights):
                pairs = zip(ops, itertools.pairwise([left, *rights]), strict=True)
                return _fold(np.maximum, [self._compare(op, *pair, depth) for op, pair in pairs])
            case ast.Name(name) if set(self._choices(name)) == {True, False}:
                return self._compare(ast.Eq(), node, ast.Constant(True), depth)
        raise self._error(f"{ast.unparse(node)[:60]!r} is not a comparison such as 'a <= 3'")

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr, depth: int) -> _Term:
        match op:
            case ast.NotEq():
                return _negated(self._compare(ast.Eq(), left, right, depth))
            case ast.NotIn():
                return _negated(self._compare(ast.In(), left, right, depth))
            case ast.In() if isinstance(right, ast.List | ast.Tuple | ast.Set) and right.elts:
                return _fold(np.fmin, [self._compare(ast.Eq(), left, e, depth) for e in right.elts])
            case ast.Eq() if self._is_text(left) or self._is_text(right):
                a, b = self._label(left, right), self._label(right, left)
                return lambda columns: np.where(a(columns) == b(columns), -1.0, 1.0)
            case ast.Gt() | ast.GtE():
                left, right = right, left
            case ast.Eq() | ast.Lt() | ast.LtE():
                pass
            case _:
                raise self._error("compare with <, <=, >, >=, ==, != or `in [...]`")
        a, b = self._number(left, depth), self._number(right, depth)
        used = [n.id for side in (left, right) for n in ast.walk(side) if isinstance(n, ast.Name)]
        terms = [self._number(ast.Name(name), depth) for name in used if name in self._variables]

        def residual(columns: Columns) -> Any:
            x, y = a(columns), b(columns)
            size = np.maximum(np.abs(x), np.abs(y))
            if isinstance(op, ast.Eq):
                # Against 0, only the variables tell how large rounding errors are.
                terms_size = sum(np.abs(term(columns)) for term in terms)
                return np.abs(x - y) - _EQUAL * np.where((x == 0) | (y == 0), terms_size, size)
            if isinstance(op, ast.Lt | ast.Gt):
                return x - y + _ROUNDING * size + np.finfo(float).tiny
            return x - y - _ROUNDING * size

        return residual

    def _choices(self, name: str) -> Collection[Any]:
        variable = self._variables.get(name)
        return variable.choices if isinstance(variable, Choice) else ()

    def _is_text(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return any(isinstance(choice, str) for choice in self._choices(node.id))
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    def _label(self, node: ast.expr, other: ast.expr) -> _Term:
        match node, other:
            case ast.Name(name), _ if self._choices(name):
                self.names.add(name)
                return lambda columns: columns[name]
            case ast.Name(name), _ if name not in self._variables:
                hint = near_miss(name, self._variables)
                raise self._error(f"there is no variable {name!r} (quote a choice). {hint}")
            case ast.Constant(value), ast.Name(name) if self._choices(name):
                if value not in self._choices(name):
                    known = list(self._choices(name))[:20]
                    raise self._error(f"{value!r} is not a choice of {name!r}, which has {known}")
                return lambda columns: value
            case ast.Constant(), ast.Name():
                return self._label(other, node)
        raise self._error("text can only be compared with a choice")

    def _number(self, node: ast.expr, depth: int) -> _Term:
        depth = self._deeper(depth)
        match node:
            case _ if self._is_text(node):
                raise self._error(f"{ast.unparse(node)} is text, so compare it with == or !=")
            case ast.Constant(int() | float() as value) if abs(value) < 1e308:
                return lambda columns: np.float64(value)
            case ast.Name(name) if name in self._variables:
                self.names.add(name)
                return lambda columns: np.asarray(columns[name], dtype=float)
            case ast.Name("pi"):
                return lambda columns: np.float64(math.pi)
            case ast.Name(name):
                hint = near_miss(name, self._variables)
                raise self._error(f"there is no variable {name!r}. {hint}")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                term = self._number(operand, depth)
                return term if isinstance(sign, ast.UAdd) else lambda columns: -term(columns)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                terms = [self._number(left, depth), self._number(right, depth)]
                return _fold(_OPERATORS[type(op)], terms)
            case ast.BinOp(_, ast.BitXor(), _):
                raise self._error("write a power as ** and not as ^")
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                term = self._number(argument, depth)
                return lambda columns: _FUNCTIONS[name](term(columns))
            case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _REDUCTIONS:
                return _fold(_REDUCTIONS[name], [self._number(a, depth) for a in arguments])
            case ast.Compare() | ast.BoolOp():
                condition = self._condition(node, depth)
                return lambda columns: np.where(condition(columns) <= 0, 1.0, 0.0)
        known = ", ".join([*_FUNCTIONS, *_REDUCTIONS])
        raise self._error(f"{ast.unparse(node)[:60]!r} is not arithmetic or one of {known}")


def _fold(join: Any, terms: list[_Term]) -> _Term:
    return lambda columns: functools.reduce(join, [term(columns) for term in terms])


def _negated(condition: _Term) -> _Term:
    return lambda columns: np.finfo(float).tiny - condition(columns)
