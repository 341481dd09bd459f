"""Random storage: classes, volumes, claims in every state, capacities and attach limits."""

from tests.differential.random_nodes import NAMES, OLD_ZONE, REGION, ZONES, node_term
from tests.differential.random_pods import HOME
from tests.differential.stage import owned_by, uid_of
from tests.support.manifests import HOST, ZONE, expression, resource

_API = "storage.k8s.io/v1"
_DRIVER, _MEASURED, _EBS = "disk.example.com", "lvm.example.com", "ebs.csi.aws.com"
_PROVISIONERS = {
    "local": "kubernetes.io/no-provisioner",
    "anywhere": _DRIVER,
    "zonal": _DRIVER,
    "measured": _MEASURED,
    "in-tree": "kubernetes.io/aws-ebs",
    "immediate": _DRIVER,
}
_WAITING = ["local", "local", "local", "anywhere", "zonal", "measured", "measured", "in-tree"]
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"


class RandomStorage:
    def __init__(self, dice):
        self._dice = dice
        self.objects = [
            resource(_API, "CSIDriver", _MEASURED, spec={"storageCapacity": True}),
            resource(_API, "CSIDriver", _DRIVER, spec={}),
            *map(self._class, _PROVISIONERS),
            *map(self._capacity, range(4)),
            *(self._limits(name) for name in NAMES if dice.chance(0.7)),
        ]
        # kube-scheduler picks at random among volumes of one size, which changes what a second claim finds.
        for index, size in enumerate(dice.sample(range(1, 30), 18)):
            storage_class = dice.pick("local", "local", "local", "zonal", "measured")
            self.objects.append(self._free_volume(f"free-{index}", storage_class, size))
        self._claims = [f"claim-{index}" for index in range(24)]
        for name in self._claims:
            self.objects += self._claim(name)

    def mount(self, manifest, *, may_own):
        """Give a pod volumes. Return the objects that are made for it alone."""
        dice, made = self._dice, []
        names = dice.some(self._claims, 0 if dice.chance(0.2) else 1, dice.pick(1, 2, 3))
        names += ["missing"] * dice.chance(0.02)
        volumes = [{"persistentVolumeClaim": {"claimName": name}} for name in names]
        volumes += [self._inline_disk() for _ in range(dice.pick(0, 0, 1))]
        if may_own and dice.chance(0.2):
            template = {"spec": self._claim_spec("anywhere")}
            if dice.chance(0.9):
                owner = owned_by(manifest) if dice.chance(0.9) else {}
                made = self._claim(f"{manifest['metadata']['name']}-v{len(volumes)}", owner)
            volumes.append({"ephemeral": {"volumeClaimTemplate": template}})
        manifest["spec"]["volumes"] = [{"name": f"v{index}", **each} for index, each in enumerate(volumes)]
        return made

    def _inline_disk(self):
        dice = self._dice
        name, mode = dice.pick("one", "two"), {"readOnly": dice.chance(0.5)}
        monitors = dice.some(["10.0.0.1:6789", "10.0.0.2:6789"])
        return dice.pick(
            {"awsElasticBlockStore": {"volumeID": f"vol-{name}", **mode}},
            {"gcePersistentDisk": {"pdName": name, **mode}},
            {
                "iscsi": {
                    "targetPortal": "10.0.0.1",
                    "iqn": f"iqn.2020-01.com.example:{name}",
                    "lun": 0,
                    **mode,
                }
            },
            {"rbd": {"monitors": monitors, "image": name, **mode}},
        )

    def _class(self, name):
        zones = [{"matchLabelExpressions": [{"key": ZONE, "values": [z]}]} for z in self._dice.some(ZONES)]
        return resource(
            _API,
            "StorageClass",
            name,
            provisioner=_PROVISIONERS[name],
            volumeBindingMode="Immediate" if name == "immediate" else "WaitForFirstConsumer",
            **self._dice.maybe({"zonal": 1, "measured": 0.3}.get(name, 0), allowedTopologies=zones),
        )

    def _capacity(self, index):
        dice = self._dice
        where = dice.pick({ZONE: dice.choice(ZONES)}, {HOST: dice.choice(NAMES)}, {"disk": "ssd"}, {})
        return resource(
            _API,
            "CSIStorageCapacity",
            f"capacity-{index}",
            dice.pick(HOME, "lab"),
            storageClassName=dice.pick("measured", "measured", "measured", "anywhere"),
            **dice.maybe(0.85, nodeTopology={"matchLabels": where}),
            **dice.maybe(0.85, capacity=f"{dice.randint(1, 20)}Gi"),
            **dice.maybe(0.3, maximumVolumeSize=f"{dice.randint(1, 20)}Gi"),
        )

    def _limits(self, node):
        dice = self._dice
        drivers = [
            {"name": name, "nodeID": node, **dice.maybe(0.8, allocatable={"count": dice.randint(0, 4)})}
            for name in dice.some([_DRIVER, _MEASURED, _EBS], 1, 3)
        ]
        manifest = resource(_API, "CSINode", node, spec={"drivers": drivers})
        # Bayplan counts in-tree disks without this note, which every kubelet writes.
        migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
        manifest["metadata"]["annotations"] = migrated
        return manifest

    def _variant(self):
        dice = self._dice
        return dice.maybe(0.08, volumeMode="Block") | dice.maybe(0.05, volumeAttributesClassName="gold")

    def _volume(self, name, storage_class, size):
        dice = self._dice
        host = {"matchExpressions": [expression(HOST, "In", *dice.some(NAMES, 1, 3))]}
        terms = [host] if dice.chance(0.6) else dice.times(lambda: node_term(dice))
        affinity = {"required": {"nodeSelectorTerms": terms}}
        handle = "shared" if dice.chance(0.1) else name
        spec = {
            "storageClassName": storage_class,
            "capacity": {"storage": f"{size}Gi"},
            "accessModes": ["ReadWriteOnce", *["ReadWriteMany"] * dice.chance(0.5)],
            "csi": {"driver": dice.pick(_DRIVER, _DRIVER, _MEASURED, _EBS), "volumeHandle": f"vol-{handle}"},
            **self._variant(),
            **dice.maybe(0.9 if storage_class == "local" else 0.3, nodeAffinity=affinity),
        }
        labels = dice.subset(0.7, {"tier": dice.pick("hot", "cold")})
        return resource(
            "v1", "PersistentVolume", name, labels=labels, spec=spec, status={"phase": "Available"}
        )

    def _free_volume(self, name, storage_class, size):
        dice, volume = self._dice, self._volume(name, storage_class, size)
        volume["spec"] |= dice.maybe(0.05, claimRef={"namespace": HOME, "name": "another"})
        volume["metadata"] |= dice.maybe(0.05, deletionTimestamp="now")
        volume["metadata"] |= dice.maybe(0.05, annotations={_OLD_CLASS: "local"})
        return volume | dice.maybe(0.05, status={"phase": "Released"})

    def _claim_spec(self, storage_class):
        dice = self._dice
        return {
            "storageClassName": storage_class,
            "accessModes": dice.choices(
                [["ReadWriteOnce"], ["ReadWriteMany"], ["ReadWriteOncePod"]], [7, 1, 1]
            )[0],
            "resources": {"requests": {"storage": f"{dice.randint(1, 15)}Gi"}},
            **self._variant(),
            **dice.maybe(0.15, selector={"matchLabels": {"tier": "hot"}}),
        }

    def _claim(self, name, metadata=None):
        """Return a claim, and the volume and attachment that go with it."""
        dice = self._dice
        storage_class = dice.pick("immediate", "unknown", "") if dice.chance(0.06) else dice.choice(_WAITING)
        claim = resource("v1", "PersistentVolumeClaim", name, HOME, spec=self._claim_spec(storage_class))
        notes = dice.subset(0.04, {_OLD_CLASS: "anywhere"})
        claim["metadata"] |= {"annotations": notes, **(metadata or {})}
        claim["metadata"] |= dice.maybe(0.02, deletionTimestamp="now")
        volume = self._volume(f"for-{name}", storage_class, dice.randint(5, 30))
        volume["spec"]["claimRef"] = {"namespace": HOME, "name": name}
        if dice.chance(0.45):
            return [claim, *self._bind(claim, volume)]
        notes |= dice.subset(0.12, {"volume.kubernetes.io/selected-node": dice.choice(NAMES)})
        if dice.chance(0.2):
            uid = dice.pick("", "of-an-earlier-claim", "" if metadata else uid_of(claim))
            volume["spec"]["claimRef"]["uid"] = uid
            return [claim, volume]
        return [claim]

    def _bind(self, claim, volume):
        dice, name = self._dice, volume["metadata"]["name"]
        claim["spec"]["volumeName"] = name
        claim["metadata"]["annotations"] |= dice.subset(0.96, {"pv.kubernetes.io/bind-completed": "yes"})
        claim["status"] = {"phase": "Lost" if dice.chance(0.03) else "Bound"}
        if dice.chance(0.05):
            return []
        if dice.chance(0.15):
            source = dice.pick(
                {"awsElasticBlockStore": {"volumeID": f"vol-{name}"}}, {"hostPath": {"path": "/data"}}
            )
            kept = ("storageClassName", "capacity", "accessModes", "claimRef")
            return [volume | {"spec": {key: volume["spec"][key] for key in kept} | source}]
        zones = {ZONE: "__".join(dice.some(ZONES)), OLD_ZONE: dice.choice(ZONES), REGION: "east"}
        volume["metadata"]["labels"] |= dice.subset(0.15, zones)
        attachment = {
            "attacher": volume["spec"]["csi"]["driver"],
            "nodeName": dice.choice(NAMES),
            "source": {"persistentVolumeName": name},
        }
        return [volume, *[resource(_API, "VolumeAttachment", name, spec=attachment)] * dice.chance(0.3)]
