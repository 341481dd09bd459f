"""Both schedulers judge the same pods on a random cluster: which nodes accept, and why others do not."""

import re

from tests.differential import reference
from tests.differential.dice import Dice
from tests.differential.random_devices import RandomDevices
from tests.differential.random_nodes import NAMES, own_resource, random_node
from tests.differential.random_pods import HOME, random_pod, random_resident
from tests.differential.random_storage import RandomStorage
from tests.differential.stage import Stage
from tests.support.api import path_of
from tests.support.waiting import eventually
from tests.support.world import World

PODS = 120
AIMED_PODS = 30  # These are also aimed at each node in turn, which shows that node's own reasons.
_RESIDENTS = 14
_ACCEPTANCE = re.compile(rf"1 {reference.ACCEPTED} (\w+)")
_NAME = re.compile(rf'"[^"]*"|{HOME}/\S+|(?<=request )[^:]+')
_ACCEPTS = {
    "containers": "accepted",
    "volumes": "accepted with volumes",
    "resourceClaims": "accepted with devices",
}


def compare_filters(plane, api, seed, findings):
    cluster, probes = _scenario(seed)
    stage = Stage(api)
    stage.put_up([*cluster, *probes, reference.WARM_UP])
    before = stage.objects()
    with reference.judging(plane):
        stage.until_judged(max(probes, key=path_of), 0.1)  # Likely the last, and cheaper to ask for than all.
        waits = eventually(lambda: len(found := api.waits("probe")) == len(probes) and found)
    assert _versions(stage.objects()) == _versions(before), "the probes changed the cluster"
    stage.take_down()

    world = World(*before)
    for probe in filter(_is_probe, before):
        name = probe["metadata"]["name"]
        accepting, reasons = theirs = _parse(waits[name][1])
        ours = sorted(world.feasible(probe)), _parse(world.why_not(probe))[1]
        findings.compare(f"seed {seed}, {name}", theirs, ours)
        if "-at-" in name:
            findings.counts.update({"aimed verdicts": 1, "aimed accepts": len(accepting)})
        else:
            findings.counts.update({"verdicts": len(NAMES), "accepts": len(accepting)})
            findings.covered.update(_NAME.sub("_", reason.lstrip("0123456789 ")) for reason in reasons)
            if accepting:
                findings.covered.update(kind for key, kind in _ACCEPTS.items() if key in probe["spec"])


def _scenario(seed):
    dice = Dice(seed)
    storage, devices = RandomStorage(dice), RandomDevices(dice)
    cluster = [random_node(dice, name, dice.pick(1, 2)) for name in NAMES] + storage.objects + devices.objects
    for index in range(_RESIDENTS):
        resident = random_resident(dice, f"resident-{index}", dice.choice(NAMES))
        if resident["metadata"]["namespace"] == HOME and dice.chance(0.7):
            storage.mount(resident, may_own=False)
        cluster.append(resident)
    probes = []
    for index in range(PODS):
        for target in ["", *NAMES] if index < AIMED_PODS else [""]:
            dice.seed(f"{seed}/{index}")  # The same pod each time, with claims of its own.
            probe, *made = _probe(dice, f"probe-{index}{target and '-at-'}{target}", storage, devices)
            if target:
                probe["spec"]["containers"][0]["resources"]["limits"][own_resource(target)] = "1"
            probes.append(probe)
            cluster += made
    return cluster, probes


def _probe(dice, name, storage, devices):
    has_volumes, has_devices = dice.chance(0.4), dice.chance(0.3)
    if not (has_volumes or has_devices):
        return [random_pod(dice, name, hard=0.25, soft=0.05)]
    probe = random_pod(dice, name, hard=0.04, soft=0.05, namespace=HOME)
    if dice.chance(0.7):  # Few pods would get as far as the rules for claims otherwise.
        small = {"name": "main", "image": "app:1", "resources": {"limits": {}}}
        probe["spec"] |= {
            "containers": [small],
            "initContainers": [],
            "tolerations": [{"operator": "Exists"}],
        }
    made = storage.mount(probe, may_own=True) if has_volumes else []
    return [probe, *made, *(devices.equip(probe) if has_devices else [])]


def _is_probe(manifest):
    return manifest["kind"] == "Pod" and manifest["metadata"]["name"].startswith("probe")


def _versions(objects):
    """Judging may only tell an unbound pod why it waits."""
    return {
        each["metadata"]["uid"]: each["metadata"]["resourceVersion"]
        for each in objects
        if each["kind"] != "Pod" or "nodeName" in each["spec"]
    }


def _parse(message):
    """Return the nodes that accept, and the counted reasons of the others."""
    listed = message.removeprefix(f"0/{len(NAMES)} nodes are available: ").removesuffix(".")
    reasons = [each for each in listed.split(", ") if each and not _ACCEPTANCE.fullmatch(each)]
    return _ACCEPTANCE.findall(listed), reasons
