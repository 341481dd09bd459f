"""Storage manifests that start valid. Unless told otherwise they belong to the class `disks`."""

from tests.rules.table import with_metadata
from tests.support.manifests import HOST, expression, pod, resource

API = "storage.k8s.io/v1"
DRIVER = "disk.example.com"
EPHEMERAL = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}]


def storage_class(provisioner=DRIVER, mode="WaitForFirstConsumer", **body):
    return resource(API, "StorageClass", "disks", provisioner=provisioner, volumeBindingMode=mode, **body)


def claim(name, size=1, modes=("ReadWriteOnce",), annotations=None, **spec):
    spec = {
        "storageClassName": "disks",
        "accessModes": list(modes),
        "resources": {"requests": {"storage": f"{size}Gi"}},
        **spec,
    }
    manifest = resource("v1", "PersistentVolumeClaim", name, "default", spec=spec)
    return with_metadata(manifest, annotations=annotations or {})


def bound_claim(name, volume_name, **options):
    return claim(
        name, annotations={"pv.kubernetes.io/bind-completed": "yes"}, volumeName=volume_name, **options
    )


def volume(name, size=1, on=(), labels=None, phase="Available", **spec):
    """`on` names the nodes that reach it, if not all do."""
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(HOST, "In", *on)]}]}}
    spec = {
        "storageClassName": "disks",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": f"{size}Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": name},
        **({"nodeAffinity": affinity} if on else {}),
        **spec,
    }
    return resource("v1", "PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase})


def mounting(*claims, name="p", **spec):
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
    return pod(name, volumes=volumes, **spec)
