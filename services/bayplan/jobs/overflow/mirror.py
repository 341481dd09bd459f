"""Watched Jobs. They only tell which Jobs need a look: an errand reads anew, or writes with a version."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing

import msgspec
from msgspec import Raw

from bayplan.kube.client import ApiError, KubeClient
from bayplan.kube.objects import Collection, Part
from bayplan.kube.watch import EXPIRED, list_pages, watch_events
from bayplan.model.errors import BayplanError
from bayplan.overflow.copies import HOME_LABEL
from bayplan.overflow.job import MANAGER, Job

log = logging.getLogger(__name__)

_JOBS = "/apis/batch/v1/jobs"


class _Spec(Part):
    managed_by: str = ""


class _Managed(Part):
    spec: _Spec


def _read(raw: Raw) -> Job:
    job = Job(msgspec.json.decode(raw))
    job.metadata.pop("managedFields", None)
    return job


def _read_original(raw: Raw) -> Job | None:
    """No selector matches `managedBy`, so every Job comes by."""
    return _read(raw) if msgspec.json.decode(raw, type=_Managed).spec.managed_by == MANAGER else None


class Mirror:
    def __init__(
        self,
        client: KubeClient,
        collection: Collection,
        read: Callable[[Raw], Job | None],
        news: asyncio.Event,
    ) -> None:
        self.jobs: dict[str, Job] = {}  # By `namespace/name`.
        self._client, self._collection, self._read = client, collection, read
        self._news, self._version = news, ""
        self._watch: asyncio.Task[None] | None = None

    @classmethod
    def of_originals(cls, client: KubeClient, news: asyncio.Event) -> Mirror:
        return cls(client, Collection(_JOBS), _read_original, news)

    @classmethod
    def of_copies(cls, client: KubeClient, home_id: str, news: asyncio.Event) -> Mirror:
        return cls(client, Collection(_JOBS, label_selector=f"{HOME_LABEL}={home_id}"), _read, news)

    async def keep_up(self) -> None:
        """List if need be, and watch again if the last watch has ended."""
        if watch := self._watch:
            if not watch.done():
                return
            self._watch = None
            watch.result()
        if not self._version:
            jobs: dict[str, Job] = {}
            version = ""
            async for page, reached in list_pages(self._client, self._collection):
                version = reached
                jobs |= {job.key: job for job in map(self._read, page) if job}
            self.jobs, self._version = jobs, version
        self._watch = asyncio.create_task(self._follow())

    def note(self, job: Job) -> None:
        """Take in the answer to a write, so that the next round counts it even if the watch lags."""
        if job.key in self.jobs:
            self._put(job)

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()

    def _put(self, job: Job) -> None:
        known = self.jobs.get(job.key)
        if not known or int(job.metadata["resourceVersion"]) > int(known.metadata["resourceVersion"]):
            self.jobs[job.key] = job

    async def _follow(self) -> None:
        try:
            async with aclosing(watch_events(self._client, self._collection, self._version)) as batches:
                async for events, reached in batches:
                    for event in events:
                        if job := self._read(event.object):
                            self._news.set()
                            self._put(job)
                            if event.type == "DELETED":
                                del self.jobs[job.key]
                    self._version = reached
        except ApiError as error:
            self._version = ""
            if error.status != EXPIRED:
                raise
        except BayplanError as error:
            log.warning("cannot follow Jobs", extra={"cause": str(error)})
