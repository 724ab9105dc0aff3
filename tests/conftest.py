import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import settings
from support.cluster import Cluster
from support.slurm import Slurm, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_a_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DISTOPT_CACHE_DIR", str(tmp_path / "caches"))


@pytest.fixture(scope="session")
def embedded_ray():
    """The one embedded Ray. Any `optimize` with workers in this process uses it."""
    from distopt.actors.connection import connected, stop_embedded

    with connected(None):
        yield
    stop_embedded()


@pytest.fixture(scope="session")
def cluster():
    """Two nodes of one CPU, of which "far" has a licence seat. Drivers join as subprocesses."""
    with closing(Cluster()) as cluster:
        cluster.add_node("far", seat=1)
        yield cluster


@pytest.fixture(scope="session")
def _slurm():
    if reason := unavailable():
        pytest.skip(reason)
    with closing(Slurm()) as slurm:
        yield slurm


@pytest.fixture
def slurm(_slurm, monkeypatch):
    """The one Slurm: two idle nodes of two CPUs. This process can call its clients too."""
    for name, text in _slurm.variables.items():
        monkeypatch.setenv(name, text)
    yield _slurm
    _slurm.reset()


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `distopt ...` in this process."""
    from distopt.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["distopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return run
