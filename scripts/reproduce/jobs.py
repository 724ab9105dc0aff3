"""Running a reproduction's jobs in parallel, keeping each result so that it resumes."""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

RESULTS = Path(__file__).resolve().parents[1] / "results" / "papers"


def arguments(description, parts, default_parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=parts,
        default=default_parts,
        metavar="PART",
        help=f"what to run, of {', '.join(parts)}; all stored parts are printed",
    )
    parser.add_argument("--seeds", type=int, default=10, help="seeds 0 to N - 1 (default 10)")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once (default 1)")
    parser.add_argument("--quick", action="store_true", help="one seed and tiny budgets")
    parser.add_argument("--results", type=Path, help="where runs are kept and resumed from")
    parser.add_argument("--figures", type=Path, help="draw into this folder; needs matplotlib")
    options = parser.parse_args()
    if min(options.seeds, options.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if options.quick:
        options.seeds = 1
        options.results = (options.results or Path(tempfile.mkdtemp(prefix="distopt-"))) / "quick"
    options.results = options.results or RESULTS
    return options


def load(file):
    """Stored results by job. A last line that an interrupt cut short is left out."""
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return {tuple(job): result for job, result in map(json.loads, lines)}


def complete(file, function, jobs, workers):
    """Run `function(*job)` for each job that `file` lacks, and return all that it then holds."""
    done = load(file)
    todo = [job for job in dict.fromkeys(jobs) if job not in done]
    if not todo:
        return done
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab+") as stored:
        stored.truncate(file.read_bytes().rfind(b"\n") + 1)
        pool = ProcessPoolExecutor(workers)
        try:
            running = {pool.submit(function, *job): job for job in todo}
            for count, future in enumerate(as_completed(running), 1):
                line = json.dumps([running[future], future.result()], separators=(",", ":"))
                stored.write(f"{line}\n".encode())
                stored.flush()
                print(f"{count}/{len(todo)}", *running[future], file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    return load(file)


def by_seed(results, *key):
    """The results of the jobs that are `key` and then a seed, in the order of the seeds."""
    return [results[job] for job in sorted(job for job in results if job[:-1] == key)]


def print_table(title, header, rows):
    if rows:
        print(f"\n### {title}\n")
        for row in (header, ["---"] * len(header), *rows):
            print("| " + " | ".join(map(str, row)) + " |")
