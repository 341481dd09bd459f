"""Whatever is written to RQ's keys, a lane imports, unpickles and requests nothing."""

import pickle
import time
from unittest.mock import Mock

from redis import Redis
from rq import Callback, Queue
from rq.serializers import DefaultSerializer, JSONSerializer
from rq.webhook import Webhook

from bayplan.jobs import lane
from bayplan.jobs.table import Chore


def test_planted_jobs_do_nothing(redis_server, monkeypatch):
    forbidden, chore = Mock(), Mock(return_value=None)
    monkeypatch.setattr("rq.job.import_attribute", forbidden)
    monkeypatch.setattr("rq.webhook.urlopen", forbidden)
    monkeypatch.setattr(DefaultSerializer, "loads", forbidden)
    monkeypatch.setattr(lane, "_chores", lambda *_: {"known": Chore(chore, 60)})
    monkeypatch.setattr(lane._Worker, "_enqueue_due", lambda *_: None)
    with Redis.from_url(redis_server.url) as redis:
        queue = Queue("bayplan-test", connection=redis, serializer=JSONSerializer)
        hooks = dict.fromkeys(("on_success", "on_failure", "on_stopped"), Callback("os.getpid"))
        hooks["webhooks"] = [Webhook("http://planted.invalid", status) for status in ("finished", "failed")]
        abandoned, known, foreign = (queue.enqueue(name, **hooks) for name in ("known", "known", "os.getpid"))
        dependent = queue.enqueue("os.getpid", depends_on=known, **hooks)
        queue.remove(abandoned)
        abandoned.set_status("started")
        redis.zadd(queue.started_job_registry.key, {f"{abandoned.id}:run": time.time() - 60})
        for job in (abandoned, known, foreign, dependent):
            redis.hset(job.key, "meta", pickle.dumps({}))
        worker = lane._Worker(Mock(identity="me"), "test", 0, redis)
        worker.work(max_jobs=3, logging_level=None)
        assert [job.get_status() for job in (abandoned, foreign, dependent)] == ["failed"] * 3
    assert (chore.call_count, forbidden.call_count, worker.pubsub) == (1, 0, None)
