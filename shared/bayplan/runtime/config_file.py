"""The config file, reloaded when it changes."""

import logging
import time
from pathlib import Path

from bayplan.model.config import MAX_CONFIG_BYTES, Config, parse_config
from bayplan.model.errors import BayplanError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


class ConfigFile:
    """Polls by content, which also follows the symlink swap of a mounted ConfigMap."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._applied = self._seen = self._read()
        self._config = self._parse(self._applied)
        self._poll_at = time.monotonic() + _POLL_SECONDS

    def current(self) -> Config:
        """Return the last good config."""
        if self.path and time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL_SECONDS
            try:
                self._reload()
            except BayplanError as error:
                log.error("keeping the last good config", extra={"error": str(error)})
        return self._config

    def _reload(self) -> None:
        before, self._seen = self._seen, self._read()
        # Seen twice, so that the empty or half-written file of a save in progress is never applied.
        if self._seen == before != self._applied:
            self._applied = self._seen
            self._config = self._parse(self._applied)
            log.info("config reloaded")

    def _read(self) -> bytes:
        if not self.path:
            return b""
        try:
            with self.path.open("rb") as file:
                return file.read(MAX_CONFIG_BYTES + 1)
        except OSError as error:
            raise BayplanError(f"cannot read the config file {self.path}: {error.strerror}") from None

    def _parse(self, content: bytes) -> Config:
        try:
            return parse_config(content)
        except BayplanError as error:
            raise BayplanError(f"bad config file {self.path}: {error}") from None
