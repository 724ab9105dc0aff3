"""Print every table, and rewrite those of the benchmarks page between their markers."""

import re
from pathlib import Path

from bench import plan, suite, targets
from bench.figures import curves, final_share
from bench.measures import markdown
from bench.runs import METHODS, PEERS

PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md"


def _share_cell(benchmark, method, tuning=False):
    found = curves(benchmark.name, method, "plain", tuning)
    if not found:
        return ""
    reached = min(map(len, found.values()))
    short = f", ended at {reached}" if reached < benchmark.budget else ""
    return f"{final_share(benchmark, method, tuning=tuning):.3f} ({len(found)}{short})"


def final_shares(group, methods):
    rows = [[b.name, b.budget, *(_share_cell(b, m) for m in methods)] for b in suite.group(group)]
    return markdown(["problem", "budget", *methods], rows)


def set_ups():
    benchmarks = suite.select(plan.SET_UP_PROBLEMS)
    rows = [[m, *(_share_cell(b, m, tuning=True) for b in benchmarks)] for m in METHODS]
    return markdown(["set-up", *plan.SET_UP_PROBLEMS], [row for row in rows if any(row[1:])])


def problems():
    rows = [
        [b.name, group, len(b.problem.variables), len(b.problem.objectives), b.description]
        for group in ("set-aside", "tuning")
        for b in suite.group(group)
    ]
    return markdown(["problem", "group", "variables", "objectives", ""], rows)


CHEAP_PEERS = ("optuna-gp", "optuna-tpe", "pymoo")
TABLES = {
    "against the best peer, set aside": targets.set_aside,
    "shares, set aside": lambda: final_shares("set-aside", ("distopt", *PEERS)),
    "against the best peer, tuning": targets.tuning,
    "shares, tuning": lambda: final_shares("tuning", ("distopt", *CHEAP_PEERS)),
    "evaluations to 95%": targets.evaluations,
    "baseline": targets.baseline,
    "shares, six": lambda: final_shares("six", CHEAP_PEERS),
    "no reference point": targets.no_reference,
    "eight in flight": targets.parallel,
    "panel": targets.panel,
    "half the box crashing": targets.crashes,
    "random failures": targets.flaky,
    "constraint values": targets.constraint_values,
    "time on the six": targets.time_on_runs,
    "time on the same data": targets.time_on_same_data,
    "growth": targets.growth,
    "problems": problems,
    "set-ups": set_ups,
}


def write():
    page = PAGE.read_text()
    for title, make in TABLES.items():
        table = make()
        print(f"\n{title}\n{table}")
        marker = f"<!-- {title} -->"
        start, end = re.search(re.escape(marker) + "(.*?)<!-- end -->", page, re.DOTALL).span(1)
        page = f"{page[:start]}\n\n{table}\n\n{page[end:]}"
    PAGE.write_text(page)
