"""Run the parts that are not stored yet, and print every stored figure beside its target."""

import argparse
import tempfile
from pathlib import Path

from reproduce import jobs

from runtime_targets import breakeven, busy, formula, pilots, prediction, scale, schedules

RESULTS = jobs.RESULTS.with_name("runtime")
PARTS = {
    "formula": formula,
    "prediction": prediction,
    "break-even": breakeven,
    "busy": busy,
    "schedules": schedules,
    "scale": scale,
    "pilots": pilots,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=int, help="seeds 0 to N - 1, in place of the part's own")
    parser.add_argument("--results", type=Path, help="where results are kept and resumed from")
    parser.add_argument("--quick", action="store_true", help="tiny cases, stored elsewhere")
    parser.add_argument("--show", action="store_true", help="run nothing")
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}")
    with tempfile.TemporaryDirectory(prefix="distopt-") as scratch:
        folder = options.results or (Path(scratch) if options.quick else RESULTS)
        for name in options.parts or PARTS:
            part = PARTS[name]
            if part is breakeven:  # It reads the runs of scripts/reproduce_poster.
                part.show(jobs.load(jobs.RESULTS / "poster.jsonl"))
                continue
            seeds = range(options.seeds or (1 if options.quick else part.SEEDS))
            cases = [(*case, seed) for seed in seeds for case in part.cases(options.quick)]
            wanted = [] if options.show else cases
            part.show(jobs.complete(folder / f"{name}.jsonl", part.run, wanted, 1))
