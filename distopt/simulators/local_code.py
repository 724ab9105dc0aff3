"""Finding the user's own modules, which other nodes do not have installed."""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: str | None  # None for a package that is only a directory.
    text: bytes
    is_package: bool


def is_local(name: str | None) -> bool:
    """Whether this loaded module is the user's, and not Python's, distopt's or an installed one."""
    if name == "__main__" or name not in sys.modules:
        return name is not None
    spec = getattr(sys.modules[name], "__spec__", None)
    return isinstance(spec, ModuleSpec) and _is_local(spec)


def local_sources(names: Iterable[str]) -> dict[str, Source]:
    """The source of those modules that are local, and of all local ones that they can import."""
    sources: dict[str, Source] = {}
    todo, seen = list(names), {"", "__main__"}
    while todo:
        if (name := todo.pop()) in seen:
            continue
        seen.add(name)
        if not (spec := _find(name)) or not _is_local(spec):
            continue
        text = Path(spec.origin).read_bytes() if spec.origin else b""
        sources[name] = Source(spec.origin, text, spec.submodule_search_locations is not None)
        todo += [name.rpartition(".")[0], *_imports(text, spec.parent)]
    return sources


def parse(text: bytes) -> ast.Module:
    """An empty module for one that does not compile: importing it will report that."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.parse("")


def imported_names(module: str, level: int, names: Iterable[str], package: str | None) -> list[str]:
    """The modules that `from <level dots><module> import <names>` may load."""
    try:
        base = importlib.util.resolve_name("." * level + module, package)
    except ImportError:
        return []
    return [base, *(f"{base}.{name}" for name in names)]


def _imports(text: bytes, package: str | None) -> list[str]:
    found = []
    for node in ast.walk(parse(text)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names]
            found += imported_names(node.module or "", node.level, names, package)
    return found


def _find(name: str) -> ModuleSpec | None:
    """As `importlib.util.find_spec`, but without running the parent packages."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return importlib.util.find_spec(name)
    spec = _find(parent)
    if not spec or not spec.submodule_search_locations:
        return None
    if found := PathFinder.find_spec(last, list(spec.submodule_search_locations)):
        found.name = name
    return found


def _is_local(spec: ModuleSpec) -> bool:
    if spec.name.partition(".")[0] == "distopt":
        return False
    if spec.origin:
        return spec.origin.endswith(".py") and _is_users(spec.origin)
    return any(map(_is_users, spec.submodule_search_locations or ()))


@functools.cache
def _is_users(location: str) -> bool:
    path = Path(location).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _libraries())) and path.exists()


@functools.cache
def _libraries() -> list[Path]:
    return [Path(p).resolve() for p in (sysconfig.get_path("stdlib"), *site.getsitepackages())]
