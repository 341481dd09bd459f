"""The API server as a stage: a cluster is put up, read back and taken down. No controller runs."""

import asyncio
import json
import re

from bayplan.kube.client import MERGE_PATCH
from bayplan.kube.kinds import KINDS
from tests.support.api import collection_of, path_of
from tests.support.waiting import eventually

_CONCURRENT_REQUESTS = 8
_PLACEHOLDER = re.compile(r"<uid of ([^>]*)>")


def uid_of(manifest):
    """Stands for the UID that the server will give to a manifest which has no such placeholder itself."""
    return f"<uid of {path_of(manifest)}>"


def owned_by(pod):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": uid_of(pod)}
    return {"ownerReferences": [owner | {"controller": True}]}


class Stage:
    def __init__(self, api):
        self._api = api
        self._created = {}

    def put_up(self, manifests):
        """Create objects, with their status. One that has a `deletionTimestamp` is left terminating."""
        texts = [json.dumps(manifest) for manifest in manifests]
        for is_dependent in (False, True):
            self._each(self._create, [t for t in texts if bool(_PLACEHOLDER.search(t)) == is_dependent])

    def take_down(self):
        self._each(self._remove, list(self._created))

    def remove(self, manifest):
        self._api.run(self._remove(path_of(manifest)))

    def as_created(self, manifest):
        return self._created[path_of(manifest)]

    def until_judged(self, pod, interval):
        """Return the pod once it is bound or says why it waits."""

        def judged():
            found = self._api.get(path_of(pod))
            return found["status"].get("conditions") and found

        return eventually(judged, interval=interval)

    def objects(self):
        """Everything that Bayplan follows, as the server returns it."""
        built_in = (kind for kind in KINDS if "." not in kind.group or kind.group.endswith(".k8s.io"))
        lists = [self._api.get(kind.collection.path) for kind in built_in]
        return [
            item | {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
            for found in lists
            for item in found["items"]
        ]

    def _each(self, action, items):
        async def work(remaining):
            for item in remaining:
                await action(item)

        async def work_together(remaining):
            await asyncio.gather(*(work(remaining) for _ in range(_CONCURRENT_REQUESTS)))

        self._api.run(work_together(iter(items)))

    async def _create(self, text):
        manifest = json.loads(
            _PLACEHOLDER.sub(lambda found: self._created[found[1]]["metadata"]["uid"], text)
        )
        call, path = self._api.client.call, path_of(manifest)
        if is_terminating := manifest["metadata"].pop("deletionTimestamp", None):
            manifest["metadata"]["finalizers"] = ["example.com/keep"]
        self._created[path] = (await call("POST", collection_of(manifest), manifest)).json()
        if "status" in manifest and manifest["kind"] != "Node":
            await call("PATCH", f"{path}/status", {"status": manifest["status"]}, MERGE_PATCH)
        if is_terminating:
            await call("DELETE", path)

    async def _remove(self, path):
        client = self._api.client
        if self._created.pop(path)["metadata"].get("finalizers"):
            await client.call("PATCH", path, {"metadata": {"finalizers": None}}, MERGE_PATCH)
        reply = await client.send(
            "DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        )
        assert reply.ok or reply.status == 404, reply.message
