"""The jobs that may run. RQ would import and call any name it finds in Redis; here only these exist."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rq.job import Job

from bayplan.jobs.audit import audit
from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options

QUEUE = "bayplan"
JOBS: dict[str, Callable[..., None]] = {"audit": audit}


def job_class(options: Options) -> type[Job]:
    """Jobs get this process's options, so that no credential travels through Redis."""

    class KnownJob(Job):
        @property
        def func(self) -> Callable[..., None]:
            if self.instance is not None or self.func_name not in JOBS:
                raise BayplanError(f"{self.func_name!r} is not one of Bayplan's jobs")
            return partial(JOBS[self.func_name], options)

        @property
        def success_callback(self) -> None:
            return None

        failure_callback = stopped_callback = success_callback

        def send_webhooks(self, *_: Any, **__: Any) -> None:
            """Addresses stored in a job are never called."""

    return KnownJob
