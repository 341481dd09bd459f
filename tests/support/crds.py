"""Other projects' CRDs: small ones of our own, or the real ones where they are at hand."""

import os
from pathlib import Path

import yaml

from tests.support.manifests import plural, resource
from tests.support.waiting import eventually


def small_crd(api_version, kind, schema, *, has_status=False, scope="Namespaced"):
    group, _, version = api_version.partition("/")
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    if has_status:
        served["subresources"] = {"status": {}}
    names = {"kind": kind, "plural": plural(kind)}
    spec = {"group": group, "scope": scope, "names": names, "versions": [served]}
    return resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural(kind)}.{group}", spec=spec
    )


def real_or(small):
    """The CRD of the same name from the directory BAYPLAN_TEST_CRDS, if that has one."""
    if directory := os.environ.get("BAYPLAN_TEST_CRDS"):
        files = sorted(Path(directory).glob("*.yaml"))
        assert files, f"BAYPLAN_TEST_CRDS: there are no YAML files in {directory}"
        for found in (each for file in files for each in yaml.safe_load_all(file.read_text())):
            if found and found["metadata"]["name"] == small["metadata"]["name"]:
                return found
    return small


def install(api, *manifests):
    """Return once they are served."""
    api.create(*manifests)
    for spec in (manifest["spec"] for manifest in manifests):
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        eventually(lambda path=path: api.run(api.client.send("GET", path)).ok)
