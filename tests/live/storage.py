"""Storage classes and volumes that the real volume controller binds."""

from tests.support.manifests import HOST, expression, resource

SELECTED_NODE = "volume.kubernetes.io/selected-node"
CLAIM_SPEC = {
    "accessModes": ["ReadWriteOnce"],
    "storageClassName": "c",
    "resources": {"requests": {"storage": "1Gi"}},
}


def storage_class(provisioner):
    return resource(
        "storage.k8s.io/v1",
        "StorageClass",
        "c",
        provisioner=provisioner,
        volumeBindingMode="WaitForFirstConsumer",
    )


def local_volume(name, host, **spec):
    near = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(HOST, "In", host)]}]}}
    body = {"accessModes": ["ReadWriteOnce"], "storageClassName": "c", "capacity": {"storage": "1Gi"}}
    return resource(
        "v1", "PersistentVolume", name, spec={**body, "local": {"path": "/d"}, "nodeAffinity": near, **spec}
    )
