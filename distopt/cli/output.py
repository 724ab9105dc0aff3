"""Results on standard output: aligned text for people, JSON for programs."""

import json
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distopt.core.text import digits_apart, printable
from distopt.errors import InputError

if TYPE_CHECKING:
    from distopt.result import Result

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The study's directory.")]
Force = Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")]
_DIGITS = 7


def workers_of(text: str | None) -> Any:
    """A number, or else the text as it is, for the option's own check."""
    return int(text) if text and text.lstrip("-").isdecimal() else text


def check_free(file: Path, *, force: bool) -> None:
    """It may be the user's own table of earlier runs, or an export with notes added."""
    if file.is_file() and not force:
        raise InputError(f"{file} exists. Give another name, or --force to replace it.")


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keeps what the user's code prints, and the programs that it starts, out of the result."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def print_json(value: object) -> None:
    print(json.dumps(_strict(value), indent=2))


def print_rows(
    rows: Sequence[Mapping[str, Any]],
    columns: Sequence[str] | None = None,
    among: Sequence[Mapping[str, Any]] = (),
) -> None:
    """A table that never wraps or cuts a value, whatever the terminal's width.

    It has the digits to tell its rows from each other, and from those that they are `among`.
    """
    from rich.cells import cell_len

    if not rows:
        return
    padded = []
    for name in columns or rows[0]:
        digits = digits_apart((row.get(name) for row in (*rows, *among)), _DIGITS)
        cells = [_cell(name, digits), *(_cell(row.get(name), digits) for row in rows)]
        width, text = max(map(cell_len, cells)), any(isinstance(r.get(name), str) for r in rows)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        padded.append([c + gap if text else gap + c for c, gap in zip(cells, gaps, strict=True)])
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)))


def print_front(result: "Result", *, as_json: bool) -> None:
    rows = result.front_rows()
    if as_json:
        print_json(
            {
                "directory": str(result.directory),
                "stopped": result.stopped,
                "counts": result.counts,
                "hypervolume": result.hypervolume,
                "reference": result.reference,
                "accounting": result.accounting and result.accounting.as_dict(),
                "front": rows,
            }
        )
    else:
        print_rows(rows, design_columns(result, rows))


def design_columns(result: "Result", rows: list[dict[str, Any]]) -> list[str]:
    """What to show of trials: also their labels, and their versions if the study mixes any."""
    columns = ["id", *result.problem.variables, *result.output_columns]
    if any(row.get("trial_label") for row in rows):
        columns.append("trial_label")
    if len({record.version for record in result.records} - {None}) > 1:
        columns.append("trial_version")
    return list(dict.fromkeys(columns))


def _cell(value: object, digits: int) -> str:
    text = f"{value:.{digits}g}" if isinstance(value, float) else "" if value is None else value
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
