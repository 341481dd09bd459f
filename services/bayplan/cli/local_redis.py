"""Where `bayplan run` notes the URL of its own Redis, so that other commands find it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from bayplan.sandbox.files import write_private

_FALLBACK = "redis://127.0.0.1:6379"


def _note() -> Path:
    return user_state_path("bayplan") / "redis-url"


def default_redis_url() -> str:
    return _noted_url() or _FALLBACK


def _noted_url() -> str:
    try:
        return _note().read_text()
    except OSError:
        return ""


@contextmanager
def announced(url: str) -> Iterator[None]:
    with suppress(OSError):  # A read-only home costs only the convenience.
        _note().parent.mkdir(parents=True, exist_ok=True)
        write_private(_note(), url.encode())
    try:
        yield
    finally:
        if _noted_url() == url:
            _note().unlink(missing_ok=True)
