"""Conditions on a table's columns, in the language of rules."""

import keyword
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from distopt.analysis.columns import unused
from distopt.analysis.table import column, is_numeric
from distopt.core.arrays import Bools
from distopt.core.problem import Problem
from distopt.core.rules import Condition
from distopt.core.variables import MAX_CHOICES, Choice, Real, Variable
from distopt.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def meeting(table: pa.Table, problem: Problem, texts: Sequence[str]) -> tuple[Bools, set[str]]:
    """(n,) the rows that meet all the conditions, and the columns that those name."""
    names = _aliases(table.column_names)
    kinds = {alias: _kind(table[name], name, problem) for alias, name in names.items()}
    met, named = np.ones(len(table), dtype=bool), set()
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"A limit must be text, such as 'mass <= 10', not {text!r}.")
        try:
            rule = Condition(_aliased(text, names), kinds)
        except InputError as error:
            message = (
                str(error).replace("The condition", "The limit").replace("no variable", "no column")
            )
            for alias in sorted(names, key=len, reverse=True):
                message = message.replace(alias, names[alias])
            raise InputError(message) from None
        met &= rule.holds({a: values_of(table[names[a]], kinds[a]) for a in rule.names})
        named |= {names[alias] for alias in rule.names}
    return met, named


def spelled(name: str) -> str:
    """A column's name as a condition can always hold it."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"`{name}`"


def _aliases(names: Sequence[str]) -> dict[str, str]:
    """A name that Python can parse for each column, such as "max stress" or "yield"."""
    aliases = {}
    for i, name in enumerate(names):
        aliases[name if spelled(name) == name else unused(f"_{i}_", names)] = name
    return aliases


def _aliased(text: str, names: dict[str, str]) -> str:
    """Awkward names may stand bare or in backticks. Quoted choices are left alone."""
    spellings = {f"`{name}`": alias for alias, name in names.items()}
    for alias, name in names.items():
        # Bare, a name like "2" or "or" would change what the condition means.
        if alias != name and re.search(r"[^\W\d]", name) and name not in ("and", "or", "not", "in"):
            spellings[name] = alias
    options = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    pattern = rf"(?<!\w)(?:{options})(?!\w)|{_QUOTED}"
    return re.sub(pattern, lambda found: spellings.get(found[0], found[0]), text)


def _kind(values: pa.ChunkedArray, name: str, problem: Problem) -> Variable:
    if name in problem.space.variables:
        return problem.space.variables[name]
    if is_numeric(values):
        return Real(0, 1)
    if pa.types.is_boolean(values.type):
        return Choice([True, False])
    return Choice(values.unique().drop_null().to_pylist()[:MAX_CHOICES] or [""])


def values_of(values: pa.ChunkedArray, kind: Variable) -> Any:
    if not isinstance(kind, Choice):
        return np.array(values.to_pylist(), dtype=float)
    # A table holds choices of mixed types as text.
    choices = dict(zip(column(list(kind.choices)).to_pylist(), kind.choices, strict=True))
    return np.array([choices.get(value, value) for value in values.to_pylist()], dtype=object)
