import sys
from pathlib import Path

import pytest

import distopt as do
from distopt.execution.executors.queue.spool import Spool

PROBLEM = do.Problem({"x": do.Real(0, 1)}, {"f": "min"})


def run(**options):
    usual = {"budget": 1, "queue": {"scheduler": "slurm"}, "directory": "study"}
    return do.optimize(PROBLEM, do.Program(["true"]), **usual | options)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"scheduler": "slrum"}, "Did you mean 'slurm'"),
        ({"scheduler": None}, "needs a known `scheduler`"),
        ({"qos": "long"}, "no key 'qos'.*go in `options`"),
        ({"nodes": 0}, "at least 1"),
        ({"time": "02:00:00"}, "like '45m'"),
        ({"poll": 0}, "above 0"),
        ({"partition": "a\nrm b"}, "must be a name"),
        ({"options": ["--qos=long"]}, "must be a table"),
        ({"options": {"--qos": "long"}}, "without its dashes"),
        ({"options": {"comment": "a\nb"}}, "one line"),
        ({"options": {"array": "1-3"}}, "cannot be followed"),
    ],
)
def test_a_mistake_in_the_table_is_named(keys, message):
    with pytest.raises(do.InputError, match=message):
        run(queue={"scheduler": "slurm"} | keys)
    assert not Path("study").exists()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"queue": "slurm"}, "must be a table"),
        ({"workers": "all"}, "number of jobs at once"),
        ({"workers": 0}, "number of jobs at once"),
        ({"address": "auto"}, "goes without `address`"),
        ({"cpus": 3, "queue": {"scheduler": "slurm", "nodes": 2}}, "multiple"),
    ],
)
def test_options_that_do_not_go_with_a_queue_are_refused(options, message):
    with pytest.raises(do.InputError, match=message):
        run(**options)


def test_a_node_without_the_scheduler_or_the_extra_is_told_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(do.SetupError, match="such as scancel, are not on the PATH"):
        run()
    monkeypatch.setitem(sys.modules, "psij", None)
    with pytest.raises(do.SetupError, match="pip install psij-python"):
        run()


def test_the_users_own_folders_are_not_taken_for_jobs(tmp_path):
    (own := tmp_path / "jobs/slurm-old-scripts").mkdir(parents=True)
    Spool(tmp_path).clear(())
    assert own.exists()
