"""What a Python simulator's results depend on: its code, and the plain values that it reads."""

import argparse
import ast
import dataclasses
import dis
import enum
import functools
import hashlib
import numbers
from collections.abc import Iterator
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from distopt.simulators.local_code import Source, imported_names, is_local, local_sources, parse

_MAX_DEPTH = 40
_BUILT_IN = (BuiltinFunctionType, np.ufunc)
_PLAIN = (str, bytes, numbers.Number, np.generic, type(None), enum.Enum, PurePath, range)


class Dependencies:
    """Walks from `root` through everything local that it refers to.

    `parts` maps a readable name to a digest. Comments, layout and docstrings do not count.
    """

    def __init__(self, root: object) -> None:
        self.parts: dict[str, str] = {}
        self._modules: set[str] = set()
        self._late_imports: set[str] = set()
        self._seen: dict[tuple[int, frozenset[str]], tuple[object, str]] = {}
        self._note("the simulator itself", self._describe(root, 0))

    def late_parts(self) -> dict[str, str]:
        """As `parts`, for the local modules that functions import only when they run."""
        sources = local_sources(self._late_imports).items()
        return {f"module {name}": _digest(ast.dump(parse(s.text))) for name, s in sources}

    def sources(self) -> dict[str, Source]:
        return local_sources(self._modules | self._late_imports)

    def _note(self, name: str, description: str) -> None:
        self.parts[name] = _digest(self.parts.get(name, "") + description)

    def _describe(self, value: Any, depth: int, used: frozenset[str] = frozenset()) -> str:
        """`used` are the attribute names that the code which reads this value mentions."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if not isinstance(value, ModuleType | SimpleNamespace | argparse.Namespace):
            used = frozenset()
        if (key := (id(value), used)) not in self._seen:
            # Holding the value keeps its id from being reused.
            self._seen[key] = value, "cycle"
            if depth < _MAX_DEPTH:
                self._seen[key] = value, _digest(self._compound(value, depth + 1, used))
        return self._seen[key][1]

    def _compound(self, value: Any, depth: int, used: frozenset[str]) -> str:
        def each(*values: object) -> str:
            return ",".join(self._describe(item, depth) for item in values)

        match value:
            case FunctionType():
                return self._function(value, depth)
            case MethodType():
                return each(value.__func__, value.__self__)
            case functools.partial():
                return each(value.func, value.args, value.keywords)
            case staticmethod() | classmethod():
                return each(value.__func__)
            case property():
                return each(value.fget)
            case functools.cached_property():
                return each(value.func)
            case ModuleType() if is_local(value.__name__):
                self._modules.add(value.__name__)
                for name in sorted(used & vars(value).keys()):
                    self._read(f"{value.__name__}.{name}", vars(value)[name], depth, used)
                return "module"
            case ModuleType():
                return value.__name__
            case SimpleNamespace() | argparse.Namespace():
                return each({k: v for k, v in vars(value).items() if k in used or not used})
            case type() if is_local(value.__module__):
                self._modules.add(value.__module__)
                for name, member in sorted(vars(value).items()):
                    if isinstance(member, FunctionType) or not name.startswith(("__", "_abc")):
                        self._read(f"{value.__name__}.{name}", member, depth, frozenset())
                return each(*value.__bases__)
            case type():
                return value.__qualname__
            case list() | tuple():
                return each(*value)
            case set() | frozenset():
                return ",".join(sorted(map(each, value)))
            case dict():
                return each(*value.keys(), *value.values())
            case _ if hasattr(type(value), "__array__"):
                return _array(value)
        state = dict(getattr(value, "__dict__", {}))
        if "__wrapped__" in state:
            return each(state["__wrapped__"])
        if dataclasses.is_dataclass(value):
            state = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        elif not is_local(type(value).__module__):
            # A library's object may hold handles and counters; its arrays are its data.
            kept = (*_PLAIN, np.ndarray, tuple, FunctionType) if callable(value) else np.ndarray
            state = {name: item for name, item in state.items() if isinstance(item, kept)}
        for name, item in sorted(state.items()):
            self._read(f"{type(value).__name__}.{name}", item, depth, frozenset())
        return each(type(value), value.__name__ if isinstance(value, _BUILT_IN) else None)

    def _function(self, function: FunctionType, depth: int) -> str:
        local = is_local(function.__module__) or depth == 1
        codes = list(_nested(function.__code__))
        used = frozenset(name for code in codes for name in code.co_names)
        for name, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            try:
                content = cell.cell_contents
            except ValueError:  # Not assigned yet.
                continue
            if local or callable(content):
                self._read(name, content, depth, used)
        if not local:
            return function.__qualname__
        self._modules.add(function.__module__)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        for name in sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"}):
            if name in function.__globals__ and name not in ("__file__", "__name__"):
                self._read(name, function.__globals__[name], depth, used)
        for i, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, names = [s.argval for s in steps[:i] if s.opname != "EXTENDED_ARG"][-2:]
                package = function.__globals__.get("__package__")
                self._late_imports.update(imported_names(step.argval, level, names or (), package))
        program = [self._step(code, s, depth) for code in codes for s in dis.get_instructions(code)]
        defaults = self._describe([function.__defaults__, function.__kwdefaults__], depth)
        self._note(function.__name__, repr(program) + defaults)
        return function.__name__

    def _step(self, code: CodeType, step: dis.Instruction, depth: int) -> str:
        operand = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        return step.opname + (
            "" if isinstance(operand, CodeType) else self._describe(operand, depth)
        )

    def _read(self, name: str, value: object, depth: int, used: frozenset[str]) -> None:
        self._note(name, self._describe(value, depth, used))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _array(value: Any) -> str:
    try:
        array = np.asarray(value)
    except Exception:  # A tensor on a GPU, say.
        return type(value).__name__
    data = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return f"{array.dtype}{array.shape}{hashlib.sha256(data).hexdigest()}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
