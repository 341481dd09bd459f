"""Random devices: slices, classes and claims.

Left out, because Bayplan differs on purpose: selectors that fail on a device, `All` beside an incomplete
pool or under a constraint, pools that repeat a device's name, and pools that span nodes.
"""

from tests.differential.random_nodes import NAMES, ZONES
from tests.differential.random_pods import HOME
from tests.differential.stage import owned_by
from tests.support.manifests import ZONE, expression, resource

_API = "resource.k8s.io/v1"
_GPU, _NIC = "gpu.example.com", "nic.example.com"
_ROOT = "bus.example.com/root"
_CLASSES = {"gpu": [f'device.driver == "{_GPU}"'], "nic": [f'device.driver == "{_NIC}"'], "any": []}
_VERSIONS = ["1.2.3", "1.10.0", "2.0.0-rc.2", "2.0.0-rc.10", "2.0.0", "2.0.0+build5"]
_SIZES = ["16Gi", "16384Mi", "17G", "40Gi", "80Gi", "1500m"]
_HAS, _HOLDS = f'device.attributes["{_GPU}"]', f'device.capacity["{_GPU}"]'


def _for_any_device(dice):
    return dice.pick(
        f"has({_HAS}.numa) && {_HAS}.numa == {dice.randint(0, 1)}",
        f'"model" in {_HAS}',
        f"{_HAS}.?numa.orValue(1) > 0",
        'device.attributes["bus.example.com"].?root.orValue("") != "a"',
        f"size({_HOLDS}) == 0",
        f'{_HAS}.exists(name, name.startsWith("nu"))',
        'device.driver.split(".")[0] in ["nic", "fpga"]',
    )


def _for_gpus(dice):
    size, version = f'quantity("{dice.choice(_SIZES)}")', f'semver("{dice.choice(_VERSIONS)}")'
    return dice.pick(
        f'{_HAS}.model == "{dice.pick("A100", "T4")}"',
        f'{_HAS}.model.lowerAscii().matches("^[ah]1")',
        f"{dice.pick('', '!')}{_HAS}.fast",
        f"{_HOLDS}.memory.compareTo({size}) {dice.pick('>=', '<', '==')} 0",
        f"{_HOLDS}.memory.{dice.pick('isGreaterThan', 'isLessThan')}({size})",
        f"{_HOLDS}.memory == {size}",
        f"sign({_HOLDS}.memory.add(1).sub({size})) > 0",
        f"{_HOLDS}.memory.asApproximateFloat() > 2e10",
        f"{_HOLDS}.memory.isInteger() && {_HOLDS}.memory.asInteger() % 1024 == 0",
        f"{_HAS}.firmware.compareTo({version}) {dice.pick('>=', '<', '==')} 0",
        f"{_HAS}.firmware.{dice.pick('isGreaterThan', 'isLessThan')}({version})",
        f"{_HAS}.firmware == {version}",
        f"{_HAS}.firmware.major() == 1 && {_HAS}.firmware.minor() > {_HAS}.firmware.patch()",
        f'cel.bind(gpu, {_HAS}, gpu.fast || gpu.model == "T4")',
        f'cel.bind(memory, {_HOLDS}["memory"], !memory.isLessThan({size}))',
        _for_any_device(dice),
    )


def _selectors(expressions):
    return [{"cel": {"expression": each}} for each in expressions]


class RandomDevices:
    def __init__(self, dice):
        self._dice = dice
        self._is_complete = dice.chance(0.7)
        self._free = []  # Each device that no claim has, with its slice's spec.
        self.objects = [
            resource(_API, "DeviceClass", name, spec={"selectors": _selectors(expressions)})
            for name, expressions in _CLASSES.items()
        ]
        for node in NAMES:
            for driver in dice.subset(0.75, dict.fromkeys([_GPU, _NIC])):
                self.objects += self._pool(driver, node, {"nodeName": node})
        zone = {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", *dice.some(ZONES))]}]}
        shared = {"zonal": {"nodeSelector": zone}, "global": {"allNodes": True}}
        for pool, reach in dice.subset(0.6, shared).items():
            self.objects += self._pool(dice.pick(_GPU, _NIC), pool, reach)
        self._allocated = [f"allocated-{index}" for index in range(min(6, len(self._free)))]
        self.objects += map(self._allocated_claim, self._allocated)
        self._pending = [f"pending-{index}" for index in range(30)]
        self.objects += map(self._claim, self._pending)

    def equip(self, manifest):
        """Give a pod claims. Return the objects that are made for it alone."""
        dice, made = self._dice, []
        names = dice.some(self._pending, 1, dice.pick(1, 1, 2)) if dice.chance(0.8) else []
        names += dice.some(self._allocated, 1, 1) if dice.chance(0.2 if names else 0.8) else []
        names += ["missing"] * dice.chance(0.02)
        claims = [{"name": f"c{index}", "resourceClaimName": name} for index, name in enumerate(names)]
        if dice.chance(0.2):
            claims.append({"name": "own", "resourceClaimTemplateName": "template"})
            name = f"{manifest['metadata']['name']}-own"
            made = [self._claim(name, owned_by(manifest) if dice.chance(0.85) else {})]
            status = {"name": "own", **dice.maybe(0.85, resourceClaimName=name)}
            manifest |= dice.maybe(0.85, status={"resourceClaimStatuses": [status]})
        manifest["spec"]["resourceClaims"] = claims
        return made

    def _pool(self, driver, name, reach):
        dice, count = self._dice, self._dice.pick(1, 1, 2)
        promised = count + (not self._is_complete and dice.chance(0.5))
        for index, generation in enumerate([2] * count + [1] * dice.chance(0.2)):
            devices = [self._device(driver, f"d{index}-{each}") for each in range(dice.randint(1, 3))]
            pool = {"name": name, "generation": generation, "resourceSliceCount": promised}
            spec = {"driver": driver, "pool": pool, "devices": devices, **reach}
            self._free += [(device["name"], spec) for device in devices]
            yield resource(_API, "ResourceSlice", f"{name}-{driver}-{index}", spec=spec)

    def _device(self, driver, name):
        dice = self._dice
        root = dice.pick({"string": "a"}, {"string": "a"}, {"string": "1"}, {"int": 1}, {"bool": True})
        attributes = dice.subset(0.85, {"numa": {"int": dice.randint(0, 1)}, _ROOT: root})
        if driver == _NIC:
            return {"name": name, "attributes": attributes}
        attributes |= {
            dice.pick("model", f"{_GPU}/model"): {"string": dice.pick("A100", "H100", "T4")},
            "fast": {"bool": dice.chance(0.5)},
            "firmware": {"version": dice.choice(_VERSIONS)},
        }
        return {
            "name": name,
            "attributes": attributes,
            "capacity": {"memory": {"value": dice.choice(_SIZES)}},
        }

    def _ask(self, is_first=True):
        dice = self._dice
        device_class = "unknown" if dice.chance(0.015) else dice.pick("gpu", "gpu", "gpu", "nic", "any")
        selector = _for_gpus if device_class == "gpu" else _for_any_device
        selectors = _selectors(selector(dice) for _ in range(dice.pick(0, 1, 1, 1, 2)))
        # After one device of a later alternative's `All`, kube-scheduler 1.34 goes on with the first's.
        wants_all = self._is_complete and is_first and dice.chance(0.2)
        amount = {"allocationMode": "All"} if wants_all else {"count": dice.pick(1, 1, 1, 2, 3)}
        return {"deviceClassName": device_class, "selectors": selectors, **amount}

    def _request(self, name):
        dice = self._dice
        if dice.chance(0.3):
            asks = [{"name": f"a{index}", **self._ask(index == 0)} for index in range(dice.randint(1, 3))]
            return {"name": name, "firstAvailable": asks}
        return {"name": name, "exactly": self._ask() | dice.maybe(0.12, adminAccess=True)}

    def _claim(self, name, metadata=None):
        dice = self._dice
        requests = [self._request(f"r{index}") for index in range(dice.pick(1, 1, 1, 2, 2, 3))]
        targets = [each["name"] for each in requests]
        targets += [f"{each['name']}/a0" for each in requests if "firstAvailable" in each]
        attribute = dice.pick(_ROOT, f"{_GPU}/numa", f"{_GPU}/model", f"{_GPU}/firmware")
        constraint = {"matchAttribute": attribute, **dice.maybe(0.4, requests=dice.some(targets))}
        wants_all = "allocationMode" in str(requests)
        devices = {"requests": requests, **dice.maybe(0 if wants_all else 0.4, constraints=[constraint])}
        claim = resource(_API, "ResourceClaim", name, HOME, spec={"devices": devices})
        claim["metadata"] |= (metadata or {}) | dice.maybe(0.02, deletionTimestamp="now")
        return claim

    def _allocated_claim(self, name):
        dice = self._dice
        device, home = self._free.pop(dice.randrange(len(self._free)))
        admin = dice.maybe(0.2, adminAccess=True)
        result = {"request": "r", "driver": home["driver"], "pool": home["pool"]["name"], "device": device}
        allocation = {"devices": {"results": [result | admin]}, "nodeSelector": home.get("nodeSelector")}
        if node := home.get("nodeName"):
            term = {"matchFields": [expression("metadata.name", "In", node)]}
            allocation["nodeSelector"] = {"nodeSelectorTerms": [term]}
        user = {"resource": "pods", "name": "user", "uid": "of-another-pod"}
        status = {"allocation": allocation, **dice.maybe(0.5, reservedFor=[user])}
        spec = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "any", **admin}}]}}
        return resource(_API, "ResourceClaim", name, HOME, spec=spec, status=status)
