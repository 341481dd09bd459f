"""What can be checked of the Dockerfile without a container engine."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.deploy.dockerfile import ROOT, stages


def test_the_default_target_is_the_scheduler():
    assert list(stages())[-1] == "scheduler"


@pytest.mark.parametrize("target", ["scheduler", "sandbox"])
def test_the_user_is_not_root(target):
    assert int(stages()[target].user.partition(":")[0]) > 0


def test_the_build_context_holds_exactly_what_is_copied():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    copied = {source for stage in stages().values() for *sources, _ in stage.copies for source in sources}
    assert "*" in lines
    assert {line[1:] for line in lines if line.startswith("!")} == copied


def test_the_copied_files_build_a_complete_wheel(wheel):
    roots = (ROOT / "shared", ROOT / "services")
    patterns = ("*.py", "static/*")
    files = {str(path.relative_to(root)) for root in roots for each in patterns for path in root.rglob(each)}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.startswith("bayplan/")} == files


@pytest.mark.controllers
def test_the_sandbox_target_fetches_every_program_that_the_sandbox_runs(plane, scratch):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in stages()["sandbox"].runs:
        subprocess.run(["sh", "-c", command], cwd=scratch, env=os.environ | {"PATH": path}, check=True)
    fetched = {link.name for link in (scratch / "bin").iterdir() if os.access(link, os.X_OK)}
    assert fetched == {*plane.pids, "kubectl", "openssl", "redis-server"}
