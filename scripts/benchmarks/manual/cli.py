"""Print figures of the manual. Long experiments store their runs and resume from them."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.manual import (
    break_even,
    forecasts,
    growth,
    inputs,
    panel,
    poster,
    reports,
    runtime,
    truncation,
)
from benchmarks.manual.experiment import RESULTS, Setup

EXPERIMENTS = {
    "poster": poster.poster,
    "break-even": break_even.break_even_times,
    "truncation": truncation.truncation,
    "panel": panel.panel,
    "growth": growth.growth,
    "schedules": runtime.schedules,
    "clocks": runtime.clocks,
    "pilots": forecasts.pilots,
    "reports": reports.reports,
    "browsing": reports.browsing,
    "outlook": forecasts.outlook,
    "sampler": reports.sampler,
    "tables": inputs.tables,
    "rules": inputs.rules,
    "programs": inputs.programs,
    "refusals": inputs.refusals,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="scripts/benchmarks/reproduce", description=__doc__)
    option = parser.add_argument
    option("names", nargs="+", choices=EXPERIMENTS, metavar="NAME", help=", ".join(EXPERIMENTS))
    option("--results", type=Path, help="store runs here; a new folder measures afresh")
    option("--only", nargs="*", help="make only the runs with one of these words, such as a method")
    option("--seeds", type=int, help="seeds 0 to N - 1, in place of the experiment's own")
    option("--jobs", type=int, default=1, help="processes (default 1); 0 stays in this one")
    option("--quick", action="store_true", help="one seed and tiny cases, not stored")
    option("--figures", type=Path, help="draw into this folder; needs matplotlib")
    options = vars(parser.parse_args(arguments))
    if options["jobs"] < 0 or (options["seeds"] is not None and options["seeds"] < 1):
        parser.error("--seeds must be at least 1, and --jobs at least 0")
    names, results = options.pop("names"), options.pop("results") or RESULTS
    for name in names:
        with tempfile.TemporaryDirectory(prefix="distopt-") as folder:
            scratch = Path(folder)
            EXPERIMENTS[name](Setup(scratch, scratch if options["quick"] else results, **options))
