"""Commands that read a study."""

import dataclasses
import gc
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distopt.cli.output import (
    AsJson,
    Directory,
    design_columns,
    print_front,
    print_json,
    print_rows,
)
from distopt.core.text import clipped, counted, duration, printable
from distopt.errors import InputError, listed

if TYPE_CHECKING:
    from distopt.result import Result

_WATCH_SECONDS = 2.0
_LISTED = 5
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def front(directory: Directory, as_json: AsJson = False) -> None:
    """Print the Pareto front of a finished or running study."""
    result = _read(directory)
    print(printable(result.summary()), file=sys.stderr)
    print_front(result, as_json=as_json)


def pick(
    directory: Directory,
    where: Annotated[
        list[str] | None, typer.Option(help='A limit such as "mass <= 10".', metavar="LIMIT")
    ] = None,
    weights: Annotated[
        list[str] | None, typer.Option(help="As in mass=2,stiffness=1.", metavar="NAME=W,...")
    ] = None,
    best: Annotated[
        str | None, typer.Option(help="The one objective that matters.", metavar="NAME")
    ] = None,
    count: Annotated[
        int, typer.Option(help="A well-spread shortlist of this many.", metavar="N")
    ] = 1,
    as_json: AsJson = False,
) -> None:
    """Recommend a simulated, feasible design: by default the knee of the front."""
    from distopt.analysis import pick as choosing

    result = _read(directory)
    wishes: dict[str, Any] = {"where": where, "weights": _weights(weights), "best": best}
    picked = choosing.pick(result.feasible, result.judged, count, **wishes)
    rows = picked.designs.to_pylist()
    limited = " within the limits" if where else ""
    spread = f" It is followed by {len(rows) - 1} spread over the front." if len(rows) > 1 else ""
    print(printable(f"Trial {rows[0]['id']}: {picked.why}{limited}.{spread}"), file=sys.stderr)
    for caveat in result.caveats:
        print(printable(caveat), file=sys.stderr)
    if as_json:
        print_json(rows)
    else:
        print_rows(rows, design_columns(result, rows), among=result.front_rows())


def status(
    directory: Directory,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until the study ends.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how far a study has come, without disturbing it."""
    redraw = watch and not as_json and sys.stdout.isatty()
    last = None
    with suppress(KeyboardInterrupt):
        while True:
            began = time.monotonic()
            result = _read(directory)
            assert result.ledger
            # When writing to a file, print only if something has changed.
            news = len(result.records), len(result.ledger.attempts), result.ledger.running
            if redraw or news != last:
                if redraw:
                    print(_CLEAR_SCREEN, end="")
                elif last and not as_json:
                    print()
                _print_status(result, as_json=as_json)
                sys.stdout.flush()
            if not (watch and result.ledger.running):
                return
            last = news
            gc.unfreeze()
            time.sleep(max(_WATCH_SECONDS, 20 * (time.monotonic() - began)))


def report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="A study, or several to compare.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="By default DIR/report.html, or comparison.html.", metavar="FILE"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a finished or running study as one HTML file that opens offline."""
    from distopt.report.write import write_report

    path = write_report(directories, out)
    if as_json:
        print_json({"report": str(path)})
    else:
        print(printable(path))


def report_after_run(result: "Result", *, quiet: bool) -> None:
    """The results are stored and printed by now, so nothing here may fail the run."""
    sys.stdout.flush()
    try:
        from distopt.report.write import write_report

        message = f"Report: {write_report(result)}"
    except (Exception, KeyboardInterrupt) as error:
        cause = str(error) or type(error).__name__
        message, quiet = f"No report was written ({cause}); `distopt report` tries again.", False
    if not quiet:
        print(printable(message), file=sys.stderr)


def _read(directory: Path) -> "Result":
    """Load a study without garbage collection, which is slow and would find nothing to free."""
    gc.disable()
    try:
        from distopt.result import load

        result = load(directory)
        gc.freeze()
        return result
    finally:
        gc.enable()


def _print_status(result: "Result", *, as_json: bool) -> None:
    from distopt.study import inbox

    standing, spent = result.standing, result.accounting
    assert standing and spent and result.ledger and result.directory
    groups = _failures(result)
    requests = [
        str(request)
        for request in inbox.waiting(result.directory).values()
        if result.ledger.running or not isinstance(request, inbox.Stop)
    ]
    if as_json:
        print_json(
            {
                "directory": str(result.directory),
                **dataclasses.asdict(standing),
                "counts": result.counts,
                "on_front": len(result.judged.front),
                "hypervolume": result.hypervolume,
                "reference": result.reference,
                "caveats": result.caveats,
                "requests": requests,
                "failures": groups,
                "accounting": spent.as_dict(),
            }
        )
        return
    first = (
        f"{result.directory}: {standing.detail}, {standing.done} of {standing.budget} trials done"
    )
    if standing.seconds_left is not None:
        first += f", about {duration(standing.seconds_left)} left"
    resume = " The command that started it resumes it." if standing.state == "stopped" else ""
    print(printable(f"{first}.{resume}\n{result.summary()}"))
    if result.ledger.driver_runs:
        print(spent)
    if running := sorted(standing.running, key=lambda run: -run.seconds):
        ages = [f"trial {run.id} for {duration(run.seconds)}" for run in running[:_LISTED]]
        more = f", and {len(running) - _LISTED} more" if len(running) > _LISTED else ""
        print(f"Running: {', '.join(ages)}{more}.")
    if requests:
        print(f"Requests that wait: {listed(requests, '; ')}.")
    if groups:
        print()
        rows = [
            group
            | {"trials": group["count"], "reason": clipped(group["reason"], 120)}
            | {"see": next(iter(group["logs"]), group["directory"])}
            for group in groups[:_LISTED]
        ]
        kept = ["see"] * any(row["see"] for row in rows)
        print_rows(rows, ["trials", "status", "reason", "example", *kept])
        if len(groups) > _LISTED:
            print(f"and {counted(len(groups) - _LISTED, 'other reason')}")


def _failures(result: "Result") -> list[dict[str, Any]]:
    """Each reason, with the directory and logs of its example's last attempt."""
    from distopt.analysis.files import files_of

    assert result.ledger
    last, groups = {attempt.trial_id: attempt for attempt in result.ledger.attempts}, []
    for group in result.failures:
        attempt = last.get(group.example)
        files = files_of(attempt, result.directory) if attempt else None
        groups.append(
            {name: getattr(group, name) for name in ("status", "reason", "count", "example")}
            | {"directory": files and str(files.directory)}
            | {"logs": list(map(str, files.logs if files else ()))}
        )
    return groups


def _weights(texts: list[str] | None) -> dict[str, float] | None:
    """Each text is NAME=NUMBER, or several of those between commas. A name may hold commas too."""
    if not texts:
        return None
    weights: dict[str, float] = {}
    for text in texts:
        pending = ""
        for piece in text.rstrip(", ").split(","):
            name, equals, number = (pending := pending + piece).rpartition("=")
            try:
                weights[name.strip()], pending = float(number if equals else ""), ""
            except ValueError:
                pending += ","
        if pending:
            raise InputError(f"--weights must be like mass=2,stiffness=0.5, not {text!r}.")
    return weights
