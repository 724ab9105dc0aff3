"""An append-only table in the object store: one writer, and readers that keep a cursor."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray

CHUNK_ROWS = 256


@dataclass(frozen=True)
class Update:
    """What a reader lacks: sealed chunks by reference, and the unsealed tail by value."""

    chunks: list["ray.ObjectRef[Any]"]
    tail: pa.Table | None

    def read(self) -> tuple[list[pa.Table], list[pa.Table]]:
        """The chunks, without copying, and the tail if there is one."""
        return ray.get(self.chunks), [] if self.tail is None else [self.tail]


class ChunkLog:
    """The chunks belong to the process that appends, and last as long as it does."""

    def __init__(self) -> None:
        self.rows = 0
        self._chunks: list[ray.ObjectRef[Any]] = []
        self._tail: pa.Table | None = None

    def __len__(self) -> int:
        """The number of sealed chunks: the cursor of a reader that is up to date."""
        return len(self._chunks)

    def append(self, table: pa.Table) -> None:
        self.rows += len(table)
        tail = table if self._tail is None else pa.concat_tables([self._tail, table])
        self._tail = tail.combine_chunks()
        if len(tail) >= CHUNK_ROWS:
            self._chunks.append(ray.put(self._tail))
            self._tail = None

    def since(self, cursor: int) -> Update:
        return Update(self._chunks[cursor:], self._tail)
