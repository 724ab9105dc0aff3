import json
import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    ended = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, with no build products in it."""
    copy = tmp_path / "repository"
    litter = shutil.ignore_patterns("__pycache__")
    for name in ("distopt", "actors", "problems"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *author, *step, cwd=copy)
    return copy


def test_a_wheel_built_from_a_git_url_is_whole_and_runs_the_main_job(repository, tmp_path):
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{repository.as_uri()}")
    (wheel,) = tmp_path.glob("*.whl")
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = run("git", "ls-files", "distopt", "actors", "problems", cwd=repository).split()
    files = [name for name in sources if not (repository / name).is_symlink()]
    assert shipped == {f"distopt/{name.removeprefix('distopt/')}" for name in files}

    # The new environment borrows this one's libraries, but not its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "PYTHON"))}
    run(*pip, "--python", python, "install", "--no-deps", "--no-index", wheel, env=clean)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert os.access(packages / "distopt/actors/bin/srun", os.X_OK)
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    Path("problems.py").write_text("raise SystemExit('this is the user's own problems.py')")
    assert str(packages) in run(python, "-c", "import distopt; print(distopt.__file__)", env=clean)
    job = "run", "bnh", "--workers", 2, "--budget", 40, "--json"
    answer = json.loads(run(tmp_path / "env/bin/distopt", *job, env=clean))
    assert answer["hypervolume"] > 0.9 * 8333
    assert Path(answer["directory"], "report.html").is_file()


@pytest.mark.parametrize("use", ["do.load", "main()"])
def test_a_system_without_posix_gets_one_message(use):
    code = (
        "import psutil, sys; sys.modules.update(fcntl=None, resource=None)\n"
        f"import distopt as do; from distopt.cli import main; {use}"
    )
    arguments = [sys.executable, "-c", code, "run", "bnh"]
    ended = subprocess.run(arguments, capture_output=True, text=True)
    assert "needs a POSIX system" in ended.stderr.splitlines()[-1]
