"""Random objects drawn from so few names that they keep replacing and referring to each other."""

from tests.support import manifests as make
from tests.support.manifests import HOST, PREFERRED, ZONE, resource
from tests.support.world import NOW, timestamp

NODES = [f"n{index}" for index in range(11)]
PODS = [f"p{index}" for index in range(30)]
NAMESPACES = [resource("v1", "Namespace", name) for name in ("default", "other")]
STORAGE, DEVICES = "storage.k8s.io/v1", "resource.k8s.io/v1"


def _app(rng):
    return {"app": rng.choice("xy")}


def random_pod(rng):
    key, reach = rng.choice([HOST, ZONE]), rng.choice([{}, {"namespaceSelector": {"matchLabels": _app(rng)}}])
    soft = {"podAntiAffinity": {PREFERRED: [{"weight": 5, "podAffinityTerm": make.term(key, **_app(rng))}]}}
    options = [
        {"affinity": make.repel(key, reach, **_app(rng))},
        {"affinity": make.attract(key, reach, **_app(rng))},
        {"affinity": soft},
        {"topologySpreadConstraints": make.spread(key, **_app(rng))},
        {"nodeSelector": {ZONE: "z0"}},
        {"tolerations": [{"operator": "Exists"}]},
        {"containers": [make.container(ports=[{"hostPort": 80, "hostIP": rng.choice(["", "10.0.0.1"])}])]},
        {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": f"c{rng.randrange(3)}"}}]},
        {"volumes": [{"name": "v", "gcePersistentDisk": {"pdName": "d", "readOnly": rng.random() < 0.5}}]},
        {"resourceClaims": [{"name": "d", "resourceClaimName": f"d{rng.randrange(3)}"}]},
        {"namespace": "other"},
        {"schedulerName": "other"},
    ]
    spec = {
        name: value for option in rng.sample(options, rng.randint(0, 2)) for name, value in option.items()
    }
    if rng.random() < 0.5:
        spec["nodeName"] = rng.choice(NODES)
        spec["metadata"] = rng.choice([{}, {}, {}, {"deletionTimestamp": timestamp(NOW)}])
    return make.pod(
        rng.choice(PODS), rng.choice([None, 1, 2]), labels=_app(rng), priority=rng.randrange(3), **spec
    )


def _node(rng):
    taints = rng.choice([[], [], [{"key": "k", "effect": rng.choice(["NoSchedule", "PreferNoSchedule"])}]])
    node = make.node(rng.choice(NODES), rng.choice([None, "z0", "z1"]), cpu=rng.randint(1, 3), taints=taints)
    node["status"]["images"] = rng.choice([[], [{"names": ["app:1"], "sizeBytes": 2**30}]])
    return node


def _storage(rng):
    index, node = rng.randrange(3), rng.choice(NODES)
    spec = {"storageClassName": "c", "accessModes": [rng.choice(["ReadWriteOnce", "ReadWriteOncePod"])]}
    near = {
        "required": {
            "nodeSelectorTerms": [
                {"matchExpressions": [make.expression(ZONE, "In", rng.choice(["z0", "z1"]))]}
            ]
        }
    }
    volume = {**spec, "nodeAffinity": near, "csi": {"driver": "csi", "volumeHandle": f"h{index}"}}
    claim = resource("v1", "PersistentVolumeClaim", f"c{index}", "default", spec=spec)
    if rng.random() < 0.4:
        claim["spec"] = {**spec, "volumeName": f"v{index}"}
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    provisioner = rng.choice(["csi", "kubernetes.io/no-provisioner"])
    attachment = {"attacher": "csi", "nodeName": node, "source": {"persistentVolumeName": f"v{index}"}}
    return rng.choice(
        [
            claim,
            resource("v1", "PersistentVolume", f"v{index}", spec=volume, status={"phase": "Available"}),
            resource(
                STORAGE,
                "StorageClass",
                "c",
                provisioner=provisioner,
                volumeBindingMode="WaitForFirstConsumer",
            ),
            resource(
                STORAGE, "CSINode", node, spec={"drivers": [{"name": "csi", "allocatable": {"count": index}}]}
            ),
            resource(STORAGE, "VolumeAttachment", f"a{index}", spec=attachment),
        ]
    )


def _devices(rng):
    index, node = rng.randrange(3), rng.choice([*NODES[:3], ""])
    pool = {"name": node or "shared", "generation": rng.randrange(2), "resourceSliceCount": 1}
    offered = {
        "driver": "d",
        "pool": pool,
        "nodeName": node,
        "allNodes": not node,
        "devices": [{"name": f"g{index}"}],
    }
    wanted = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "k"}}]}}
    results = [{"request": "r", "driver": "d", "pool": pool["name"], "device": f"g{index}"}]
    status = rng.choice([{}, {}, {"allocation": {"devices": {"results": results}}}])
    return rng.choice(
        [
            resource(DEVICES, "DeviceClass", "k", spec={}),
            resource(DEVICES, "ResourceSlice", f"s{index}", spec=offered),
            resource(DEVICES, "ResourceClaim", f"d{index}", "default", spec=wanted, status=status),
        ]
    )


def _other(rng):
    return rng.choice(
        [
            resource("v1", "Namespace", rng.choice(["default", "other"]), labels=_app(rng)),
            resource("v1", "Service", "s", "default", spec={"selector": _app(rng)}),
            make.budget(f"b{rng.randrange(2)}", rng.randrange(3), **_app(rng)),
        ]
    )


def random_object(rng):
    """Anything but a pod."""
    return rng.choice([_node, _storage, _storage, _devices, _other])(rng)
