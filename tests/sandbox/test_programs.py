import os
import subprocess
import sys
from pathlib import Path

import pytest

from bayplan.cli.sandbox import path_line
from bayplan.model.errors import BayplanError
from bayplan.sandbox.programs import find_program

FIND_REDIS = "from bayplan.sandbox.programs import find_program; print(find_program('redis-server'))"


@pytest.fixture
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty cache, and a PATH with nothing on it."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_program_on_path_is_not_fetched(cache: Path) -> None:
    program = Path(os.environ["PATH"]) / "etcd"
    program.touch(mode=0o755)
    assert find_program("etcd") == program
    assert not cache.exists()


def test_concurrent_callers_share_one_fetch_after_an_interrupted_one(cache: Path) -> None:
    remains = cache / "bayplan/programs/redis-server/bin/redis-server"
    remains.parent.mkdir(parents=True)
    remains.write_text("half a program")
    command = [sys.executable, "-c", FIND_REDIS]
    callers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(2)]
    outputs = [caller.communicate() for caller in callers]

    assert [found.decode().strip() for found, _ in outputs] == [str(remains)] * 2
    assert sum(b"Fetching" in progress for _, progress in outputs) == 1
    assert subprocess.check_output([remains, "--version"]).startswith(b"Redis server")


def test_the_sandbox_changes_path_only_for_a_fetched_kubectl(cache: Path) -> None:
    fetched = cache / "bayplan/programs/kubernetes-client-1.34"
    fetched.mkdir(parents=True)
    (fetched / ".complete").touch()
    assert path_line() == f"  export PATH={fetched}/bin:$PATH\n"
    (Path(os.environ["PATH"]) / "kubectl").touch(mode=0o755)
    assert path_line() == ""


def test_an_unusable_cache_is_named(cache: Path) -> None:
    cache.touch()
    with pytest.raises(BayplanError, match=f"cannot install etcd in {cache}"):
        find_program("etcd")
