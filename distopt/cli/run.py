"""Commands that start a study."""

from pathlib import Path
from typing import Annotated, Any

import typer

from distopt.cli.output import AsJson, output_to_stderr, print_front, print_json, print_rows
from distopt.cli.results import report_after_run
from distopt.cli.target import TargetName, find_target
from distopt.errors import DistoptError, InputError


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def run(
    target: TargetName,
    budget: Annotated[int | None, _option("Trials over the study's whole life.", "N")] = None,
    workers: Annotated[
        str | None, _option("Simulations at once; 0 for none on Ray, 'all' to fill the nodes.", "N")
    ] = None,
    batch: Annotated[int | None, _option("Run synchronous rounds of this size.", "N")] = None,
    method: Annotated[
        str | None, _option("bayes, adaptive, guided-ga, nsga2 or sobol.", "M")
    ] = None,
    seed: Annotated[int | None, _option("The seed of every random choice.", "S")] = None,
    out: Annotated[
        Path | None, _option("The study's directory; runs/NAME by default.", "DIR")
    ] = None,
    address: Annotated[str | None, _option("Join this `ray start` cluster.", "ADDR")] = None,
    wait_for_nodes: Annotated[
        float | None, _option("Wait this long for a node that fits to join.", "SECONDS")
    ] = None,
    timeout: Annotated[str | None, _option("Kill a simulation after this.", "SECONDS")] = None,
    retries: Annotated[int | None, _option("Further attempts at a failed design.", "N")] = None,
    time_limit: Annotated[str | None, _option("End within this, as in 90m or 12h.", "TIME")] = None,
    initial: Annotated[Path | None, _option("Earlier results, CSV or Parquet.", "FILE")] = None,
    cache: Annotated[str | None, _option("Share results under this name.", "NAME")] = None,
    sim_time: Annotated[str | None, _option("Give each run a simulated duration.", "SPEC")] = None,
    carry_over: Annotated[bool, _flag("--carry-over", "Keep results despite changes.")] = False,
    retry_failed: Annotated[bool, _flag("--retry-failed", "Run failed trials again.")] = False,
    quiet: Annotated[bool, _flag("--quiet", "Show no progress.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, or carry on where it stopped, and print its front."""
    from distopt.api import optimize

    given: dict[str, Any] = {
        "budget": budget,
        "workers": int(workers) if workers and workers.lstrip("-").isdecimal() else workers,
        "batch": batch,
        "method": method,
        "seed": seed,
        "directory": out,
        "address": address,
        "wait_for_nodes": wait_for_nodes,
        "timeout": timeout,
        "retries": retries,
        "time_limit": time_limit,
        "initial": initial,
        "cache": cache,
        "sim_time": sim_time,
    }
    with output_to_stderr():
        study = find_target(target)
        options = study.options | {key: value for key, value in given.items() if value is not None}
        if "budget" not in options:
            raise InputError("Give a budget: --budget N, or `budget` under [run].")
        options |= {"carry_over": carry_over, "retry_failed": retry_failed, "progress": not quiet}
        try:
            result = optimize(study.problem, study.simulator, **options)
        except KeyboardInterrupt as interrupt:
            raise SystemExit(str(interrupt) or "Interrupted.") from None
    print_front(result, as_json=as_json)
    report_after_run(result, quiet=quiet)
    if result.records and result.counts["failed"] == len(result.records):
        raise DistoptError(
            f"Every trial failed; the last: {result.records[-1].outcome.reason}. "
            "The same command runs them again."
        )


def problems(as_json: AsJson = False) -> None:
    """List the built-in problems."""
    from distopt import problems

    rows = [
        {
            "name": benchmark.name,
            "variables": len(benchmark.problem.variables),
            "objectives": len(benchmark.problem.objectives),
            "budget": benchmark.budget,
            "best hypervolume": benchmark.best_hypervolume,
            "description": benchmark.description,
        }
        for benchmark in map(problems.get, problems.names())
    ]
    (print_json if as_json else print_rows)(rows)
