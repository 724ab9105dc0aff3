"""The command that plans a study: which method, which batch size, and how long."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distopt.cli.output import AsJson, output_to_stderr, print_json, print_rows
from distopt.cli.target import find_target
from distopt.core.text import printable
from distopt.errors import InputError

if TYPE_CHECKING:
    from distopt.runtime import Comparison

_FOR_THE_SOLVER = ("initial", "timeout", "cache", "version", "cpus", "gpus", "memory", "resources")
_TABLES = ("summary", "best", "speed_up", "break_even", "outlook")


def _option(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def runtime(
    target: Annotated[
        str,
        typer.Argument(
            metavar="NAME|DIR|STUDY.toml",
            help="A built-in problem, or a pilot study by its directory or its study file.",
        ),
    ],
    method: Annotated[list[str] | None, _option("Methods, as in bayes,nsga2.", "M,...")] = None,
    batch: Annotated[list[str] | None, _option("Schedules, as in async,4,16.", "N,...")] = None,
    workers: Annotated[
        list[str] | None, _option("Simulations at once, as in 1,4,16.", "N,...")
    ] = None,
    sim_time: Annotated[
        list[str] | None,
        _option("A cost, as in 10m or lognormal:10m,sigma=1. Repeat it for several.", "SPEC"),
    ] = None,
    seeds: Annotated[int | None, _option("How many runs of each.", "N")] = None,
    budget: Annotated[
        list[str] | None, _option("The most trials, as in 200 or bayes=200,nsga2=5000.", "N")
    ] = None,
    time_limit: Annotated[str | None, _option("The most time of a run, as in 12h.", "TIME")] = None,
    level: Annotated[list[str] | None, _option("Quality levels, as in 80%,95%.", "L,...")] = None,
    best: Annotated[float | None, _option("The best hypervolume, if you know it.", "HV")] = None,
    out: Annotated[
        Path | None, _option("Its directory; runs/runtime-NAME by default.", "DIR")
    ] = None,
    jobs: Annotated[int | None, _option("Runs at once; 0 for none on Ray.", "N")] = None,
    address: Annotated[str | None, _option("Join this `ray start` cluster.", "ADDR")] = None,
    real: Annotated[bool, typer.Option("--real", help="Run the study's real solver.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare methods, schedules and numbers of workers under simulated costs."""
    from distopt.runtime import sweep

    given = {
        "methods": _words(method),
        "batches": _words(batch, _whole),
        "workers": _words(workers, _whole),
        "sim_times": sim_time or None,
        "seeds": seeds,
        "budget": _budget(_words(budget)),
        "time_limit": time_limit,
        "levels": _words(level, _share),
        "best_hypervolume": best,
        "directory": out,
        "jobs": jobs,
        "address": address,
    }
    # Whatever the user's code prints must not mix with the result.
    with output_to_stderr():
        options = _options(target, real) | {k: v for k, v in given.items() if v is not None}
        try:
            comparison = sweep(**options, real=real, progress=not quiet)
        except KeyboardInterrupt as interrupt:
            raise SystemExit(str(interrupt) or "Interrupted.") from None
    (_print_json if as_json else _print)(comparison, comparison.report())


def _options(target: str, real: bool) -> dict[str, Any]:
    """What `sweep` is to be given for this target, unless the command line says otherwise."""
    from distopt import problems
    from distopt.runtime.grid import worker_counts
    from distopt.runtime.workload import holds_study

    if holds_study(target) and not real:
        return {"target": target}
    if target in problems.names():
        if not Path(target, "study.toml").is_file():
            return {"target": problems.get(target)}
        target = f"{target}/study.toml"
    study = find_target(target)
    run, pilot = study.options, Path(study.options["directory"])
    options = {"name": pilot.name, "directory": pilot.with_name(f"runtime-{pilot.name}")}
    if not real:
        if not holds_study(pilot):
            raise InputError(
                f"There is no pilot study in {pilot}, and a sweep would run your solver hundreds "
                "of times. Start one with `distopt run`, so that its models can emulate the "
                "solver, or add --real."
            )
        return options | {"target": pilot, "methods": run.get("method")}
    if "queue" in run:
        raise InputError("--real would run the solver here, and not in its `queue`. Leave it out.")
    count = run.get("workers")
    return (
        options
        | {name: run[name] for name in _FOR_THE_SOLVER if name in run}
        | {"target": study.problem, "simulator": study.simulator, "budget": run.get("budget")}
        | {"sim_times": run.get("sim_time", pilot if holds_study(pilot) else None)}
        | {"workers": worker_counts(count) if isinstance(count, int) and count else None}
    )


def _words(values: list[str] | None, read: Callable[[str], Any] = str) -> list[Any] | None:
    """The items of an option that may be repeated, and may hold commas."""
    words = [word.strip() for value in values or () for word in value.split(",")]
    return [read(word) for word in words if word] if values else None


def _whole(word: str) -> int | str:
    """Any other word is passed on, to be refused by name."""
    return int(word) if word.isdecimal() and len(word) < 19 else word.lower()


def _share(word: str) -> float | str:
    try:
        number = float(word.removesuffix("%"))
    except ValueError:
        return word
    return number / 100 if word.endswith("%") or number > 1 else number


def _budget(words: list[str] | None) -> Any:
    if words is None:
        return None
    if len(words) == 1 and "=" not in words[0]:
        return _whole(words[0])
    if not all("=" in word for word in words):
        raise InputError(f"--budget is like 200 or bayes=200,nsga2=5000, not {','.join(words)!r}.")
    return {name.strip(): _whole(n.strip()) for name, _, n in (w.rpartition("=") for w in words)}


def _print(comparison: "Comparison", page: Path) -> None:
    from distopt.runtime.views import views

    for title, rows in views(comparison):
        print(printable(title))
        print_rows(rows)
        print()
    files = f"The page is {page}, and the table {comparison.table_path.name} is beside it."
    print(printable("\n".join([*comparison.notes, files, "", comparison.recommendation])))


def _print_json(comparison: "Comparison", page: Path) -> None:
    normaliser = comparison.normaliser
    print_json(
        {
            "recommendation": comparison.recommendation,
            "notes": comparison.notes,
            "estimate": comparison.workload.is_estimate,
            "reference": comparison.reference,
            "best_hypervolume": max(normaliser.best.values()),
            "best_is_known": normaliser.best_is_known,
            "table": str(comparison.table_path),
            "page": str(page),
        }
        | {name: getattr(comparison, name).to_pylist() for name in _TABLES}
    )
