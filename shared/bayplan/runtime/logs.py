"""Structured logs on stderr: JSON lines, or plain words on a terminal. Pass fields as `extra`."""

import logging
import sys
from datetime import UTC, datetime

import msgspec

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_REPEAT_SECONDS = 30.0


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _BUILT_IN}


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


class _Formatter(logging.Formatter):
    def __init__(self, service: str, for_people: bool) -> None:
        super().__init__()
        self._service = service
        self._for_people = for_people

    def format(self, record: logging.LogRecord) -> str:
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._for_people:
            fields = "".join(f" {name}={_json(value)}" for name, value in _fields(record).items())
            line = f"{moment.astimezone():%H:%M:%S} {level:7} {self._service:9} {record.getMessage()}{fields}"
            return f"{line}\n{trace}".rstrip()
        head = {"time": moment, "level": level, "service": self._service, "message": record.getMessage()}
        return _json(head | _fields(record) | ({"trace": trace} if trace else {}))


class _NoRepeats(logging.Filter):
    """Retry loops would otherwise say the same thing several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[tuple[str, str]] = set()
        self._forget_at = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created >= self._forget_at:
            self._said.clear()
            self._forget_at = record.created + _REPEAT_SECONDS
        line = (record.getMessage(), _json(_fields(record)))
        is_new = line not in self._said
        self._said.add(line)
        return is_new


def start_logging(service: str, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(service, sys.stderr.isatty()))
    handler.addFilter(_NoRepeats())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("bayplan").setLevel(level)
