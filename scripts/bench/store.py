"""Stored traces: one Parquet file for each problem, method and setting, one row an evaluation."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from bench import suite
from bench.session import Trace

RESULTS = Path(__file__).resolve().parents[1] / "results"


def path(problem, method, setting="plain"):
    name = f"{problem}.{method.replace(':', '_')}.{setting}.parquet"
    return RESULTS / suite.find(problem)[0] / name


def load(problem, method, setting="plain"):
    """The stored traces by seed."""
    file = path(problem, method, setting)
    if not file.exists():
        return {}
    seeds, seconds, *objectives = (c.to_numpy() for c in pq.read_table(file).columns)
    objectives = np.column_stack(objectives).astype(float)
    return {
        int(seed): Trace(objectives[seeds == seed], seconds[seeds == seed].astype(float))
        for seed in np.unique(seeds)
    }


def save(run, trace):
    file = path(run.problem, run.method, run.setting)
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(Path(tempfile.gettempdir()) / "distopt-benchmark.lock"):
        traces = load(run.problem, run.method, run.setting) | {run.seed: trace}
        objectives = np.vstack([t.objectives for t in traces.values()]).astype(np.float32)
        columns = {
            "seed": np.repeat(list(traces), [len(t.seconds) for t in traces.values()]),
            "cpu_seconds": np.concatenate([t.seconds for t in traces.values()]).astype(np.float16),
        } | {f"y{i}": column for i, column in enumerate(objectives.T, 1)}
        partial = file.with_suffix(".partial")
        pq.write_table(pa.table(columns), partial, compression="zstd", use_dictionary=["seed"])
        partial.replace(file)
