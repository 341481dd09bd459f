"""A blocking client for the sandbox's API server, and checks that read nothing else."""

import asyncio
import threading
from collections import Counter

from kubernetes.utils import parse_quantity

from bayplan.kube.client import MERGE_PATCH, KubeClient
from bayplan.sandbox.kubelet import run_kubelet
from tests.support.manifests import plural
from tests.support.waiting import eventually


def collection_of(manifest):
    version, namespace = manifest["apiVersion"], manifest["metadata"].get("namespace")
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    return f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{plural(manifest['kind'])}"


def path_of(manifest):
    return f"{collection_of(manifest)}/{manifest['metadata']['name']}"


class Api:
    def __init__(self, kubeconfig):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.client = self.run(KubeClient(str(kubeconfig), None).__aenter__())

    def close(self):
        async def stop():
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self.client.__aexit__()

        self.run(stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def start(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def start_kubelet(self):
        self.start(run_kubelet(self.client))

    def call(self, method, path, body=None, **options):
        return self.run(self.client.call(method, path, body, **options)).json()

    def get(self, path):
        return self.call("GET", path)

    def patch(self, path, body):
        return self.call("PATCH", path, body, content_type=MERGE_PATCH)

    def create(self, *manifests):
        """Create a few objects in order, or many at once."""

        async def create_some(remaining):
            for manifest in remaining:
                await self.client.call("POST", collection_of(manifest), manifest)

        async def create_all(remaining):
            await asyncio.gather(*(create_some(remaining) for _ in range(1 if len(manifests) < 20 else 16)))

        self.run(create_all(iter(manifests)))

    def delete(self, manifest):
        self.call("DELETE", path_of(manifest), {"gracePeriodSeconds": 0})

    def pods(self, prefix=""):
        items = self.get("/api/v1/pods")["items"]
        return {pod["metadata"]["name"]: pod for pod in items if pod["metadata"]["name"].startswith(prefix)}

    def placements(self, prefix=""):
        """The node of each bound pod."""
        return {
            name: pod["spec"]["nodeName"]
            for name, pod in self.pods(prefix).items()
            if "nodeName" in pod["spec"]
        }

    def waits(self, prefix=""):
        """The reason and message of each pod that says why it waits."""
        return {
            name: (condition["reason"], condition.get("message", ""))
            for name, pod in self.pods(prefix).items()
            for condition in pod["status"].get("conditions", ())
            if condition["type"] == "PodScheduled" and condition["status"] == "False"
        }

    def events(self, reason):
        return self.get(f"/apis/events.k8s.io/v1/events?fieldSelector=reason%3D{reason}")["items"]

    def until_bound(self, count, prefix="", timeout=90):
        def enough():
            placed = self.placements(prefix)
            assert len(placed) >= count
            return placed

        return eventually(enough, timeout, interval=0.05 + count / 3000)

    def node_of(self, name):
        return eventually(lambda: self.placements(name).get(name))

    def wait_of(self, name):
        return eventually(lambda: self.waits(name).get(name))

    def assert_no_overcommit(self):
        used = Counter()
        for pod in self.pods().values():
            if (node := pod["spec"].get("nodeName")) and pod["status"]["phase"] not in (
                "Succeeded",
                "Failed",
            ):
                used[node, "pods"] += 1
                for container in pod["spec"]["containers"]:
                    for name, amount in container["resources"].get("requests", {}).items():
                        used[node, name] += parse_quantity(amount)
        offered = {
            n["metadata"]["name"]: n["status"]["allocatable"] for n in self.get("/api/v1/nodes")["items"]
        }
        assert not {
            key: amount
            for key, amount in used.items()
            if amount > parse_quantity(offered[key[0]].get(key[1], 0))
        }
