import subprocess
import sys

import pytest

from bayplan.cli.local_redis import announced, default_redis_url

KILLED = """
import os
from bayplan.cli.local_redis import announced
with announced("unix:///killed"):
    os._exit(0)
"""


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def test_a_sandbox_is_found_again_once_a_later_run_has_ended():
    with announced("unix:///sandbox"):
        with announced("unix:///run"):
            assert default_redis_url() == "unix:///run"
        assert default_redis_url() == "unix:///sandbox"
    assert default_redis_url() == "redis://127.0.0.1:6379"


def test_one_that_was_killed_is_passed_over():
    with announced("unix:///sandbox"):
        subprocess.run([sys.executable, "-c", KILLED], check=True)
        assert default_redis_url() == "unix:///sandbox"


def test_a_home_that_cannot_be_used_is_no_error(tmp_path):
    (tmp_path / "bayplan").touch()
    with announced("unix:///run"):
        assert default_redis_url() == "redis://127.0.0.1:6379"
