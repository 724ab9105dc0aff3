"""The figures of docs/results.md and docs/adapters.md. Times are CPU seconds."""

import itertools
import math
import statistics
import subprocess
import sys

import numpy as np
from benchmarks.manual.experiment import timed
from support import browser, studies

import distopt as do
from distopt.runtime.curves import RunningHypervolume

SHAPES = {"2 objectives": (studies.BRACKET, studies.bracket), "6 objectives": studies.sphere(6, 9)}


def _study(setup, shape, trials):
    studies.run(*SHAPES[shape], trials, directory := setup.scratch / f"{shape[0]}-{trials}")
    return directory


def _process_seconds(*arguments):
    """The least CPU time of three Python processes."""
    command = [sys.executable, *map(str, arguments)]
    return min(timed(subprocess.run, command, check=True, capture_output=True)[1] for _ in range(3))


def reports(setup):
    """Loading a study and writing its report, in Python and by the commands."""
    imports = "import pyarrow, scipy.linalg"
    print(f"{imports}: {_process_seconds('-c', imports):.2f} s")
    print(f"--help: {_process_seconds('-m', 'distopt', '--help'):.2f} s")
    do.write_report(_study(setup, "2 objectives", 20))  # Pays for the imports.
    for shape in SHAPES:
        for trials in [30] if setup.quick else [100, 1000, 10_000]:
            result, loading = timed(do.load, directory := _study(setup, shape, trials))
            path, writing = timed(do.write_report, result)
            line = f"{shape}, {trials} trials: load {loading:.3f} s, write_report {writing:.2f} s"
            line += f" and {path.stat().st_size / 1e6:.1f} MB"
            for name in ("status", "front", "pick", "report") if shape == "2 objectives" else ():
                line += f", {name} {_process_seconds('-m', 'distopt', name, directory):.2f} s"
            print(line)


def browsing(setup):
    """Each action is timed until its plot is painted, as CPU time of the page's main thread."""
    actions = {
        "limit": "const field = document.querySelectorAll('.fields input')[1];"
        "field.value = field.placeholder / 2; field.dispatchEvent(new Event('input'))",
        "clear": "document.querySelector('.clear').click()",
        "list all": "document.querySelector('.sets button:last-of-type').click()",
        "sort": "document.querySelectorAll('.designs th button')[4].click()",
        "next page": "document.querySelector('.next').click()",
        "select": "document.querySelector('.designs tbody tr').click()",
    }
    frame = "requestAnimationFrame(() => setTimeout(done))"
    painted = f"new Promise(done => setTimeout(() => {frame}, 100))"
    with browser.launched() as chromium:
        for shape in SHAPES:
            path = do.write_report(_study(setup, shape, 100 if setup.quick else 10_000))
            page = browser.opened(chromium, path)
            line = shape
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            for name, script in actions.items():
                before = _thread_seconds(tools)
                page.evaluate(f"async () => {{ {script}; await {painted}; }}")
                seconds = _thread_seconds(tools) - before
                line += f", {name} {1000 * seconds:.0f} ms"
            print(line)
            assert not page.troubles, page.troubles
            page.close()


def _thread_seconds(tools):
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def _through_ask_and_tell(benchmark, seed, reference):
    """Yields each result, starting with those of the seed's initial designs."""
    problem = benchmark.problem if reference else benchmark.problem.replace(reference=None)
    designs = benchmark.initial_designs(seed)
    optimizer = do.Optimizer(problem, seed=seed, budget=benchmark.budget - len(designs))
    for design in designs:
        yield (outputs := benchmark.simulate(design))
        optimizer.add(design, outputs)
    while trials := optimizer.ask():
        yield (outputs := benchmark.simulate(trials[0].x))
        optimizer.tell(trials[0], outputs)


def _through_optuna(benchmark, seed, reference):
    """The same in an ordinary Optuna program, where a design without a result fails its trial."""
    import optuna

    from distopt.adapters.optuna import DistoptSampler

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problem = benchmark.problem
    worst = list(problem.reference.values()) if reference else None
    sampler = DistoptSampler(seed=seed, reference=worst)
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    for design in benchmark.initial_designs(seed):
        study.enqueue_trial(design)
    while True:
        trial = study.ask()
        design = {n: trial.suggest_float(n, v.low, v.high) for n, v in problem.variables.items()}
        yield (outputs := benchmark.simulate(design))
        if outputs is None:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(trial, list(outputs.values()))


def _evaluations_needed(benchmark, results):
    running = RunningHypervolume(np.array(list(benchmark.problem.reference.values())))
    goal = 0.95 * benchmark.best_hypervolume
    for count, outputs in enumerate(itertools.islice(results, 300), 1):
        if outputs and running.add(np.array(list(outputs.values()))) >= goal:
            return count
    return math.inf


def sampler(setup):
    """Evaluations to 95% of the best hypervolume, from the same initial designs."""
    ways = {"distopt": _through_ask_and_tell, "Optuna": _through_optuna}
    for name, reference, way in itertools.product(("bnh", "cir"), (False, True), ways):
        benchmark = do.problems.get(name)
        counts = [
            _evaluations_needed(benchmark, ways[way](benchmark, seed, reference))
            for seed in setup.seed_range(20)
        ]
        print(
            f"{name}, reference {'given' if reference else 'inferred'}, {way}: "
            f"median {statistics.median(counts)}, {min(counts)} to {max(counts)}"
        )
