"""Sending the user's code to actors on nodes that do not have it."""

import importlib.abc
import importlib.util
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Self

from ray import cloudpickle

from distopt.errors import InputError, SetupError
from distopt.simulators.fingerprint import Dependencies
from distopt.simulators.local_code import Source, is_local

# Ray sets these for each actor, from the resources that it holds.
_PER_ACTOR = ("RAY_", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Parcel:
    """An object as it is now on the driver, with the source of the local modules it may import."""

    pickled: bytes
    sources: Mapping[str, Source]
    directory: str
    path: Sequence[str]
    environment: Mapping[str, str]
    expected: Mapping[str, str] | None  # Its fingerprint, if workers rebuild it from source.

    @classmethod
    def pack(cls, contents: object, code: object, what: str, *, same_machine: bool) -> Self:
        """`code` is the part of `contents` that the user wrote."""
        dependencies = Dependencies(code)
        expected = None
        try:
            pickled = _pickle_by_value(contents)
        except Exception:
            # A module holds something like a loaded library; workers can import it afresh.
            expected = dependencies.parts
            try:
                pickled = cloudpickle.dumps(contents)
            except Exception as error:
                raise InputError(
                    f"{what} cannot be sent to other processes: {error}. Open files, locks and "
                    "connections in the `__init__` of a simulator class, or use workers=0."
                ) from error
        # The embedded Ray may have been started long ago, in other surroundings.
        variables = os.environ.items() if same_machine else ()
        environment = {name: text for name, text in variables if not name.startswith(_PER_ACTOR)}
        path = list(sys.path) if same_machine else []
        return cls(pickled, dependencies.sources(), str(Path.cwd()), path, environment, expected)

    def unpack(self) -> Any:
        with suppress(OSError):
            os.chdir(self.directory)
        os.environ.update(self.environment)
        sys.path[:0] = self.path
        sys.meta_path.insert(0, _SourceFinder(self.sources))
        return pickle.loads(self.pickled)

    def check(self, code: object) -> None:
        """Refuse `code` if importing it afresh lost what the user's program had set."""
        if self.expected is None:
            return
        found = Dependencies(code).parts
        if names := [name for name, part in self.expected.items() if found.get(name) != part]:
            raise SetupError(
                f"The simulator's module cannot be pickled, and importing it gives another "
                f"{', '.join(names[:8])} than your program has. Pass such values as arguments "
                "with functools.partial, or reload the module if you have edited it."
            )


def _pickle_by_value(contents: object) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            wanted = name != "__main__" and name not in registered and is_local(name)
            if wanted and isinstance(module, ModuleType) and module.__name__ == name:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(contents))


class _SourceFinder(importlib.abc.MetaPathFinder):
    """Imports from the parcel, under the paths that the files have on the driver."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not (source := self._sources.get(name)):
            return None
        if source.path is None:
            return ModuleSpec(name, None, is_package=True)
        loader = _ParcelLoader(name, source.path, source.text)
        return importlib.util.spec_from_file_location(name, source.path, loader=loader)


class _ParcelLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, text: bytes) -> None:
        super().__init__(name, path)
        self._text = text

    def get_code(self, name: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)
