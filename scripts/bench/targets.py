"""Each target beside its measured figure: tables of rows that end in met or missed."""

import numpy as np

from bench import plan, suite, timing
from bench.figures import counts, curves, race, traces
from bench.measures import count_text, counts_text, markdown, share_at

UNMEASURED = "not measured"


def verdict(met):
    return "met" if met else "**missed**"


def _count_row(label, found, limit):
    if not len(found):
        return [label, 0, UNMEASURED, f"{limit:g}", ""]
    met = np.median(found) <= limit and np.isfinite(limit)
    return [label, len(found), counts_text(found), f"{limit:g}", verdict(met)]


def _count_table(rows, label="problem"):
    return markdown([label, "seeds", "evaluations", "target", ""], rows)


def evaluations():
    rows = [_count_row(name, counts(name), aim) for name, aim in plan.AIMS.items()]
    rows = [[row[0], plan.POSTER[row[0]], *row[1:]] for row in rows]
    return markdown(["problem", "poster", "seeds", "evaluations", "target", ""], rows)


def baseline():
    return _count_table(
        _count_row(f"{name} to {level:.0%}", counts(name, level=level), limit)
        for name, (level, limit) in plan.BASELINES.items()
    )


def no_reference():
    return _count_table(
        _count_row(name, counts(name, setting="no-reference"), 1.5 * aim)
        for name, aim in plan.AIMS.items()
    )


def parallel():
    return _count_table(
        _count_row(name, counts(name, setting="parallel"), 1.4 * np.median(counts(name)) + 8)
        for name in suite.SIX
        if curves(name)
    )


def panel():
    rows = []
    for level, aim in plan.PANEL_AIMS.items():
        row = _count_row(f"{level:.0%}", counts("panel", level=level), aim)
        reached = [min(share_at(curve, aim), plan.LEVEL) for curve in curves("panel").values()]
        rows.append([*row[:4], f"{np.median(reached):.3f}" if reached else "", row[4]])
    return markdown(["level", "seeds", "evaluations", "target", "share by then", ""], rows)


def _ratio_text(races):
    mean = np.exp(np.mean([np.log(r.ratio) for r in races]))
    return ("over " if any(np.isinf(r.ours) for r in races) else "") + f"{mean:.2f}"


def against_peers(group, settings):
    rows, columns = [], [[] for _ in settings]
    for benchmark in suite.group(group):
        races = [race(benchmark, *setting) for setting in settings.values()]
        if None not in races:
            first = races[0]
            cells = [f"{count_text(r.ours)} ({_ratio_text([r])})" for r in races]
            rows.append(
                [benchmark.name, first.peer, f"{first.level:.3f}", f"{first.theirs:g}", *cells]
            )
            for column, found in zip(columns, races, strict=True):
                column.append(found)
    if not rows:
        return UNMEASURED
    means, worst = [], []
    for column in columns:
        finished = all(np.isfinite(r.ours) for r in column)
        met = finished and np.mean([np.log(r.ratio) for r in column]) <= np.log(0.5)
        means.append(f"{_ratio_text(column)}, {verdict(met)}")
        last = max(column, key=lambda r: (np.isinf(r.ours), r.ratio))
        worst.append(f"{_ratio_text([last])}, {verdict(finished and last.ratio <= 1.2)}")
    rows += [["geometric mean (target 0.5)", "", "", "", *means]]
    rows += [["worst (target 1.2)", "", "", "", *worst]]
    return markdown(["problem", "best peer", "level", "the peer", *settings], rows)


def set_aside():
    return against_peers(
        "set-aside",
        {
            "distopt (ratio)": ("plain",),
            "with no reference": ("no-reference",),
            "on the peer's seeds only": ("plain", True),
        },
    )


def tuning():
    return against_peers("tuning", {"distopt (ratio)": ("plain",)})


def time_on_runs():
    """Both are timed over the evaluation numbers that both reached."""
    rows = []
    for benchmark in suite.group("six"):
        sides = [traces(benchmark.name, method).values() for method in ("distopt", "optuna-gp")]
        if all(sides):
            end = min(int(np.median([len(t.seconds) for t in side])) for side in sides)
            span = slice(benchmark.initial_size, end)
            ours, theirs = (np.concatenate([t.seconds[span] for t in s]).mean() for s in sides)
            cells = [f"{1000 * ours:.1f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.0f}", 25]
            rows.append([benchmark.name, end, *cells, verdict(theirs >= 25 * ours)])
    header = ["problem", "up to evaluation", "distopt, ms", "optuna-gp, ms", "ratio", "target", ""]
    return markdown(header, rows)


def time_on_same_data():
    stored, rows = timing.stored(), []
    for load in timing.SAME_DATA:
        found = [stored.get(load.key(method)) for method in ("distopt", *timing.TIMED_PEERS)]
        if all(found):
            ours, *theirs = (figure["seconds"] for figure in found)
            aim = 50 if load.observations < 1000 else 20
            cells = [f"{1000 * ours:.1f}", *(f"{1000 * t:,.0f} ({t / ours:.0f})" for t in theirs)]
            met = min(theirs) >= aim * ours
            rows.append([load.observations, load.objectives, *cells, aim, verdict(met)])
    peers = [f"{peer}, ms (ratio)" for peer in timing.TIMED_PEERS]
    return markdown(["observations", "objectives", "distopt, ms", *peers, "target", ""], rows)


def growth():
    stored, rows = timing.stored(), []
    for label, (*loads, limit) in timing.GROWTH.items():
        found = [stored.get(load.key("distopt")) for load in loads]
        if all(found):
            large, small = (1000 * figure["seconds"] for figure in found)
            memory = max(figure["megabytes"] for figure in found)
            met = large <= limit * small and memory <= 1000
            cells = [f"{large:.1f} against {small:.1f}", f"{large / small:.1f}", limit, memory]
            rows.append([label, *cells, verdict(met)])
    return markdown(["", "ms", "ratio", "target", "peak MB (target 1,000)", ""], rows)


def crashes():
    rows = []
    for case in suite.group("crashes"):
        found = traces(case.name).values()
        rates = [np.isnan(t.objectives[2 * case.budget // 3 :, 0]).mean() for t in found]
        if rates:
            text = f"{np.median(rates):.0%} ({min(rates):.0%} to {max(rates):.0%})"
            rows.append(
                [case.description, len(rates), text, "under 25%", verdict(np.median(rates) < 0.25)]
            )
    return markdown(["the crashing half", "seeds", "crashes (range)", "target", ""], rows)


def flaky():
    rows = []
    for name in suite.SIX:
        clean, failing = curves(name), curves(name, "distopt", "flaky")
        ratios = [
            share_at(c, len(clean[s])) / clean[s][-1] for s, c in failing.items() if s in clean
        ]
        if ratios:
            text = f"{np.median(ratios):.3f} ({min(ratios):.3f})"
            needed = counts_text(counts(name, setting="flaky"))
            rows.append([name, len(ratios), needed, text, 0.95, verdict(np.median(ratios) >= 0.95)])
    header = ["problem", "seeds", "evaluations to 95%", "share of the clean run (worst)"]
    return markdown([*header, "target", ""], rows)


def constraint_values():
    rows = []
    for name in plan.WITH_VALUES:
        ways = [("distopt", "values"), ("distopt", "plain"), ("optuna-gp", "values")]
        found = [counts(name, *way) for way in ways]
        if all(map(len, found)):
            ours, binary, theirs = map(np.median, found)
            cells = [f"{counts_text(c)}; {len(c)} seeds" for c in found]
            rows.append([name, *cells, verdict(ours < binary and ours <= theirs)])
    return markdown(
        ["problem", "distopt, values", "distopt, binary", "optuna-gp, values", ""], rows
    )
