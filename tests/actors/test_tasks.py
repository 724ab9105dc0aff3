import json
import subprocess
import sys
from pathlib import Path

import pytest

import distopt as do
from distopt.runtime import sweep

SWEEP = """
import json, sys
import distopt as do
from distopt.runtime import sweep
sys.path.insert(0, "private")
from model import simulate

problem = do.Problem({"x": do.Real(0, 1)}, {"f": "min"}, reference={"f": 9})
axes = dict(methods="sobol", workers=2, sim_times=1, seeds=2, budget=4)
found = sweep(problem, simulate, real=True, resources={"seat": 1}, address=sys.argv[1], **axes)
print(json.dumps(found.runs["hypervolume"].to_pylist()))
"""
MODEL = """
import os
def simulate(x):
    return {"f": 2.0 if os.environ["NODE_NAME"] == "far" else 5.0}
"""


def test_a_sweep_takes_the_users_code_to_the_node_with_the_licence(cluster):
    Path("private").mkdir()
    Path("private/model.py").write_text(MODEL)
    Path("plan.py").write_text(SWEEP)
    arguments = [sys.executable, "plan.py", cluster.address]
    done = subprocess.run(arguments, env=cluster.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(json.loads(done.stdout)) == {7.0}


def test_a_mistake_found_on_an_actor_comes_back_as_it_is(embedded_ray):
    axes = {"methods": "sobol", "batches": "async", "workers": 1, "seeds": 1, "jobs": 1}
    with pytest.raises(do.InputError, match=r"^`sim_time` of the design"):
        sweep("bnh", sim_times="formula:x1 - 99", progress=False, **axes)
