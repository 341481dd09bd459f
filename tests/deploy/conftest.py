import shutil
import subprocess
import sys
from contextlib import closing

import pytest

pytest.register_assert_rewrite("tests.deploy.machine", "tests.deploy.namespace")

from tests.deploy.dockerfile import ROOT, stages  # noqa: E402
from tests.deploy.machine import Machine  # noqa: E402


@pytest.fixture
def machine(scratch):
    with closing(Machine(scratch)) as local:
        yield local


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from only the files that the Dockerfile copies."""
    context, built = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("wheel")
    for *sources, target in stages()["build"].copies:
        for source in sources:
            copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
            copy(ROOT / source, context / target)
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", built, context], check=True
    )
    (path,) = built.glob("*.whl")
    return path
