"""Group objects on a real API server. BAYPLAN_TEST_CRDS names a directory with their projects' own CRDs."""

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from bayplan.kube.client import MERGE_PATCH, ApiError
from bayplan.kube.groups import DIALECTS
from bayplan.kube.groups.writing import patches
from bayplan.model.groups import Group
from bayplan.sandbox import crds as sandbox
from tests.live.drift import drift
from tests.support.api import path_of
from tests.support.emitted import EMITTED, STAGES, WRITTEN, progress
from tests.support.groups import CRDS, controlled_by, crd, group, install_crds, member
from tests.support.manifests import pod
from tests.support.waiting import eventually
from tests.support.world import NOW, kind_of


def reduced(api, manifest):
    return kind_of(manifest).reduce(msgspec.json.encode(api.get(path_of(manifest))))


def test_every_dialect_is_ingested_and_audited(api, bayplan):
    install_crds(api)
    api.create(*(manifest for manifest, _ in EMITTED.values()))
    bayplan.start("ingester").until_logged("synced")
    stored = msgspec.convert(bayplan.table("groups"), dict[str, Group])
    assert {key: replace(record, created=0) for key, record in stored.items()} == {
        reduced(api, manifest)[0]: expected for manifest, expected in EMITTED.values()
    }
    assert bayplan.table("group_statuses").keys() == stored.keys()
    assert drift(api, bayplan) == []
    bayplan.redis.hdel("bayplan:groups", "godel/default/affine")
    assert drift(api, bayplan) == ["groups/godel/default/affine"]


def test_every_stage_is_accepted_whole_and_reads_back_stable(api):
    install_crds(api)
    for dialect in DIALECTS:
        manifest = group(dialect, "g", 2)
        api.create(manifest)
        before = reduced(api, manifest)[1][0]
        for name, (stage, phases) in STAGES.items():
            key, (_, shown) = reduced(api, manifest)
            for path, body in patches(key, shown, stage, NOW):
                status = api.patch(f"{path}?fieldValidation=Strict", body).get("status", {})
                assert all(status.get(field) == value for field, value in body.get("status", {}).items())
            _, (record, shown) = reduced(api, manifest)
            assert patches(key, shown, stage, NOW + 1) == [], (dialect, name)
            assert shown.phase == dict(zip(WRITTEN, phases.split(), strict=True)).get(dialect, "")
            assert record == before
        assert (shown.pool, shown.claimed) == ("b", False)


def test_no_patch_lands_on_a_namesake(api):
    install_crds(api)
    for dialect in DIALECTS:
        manifest = group(dialect, "g", 2)
        api.create(manifest)
        key, (_, shown) = reduced(api, manifest)
        api.delete(manifest)
        api.create(manifest)
        for path, body in patches(key, shown, progress(succeeded=2, pool="a")):
            assert api.run(api.client.send("PATCH", path, body, MERGE_PATCH)).status in (409, 422), path


def test_crds_come_and_go_quietly(api, bayplan):
    ingester = bayplan.start("ingester")
    ingester.until_logged("synced")
    install_crds(api, "x-k8s", "volcano")
    api.create(group("x-k8s", "g", 2), group("volcano", "g", 2))
    eventually(lambda: len(bayplan.table("groups")) == 2, timeout=20)
    api.delete(crd("volcano"))
    eventually(lambda: list(bayplan.table("groups")) == ["x-k8s/default/g"])
    eventually(lambda: api.run(api.client.send("GET", path_of(crd("volcano")))).status == 404)
    install_crds(api, "volcano")
    api.create(group("volcano", "h", 2))
    eventually(lambda: set(bayplan.table("groups")) == {"x-k8s/default/g", "volcano/default/h"}, timeout=20)
    assert "404" not in ingester.log.partition("cannot follow")[2]


def test_a_deeply_nested_object_does_not_stop_the_others(api, bayplan):
    install_crds(api, "tencent")
    deep = msgspec.Raw(b"[" * 4000 + b"]" * 4000)
    api.create(group("tencent", "listed", 2, extra=deep))
    bayplan.start("ingester").until_logged("synced")
    api.create(group("tencent", "watched", 2) | {"status": {"extra": deep}})
    eventually(lambda: len(bayplan.table("groups")) == 2)


def test_a_finished_pod_is_kept_until_it_is_deleted(api, bayplan):
    bayplan.start("ingester").until_logged("synced")
    manifests = [member("x-k8s", "g", pod("a")), pod("b", metadata=controlled_by("job")), pod("c")]
    api.create(*manifests)
    eventually(lambda: len(bayplan.table("pods")) == 3)
    for manifest in manifests:
        api.patch(f"{path_of(manifest)}/status", {"status": {"phase": "Succeeded"}})
    eventually(lambda: not bayplan.table("pods"))
    gangs = {each["gang"] for each in bayplan.table("finished").values()}
    assert gangs == {"x-k8s/default/g", "owner/default/Job/job"}
    assert drift(api, bayplan) == []
    for manifest in manifests:
        api.delete(manifest)
    eventually(lambda: not bayplan.table("finished"))


def test_the_printed_crd_is_accepted_and_checks_its_objects(api, plane, bayplan):
    *ours, printed = yaml.safe_load_all(bayplan.command("crds", "--pod-group").stdout)
    assert list(yaml.safe_load_all(bayplan.command("crds").stdout)) == ours
    api.call("POST", f"{CRDS}?dryRun=All&fieldValidation=Strict", printed)
    api.run(sandbox.install_crds(plane.kubeconfig))
    api.create(group("x-k8s", "g", 2, minResources={"cpu": 2, "memory": "1.5Gi"}))
    for bad in (group("x-k8s", "h", 0), group("x-k8s", "h", 1, minResources={"cpu": "lots"})):
        with pytest.raises(ApiError, match="422"):
            api.create(bad)
