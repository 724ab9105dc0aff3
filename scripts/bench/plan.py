"""The targets, and every run that the benchmarks page needs."""

from bench import suite
from bench.runs import Run

SEEDS = range(20)
FIRST_TUNING_SEED = 1000
LEVEL = 0.95

POSTER = {"bnh": 38, "srn": 62, "osy": "over 750", "cex": 136, "fff": 117, "cir": 182}
AIMS = {"bnh": 20, "srn": 31, "osy": 375, "cex": 68, "fff": 58, "cir": 70}
# problem: (level, evaluations)
BASELINES = {
    "bnh": (0.95, 23),
    "srn": (0.95, 41),
    "osy": (0.9, 310),
    "cex": (0.95, 100),
    "fff": (0.95, 91),
    "cir": (0.95, 88),
}
PANEL_AIMS = {0.9: 338, 0.95: 676}
WITH_VALUES = ("srn", "osy")
SET_UP_PROBLEMS = ("srn", "disc-brake", "welded-beam")


def _runs(method, setting, names, seeds, budget=lambda benchmark: None, **options):
    return [
        Run(method, setting, benchmark.name, seed, budget(benchmark), **options)
        for seed in seeds
        for benchmark in suite.select(names)
    ]


def _to_level(setting, names, seeds):
    """Runs end at the level, or as misses well past the aim."""
    return _runs("distopt", setting, names, seeds, miss_after, stop_share=LEVEL)


def miss_after(benchmark):
    return 750 if benchmark.name == "osy" else 300


def _past_budget(benchmark):
    """Half as long again as the peers, to measure a loss too."""
    return benchmark.budget + (benchmark.budget - benchmark.initial_size) // 2


def own_runs():
    """The most telling first."""
    return [
        *_runs("distopt", "plain", ["set-aside"], SEEDS, _past_budget),
        *_to_level("plain", ["six"], SEEDS),
        *_runs("distopt", "no-reference", ["set-aside"], SEEDS, _past_budget),
        *_to_level("values", WITH_VALUES, SEEDS),
        *_runs("distopt", "plain", ["crashes"], SEEDS[:10]),
        *_to_level("no-reference", ["six"], SEEDS),
        *_to_level("parallel", ["six"], SEEDS),
        *_to_level("flaky", ["six"], SEEDS),
        *_runs("distopt", "plain", ["panel"], SEEDS, lambda _: 676, stop_share=LEVEL),
        *_runs("distopt", "plain", ["tuning"], SEEDS),
    ]


def peer_runs():
    every = ["set-aside", "six", "tuning"]
    return [
        *(r for m in ("optuna-tpe", "pymoo") for r in _runs(m, "plain", every, SEEDS[:10])),
        *(r for m in ("optuna-gp", "botorch") for r in _runs(m, "plain", ["set-aside"], SEEDS[:3])),
        *_runs("adasamp", "plain", ["set-aside"], SEEDS[:1]),
        *_runs("optuna-gp", "plain", ["six"], SEEDS[:1], lambda b: min(b.budget, 140)),
        *_runs("optuna-gp", "values", WITH_VALUES, SEEDS[:3], lambda _: 160, stop_share=LEVEL),
        *_runs("optuna-gp", "plain", ["tuning"], SEEDS[:1]),
    ]
