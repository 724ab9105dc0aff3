"""The optimisation methods, by name."""

import dataclasses
import importlib
from collections.abc import Mapping
from typing import Any

from distopt.errors import InputError, near_miss
from distopt.methods.base import Method

# Imported on use, since some need scikit-learn.
CLASSES = {
    "bayes": "distopt.methods.bayes:Bayes",
    "adaptive": "distopt.methods.adaptive:Adaptive",
    "guided-ga": "distopt.methods.genetic.guided:GuidedGA",
    "nsga2": "distopt.methods.genetic.nsga2:NSGA2",
    "sobol": "distopt.methods.sobol:Sobol",
}


def method_class(name: str) -> type[Method[Any]]:
    if not isinstance(name, str) or name not in CLASSES:
        raise InputError(f"There is no method {name!r}. {near_miss(name, CLASSES)}")
    module, attribute = CLASSES[name].split(":")
    found: type[Method[Any]] = getattr(importlib.import_module(module), attribute)
    return found


def resolve(method: str | Method[Any]) -> Method[Any]:
    """`method` itself, or the method of that name with its default options."""
    return method if isinstance(method, Method) else method_class(method)()


def from_table(table: Mapping[str, Any]) -> str | Method[Any]:
    """The method that a table of name and options describes, or its name if that is all."""
    options = dict(table)
    name: str = options.pop("name", "bayes")
    kind = method_class(name)
    if isinstance(options.get("options"), dict):
        options |= options.pop("options")
    known = _option_names(kind)
    for key in (key for key in options if key not in known):
        raise InputError(f"{name} has no option {key!r}. {near_miss(key, known)}".strip())
    options = {key: tuple(v) if isinstance(v, list) else v for key, v in options.items()}
    return kind(**options) if options else name


def as_table(method: Method[Any]) -> dict[str, Any]:
    return {"name": method.name} | {name: getattr(method, name) for name in _option_names(method)}


def _option_names(method: Any) -> list[str]:
    fields = dataclasses.fields(method) if dataclasses.is_dataclass(method) else ()
    return [field.name for field in fields if field.init]
