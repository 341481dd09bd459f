"""Find the programs that the sandbox runs: on PATH, else in the user's cache, fetched on first use."""

import fcntl
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from bayplan.model.errors import BayplanError

_KUBERNETES_SERVER = "kubernetes-server=1.34"
_PACKAGES = {
    "docker-compose": "docker-compose",
    "etcd": "etcd",
    "jq": "jq",
    "kube-apiserver": _KUBERNETES_SERVER,
    "kube-controller-manager": _KUBERNETES_SERVER,
    "kube-scheduler": _KUBERNETES_SERVER,
    "kubectl": "kubernetes-client=1.34",
    "openssl": "openssl",
    "redis-cli": "redis-server",
    "redis-server": "redis-server",
}


def find_program(name: str) -> Path:
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    package = _PACKAGES[name]
    prefix = user_cache_path("bayplan") / "programs" / package.replace("=", "-")
    try:
        _ensure_installed(package, prefix)
    except OSError as error:
        raise BayplanError(f"cannot install {name} in {prefix}: {error}") from error
    return prefix / "bin" / name


def _ensure_installed(package: str, prefix: Path) -> None:
    # Packages embed their prefix, so they cannot be built elsewhere and renamed into place.
    complete = prefix / ".complete"
    if complete.exists():
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists():
            return
        from bayplan.sandbox.download import install_package  # Slow to import, and rarely needed.

        shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted attempt left.
        prefix.mkdir()
        install_package(package, prefix)
        complete.touch()
