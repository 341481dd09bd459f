"""The dashboard, the Redis recipes and the metrics, on one cluster and in one browser."""

import secrets

from playwright.sync_api import expect

from bayplan.kube.client import STRATEGIC_PATCH
from tests.live.observed import metrics, recipes
from tests.live.observed import page as steps
from tests.live.observed.page import hostile, shows, visit
from tests.live.storage import CLAIM_SPEC, storage_class
from tests.support.api import path_of
from tests.support.browser import chromium, start_dashboard
from tests.support.gangs import GPU, annotated
from tests.support.groups import controlled_by
from tests.support.manifests import HOST, node, pod, pods, priority_class, resource
from tests.support.queues import install_queue_crd, queue
from tests.support.waiting import eventually


def add_work(api, bayplan, secret):
    """With no kubelet and no provisioner, the victim never leaves and the claim is never bound."""
    secretive = pod("secretive", requests={GPU: 1})
    secretive["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": secret}], "args": [secret]}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    gated = pod("gated", schedulingGates=[{"name": "example.com/gate"}])
    api.create(
        secretive,
        pod("victim", 2, nodeSelector={HOST: "small"}, terminationGracePeriodSeconds=600),
        pod("stateful", nodeSelector={HOST: "plain"}, volumes=[volume]),
        *pods("huge", 2, 12, metadata=controlled_by("huge", "ReplicaSet")),
        annotated(pod("member"), gang_name=hostile("gang"), gang_size=2),
        annotated(pod("queued"), queue=hostile("queue")),
        gated,
    )
    made_up = {"type": "PodScheduled", "reason": hostile("reason"), "message": hostile("message")}
    status = {"status": {"conditions": [made_up]}}
    api.call("PATCH", f"{path_of(gated)}/status", status, content_type=STRATEGIC_PATCH)
    api.until_bound(2)
    api.create(pod("urgent", 2, nodeSelector={HOST: "small"}, priorityClassName="high"))
    eventually(lambda: bayplan.redis.hexists("bayplan:history", "evicted/default/victim"))


def test_what_an_operator_sees(api, bayplan, redis_server, port, scratch):
    secret, dump = secrets.token_hex(12), scratch / "hostile.json"
    dump.write_bytes(steps.hostile_dump())
    dashboard, url = start_dashboard(bayplan)
    with chromium() as browser:
        with visit(browser, url, secret) as page:
            shows(page, "#notice", "Nothing to show yet", "is an ingester running?")
            shows(page, "main", "There are no nodes", "Nothing is waiting", "no queues", "No pod")

            install_queue_crd(api)
            pool = {"bayplan.dev/node-class": "gpu", "bayplan.dev/pool": "a100"}
            claim = resource("v1", "PersistentVolumeClaim", "data", "default", spec=CLAIM_SPEC)
            api.create(node("plain"), node("small", cpu=2), node("with-gpus", labels=pool, extended={GPU: 4}))
            api.create(queue("team"), priority_class("high", 10), storage_class("example.com/disks"), claim)
            services = bayplan.start("run", "--workers=2", f"--listen=127.0.0.1:{port}")
            bayplan.until_roster(2)
            dashboard.until_logged("following the log")
            add_work(api, bayplan, secret)

            steps.the_cluster_is_shown(page)
            steps.work_can_be_found_and_explained(page)
            steps.nodes_open_by_keyboard_and_by_mouse(page)
            recipes.the_recipes_answer(api, bayplan)
            metrics.the_metrics_match_the_manual_and_the_rules(f"http://127.0.0.1:{port}/", url)
            expect(page.locator("#throughput rect").first).to_be_visible()
            expect(page.locator("#latency .median").first).to_be_visible()

            bayplan.redis.flushall()
            api.create(node("late"))
            shows(page, "#figures", "on 4 nodes")
            shows(page, "#notice", "started over", "epoch")
            shows(page, "#map", "3 nodes")
            services.kill()
            redis_server.kill()
            shows(page, "#notice", "This is the last state seen: Redis cannot be reached")
            redis_server.start()
            shows(page, "#notice", "is an ingester running?")

        _, url = start_dashboard(bayplan, f"--from={dump}")
        with visit(browser, f"{url}#pod=default/p-0000", secret) as page:
            steps.a_hostile_file_stays_text(page)
