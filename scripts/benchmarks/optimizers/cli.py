"""Measure distopt beside other optimisers. docs/benchmarks.md explains how."""

import argparse
import json
from functools import partial
from pathlib import Path

from benchmarks.optimizers import ablation, long_runs, set_aside, suite, timing, tuning
from benchmarks.optimizers.dirty import KINDS
from benchmarks.optimizers.runs import METHODS, RESULTS, SETTINGS, Run, stored_name

from distopt.runtime.store import TraceStore, in_processes

SCRATCH = RESULTS.parents[2] / "runs" / "benchmark"


def seed_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def run_set_aside(args):
    store = TraceStore(args.store)
    if args.afresh:
        for name, _ in set_aside.runs(args.methods):
            store.path(name).unlink(missing_ok=True)
    execute = partial(in_processes, processes=args.jobs)
    store.complete(set_aside.runs(args.methods), execute, lambda key: print(*key, flush=True))


def report(args):
    print(set_aside.report(TraceStore(args.store)))


def try_variant(args):
    store = TraceStore(args.store)
    runs = [
        Run(args.method, problem, setting, seed, args.options)
        for problem in suite.for_tuning(args.problems)
        for setting in args.settings
        for seed in args.seeds
    ]
    for place, trace in in_processes(runs, args.jobs):
        run = runs[place]
        store.save(stored_name(args.label, run.problem, run.setting), {run.seed: trace})
    if args.against:
        compare(args)


def compare(args):
    store, problems = TraceStore(args.store), suite.for_tuning(args.problems)
    for setting in args.settings:
        new, old = (args.label, setting), (args.against, setting)
        print(tuning.comparison(store, new, old, problems, args.seeds), end="\n\n")


def dirty(args):
    args.settings = [kind + twin for kind in args.kinds for twin in ("", "-none")]
    try_variant(args)
    store, problems = TraceStore(args.store), suite.for_tuning(args.problems)
    for kind in args.kinds:
        as_none, as_numbers = (args.label, f"{kind}-none"), (args.label, kind)
        print(tuning.comparison(store, as_none, as_numbers, problems, args.seeds), end="\n\n")


def ablate(args):
    store, problems = TraceStore(args.store), suite.for_tuning(args.problems)
    execute = partial(in_processes, processes=args.jobs)
    store.complete(ablation.runs(problems, args.seeds), execute, lambda key: None)
    print(ablation.report(store, problems))


def failures(args):
    print(long_runs.random_failures(args.problems, args.seeds, args.answers))


def filling(args):
    print(long_runs.filling(args.seeds, args.budget))


def far_reference(args):
    print(long_runs.far_reference(args.seeds))


def parser():
    main = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    commands = main.add_subparsers(required=True)

    def command(name, action, text, store=None, jobs=False):
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(action=action)
        if store:
            sub.add_argument("--store", type=Path, default=store, help="the folder of the runs")
        if jobs:
            sub.add_argument("--jobs", type=int, default=0, help="processes besides this one")
        return sub

    def on_tuning_problems(name, action, text, makes_runs=True):
        sub = command(name, action, text, SCRATCH, jobs=makes_runs)
        sub.add_argument("label", help="a name for the variant")
        groups = ", ".join(suite.GROUPS)
        sub.add_argument("--problems", nargs="+", default=["quick"], help=f"names, or {groups}")
        sub.add_argument("--seeds", type=seed_range, default="1000-1004", help="as in 1000-1004")
        if makes_runs:
            sub.add_argument("--method", choices=METHODS, default="distopt")
            sub.add_argument("--options", type=json.loads, default={}, help="the method's, as JSON")
        return sub

    sub = command("run", run_set_aside, "Make the missing set-aside runs.", RESULTS, jobs=True)
    sub.add_argument("methods", nargs="+", choices=METHODS)
    sub.add_argument("--afresh", action="store_true", help="first delete these methods' runs")
    command("report", report, "Print the tables of the set-aside problems.", RESULTS)

    sub = on_tuning_problems("try", try_variant, "Run today's code, and keep it under a label.")
    sub.add_argument("--settings", nargs="+", choices=SETTINGS, default=["serial"])
    sub.add_argument("--against", help="a label to compare with afterwards")
    sub = on_tuning_problems("compare", compare, "Compare two labels.", makes_runs=False)
    sub.add_argument("against", help="the label of the baseline")
    sub.add_argument("--settings", nargs="+", choices=SETTINGS, default=["serial"])
    sub = on_tuning_problems("dirty", dirty, "What dirty numbers cost, against answering None.")
    sub.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    sub.set_defaults(against=None)

    sub = command("ablation", ablate, "What each part of bayes is worth.", SCRATCH, jobs=True)
    sub.add_argument("--problems", nargs="+", default=["tuning"], help="names or groups")
    sub.add_argument("--seeds", type=seed_range, default="2000-2009", help="as in 2000-2009")

    def with_seeds(name, action, text):
        sub = command(name, action, text)
        sub.add_argument("--seeds", type=seed_range, default="0-9", help="as in 0-9")
        return sub

    sub = with_seeds("failures", failures, "What it costs if a tenth of the runs fail at random.")
    sub.add_argument("--problems", nargs="+", choices=suite.BUILT_IN, default=suite.BUILT_IN[:6])
    sub.add_argument("--answers", nargs="+", choices=long_runs.ANSWERS, default=long_runs.ANSWERS)
    sub = with_seeds("filling", filling, "How DTLZ2's front fills in, beside nsga2.")
    sub.add_argument("--budget", type=int, default=5000)
    with_seeds("far-reference", far_reference, "What a reference far out of reach costs.")

    command("growth", lambda args: print(timing.report()), "Time proposals on larger studies.")
    return main


def main():
    args = parser().parse_args()
    args.action(args)
