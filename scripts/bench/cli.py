"""Measure distopt beside its peers; docs/benchmarks.md explains how. With no command, make the runs
that are not stored yet, then report."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import moocore
import numpy as np

from bench import best_known, plan, report, store, suite, timing, trial
from bench.runs import METHODS, SETTINGS, Run


def seed_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def traces(runs, jobs):
    """Yield the trace of each run, in order."""
    if jobs == 1:
        yield from map(Run.trace, runs)
    else:
        with ProcessPoolExecutor(jobs) as pool:
            yield from pool.map(Run.trace, runs)


def complete(runs, jobs):
    """Make and store those of the runs that are not stored yet."""
    runs = [r for r in runs if r.seed not in store.load(r.problem, r.method, r.setting)]
    for run, trace in zip(runs, traces(runs, jobs), strict=True):
        store.save(run, trace)
        print(*list(vars(run).values())[:4], f"{trace.seconds.sum():.0f} s", flush=True)


def compare(args):
    for benchmark in suite.select(args.problems):
        for method in args.methods:
            runs = [
                Run(method, args.setting, benchmark.name, seed, args.budget, args.stop)
                for seed in args.seeds
            ]
            if args.command == "try":
                found = list(traces(runs, args.jobs))
            else:
                if args.command == "run":
                    complete(runs, args.jobs)
                found = list(store.load(benchmark.name, method, args.setting).values())
            if found:
                print(
                    f"{benchmark.name:16}{method:12}", trial.summary(benchmark, found), flush=True
                )


def search(args):
    for case in suite.select(args.problems):
        front, share = best_known.search(case)
        found = moocore.hypervolume(front, ref=list(case.problem.reference.values()))
        print(f"{case.name}: {found:.5g}, recorded {case.best_hypervolume}; {share:.1%} feasible")


def time_proposals(args):
    timing.complete(args.methods, keep=args.store)


def write_report(_):
    report.write()
    import_module("bench.plots").write()  # Only this needs matplotlib.


def everything(args):
    if args.afresh:
        for file in {store.path(r.problem, r.method, r.setting) for r in plan.own_runs()}:
            file.unlink(missing_ok=True)
        timing.write({k: v for k, v in timing.stored().items() if not k.startswith("distopt")})
    peer_runs, timed_peers = ([], ()) if args.no_peers else (plan.peer_runs(), timing.TIMED_PEERS)
    complete(plan.own_runs() + peer_runs, args.jobs)
    timing.complete(["distopt", *timed_peers])
    write_report(args)


def parser():
    main = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    main.set_defaults(action=everything)
    main.add_argument("--afresh", action="store_true", help="measure distopt again; keep the peers")
    main.add_argument("--no-peers", action="store_true", help="make no run of a peer")
    main.add_argument("--jobs", type=int, default=1, help="processes")
    commands = main.add_subparsers(dest="command")

    def command(name, action, text):
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(action=action)
        return sub

    problems = {"nargs": "+", "required": True, "help": f"names, or groups of {suite.GROUPS}"}
    for name, text in {
        "try": "Run methods on chosen problems and seeds, and store nothing.",
        "run": "Run methods on chosen problems and seeds, and store the traces.",
        "show": "Summarise stored traces.",
    }.items():
        sub = command(name, compare, text)
        sub.add_argument("--problems", **problems)
        sub.add_argument("--methods", nargs="+", choices=METHODS, default=["distopt"])
        sub.add_argument("--seeds", type=seed_range, default="1000-1004", help="such as 0-19")
        sub.add_argument(
            "--setting", choices=SETTINGS, default="plain", help=str(SETTINGS).replace("%", "%%")
        )
        sub.add_argument("--budget", type=int, help="in place of each problem's own")
        sub.add_argument("--stop", type=float, default=np.inf, help="end a run at this share")
        sub.add_argument("--jobs", type=int, default=1, help="processes")
    command("best-known", search, "Search for the best hypervolumes again.").add_argument(
        "--problems", **problems
    )
    sub = command("time", time_proposals, "Time proposals on given data, and their growth.")
    sub.add_argument(
        "--methods", nargs="+", choices=["distopt", *timing.TIMED_PEERS], default=["distopt"]
    )
    sub.add_argument(
        "--store", action="store_true", help="keep the figures that are not stored yet"
    )
    command("report", write_report, "Print each target and rewrite the page, from stored results.")
    return main


def main():
    args = parser().parse_args()
    args.action(args)
