import re
import shutil
import subprocess
import sys
from pathlib import Path

import distopt as do

SOLVER = """#!/bin/sh
x=$(cat case/deck)
[ "$x" -gt 2 ] && echo "too big on $NODE_NAME" >&2 && exit 3
echo "f = $x"
echo "token = ${RAY_AUTH_TOKEN:-none}"
"""
# The nodes cannot see the study, since for them /proc/self/fd/200 is nothing, and the solver's
# files are gone once the first result is in.
DRIVER = """
import os, shutil, sys
import distopt as do
os.dup2(os.open(".", os.O_RDONLY), 200)
program = do.Program(
    "bin/solve", templates="case", results="stdout", keep="failed", base="private"
)
do.optimize(
    do.Problem({"x": do.Integer(1, 4)}, {"f": "min"}), program, budget=4, method="sobol",
    address=sys.argv[1], resources={"seat": 1}, directory="/proc/self/fd/200/far-study",
    callback=lambda trial: shutil.rmtree("private", ignore_errors=True),
)
"""


def test_a_program_reaches_a_node_with_no_common_disk_and_its_logs_come_back(cluster):
    for name, text in {"bin/solve": SOLVER, "case/deck": "{{ x }}"}.items():
        (path := Path("private", name)).parent.mkdir(parents=True)
        path.write_text(text)
    Path("private/bin/solve").chmod(0o755)
    arguments = [sys.executable, "-c", DRIVER, cluster.address]
    subprocess.run(arguments, env=cluster.environment, check=True, timeout=180)
    rows = sorted(do.load("far-study").trials.to_pylist(), key=lambda row: row["x"])
    assert [(row["f"], row["token"]) for row in rows[:2]] == [(1, "none"), (2, "none")]
    assert [row["reason"] for row in rows[2:]] == ["exit code 3: too big on far"] * 2
    logs = list(Path("far-study/simulations").glob("*/*"))
    assert [log.name for log in logs] == ["remote.log"] * 2
    assert "too big on far" in logs[0].read_text()
    shutil.rmtree(re.search(r"It ran in (\S+/distopt-runs-\w+)/", logs[0].read_text())[1])
