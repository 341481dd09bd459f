"""The queue and the head start that a pod or a group asks for."""

from functools import lru_cache

from bayplan.kube.durations import MAX_LENGTH, parse_duration_or_seconds
from bayplan.kube.objects import Metadata
from bayplan.kube.queues import MAX_NAME
from bayplan.model.queues import QUEUE

HEAD_START = "bayplan.dev/head-start"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"


def queue_name(text: str) -> str:
    return text.strip()[:MAX_NAME]


def queue_of(metadata: Metadata) -> str:
    return metadata.labels.get(QUEUE) or queue_name(metadata.annotations.get(QUEUE, ""))


def queue_of_pod(metadata: Metadata) -> str:
    return queue_of(metadata) or queue_name(metadata.annotations.get(VOLCANO_QUEUE, ""))


def head_start_of(metadata: Metadata) -> int:
    return seconds_of(metadata, HEAD_START)


def seconds_of(metadata: Metadata, key: str) -> int:
    """A duration that cannot be read counts as none, which can harm no other job."""
    text = metadata.annotations.get(key) or metadata.labels.get(key)
    return _seconds(text.strip()[: MAX_LENGTH + 1]) if text else 0  # Cut, so the cache holds no long text.


@lru_cache(maxsize=1024)
def _seconds(text: str) -> int:
    return parse_duration_or_seconds(text) or 0
