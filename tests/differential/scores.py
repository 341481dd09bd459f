"""kube-scheduler places pods one by one on a random cluster, and Bayplan is asked about each on the way."""

import re
from collections import Counter, defaultdict

import numpy as np

from bayplan.rules.registry import RULES
from tests.differential import reference
from tests.differential.dice import Dice
from tests.differential.random_nodes import NAMES, random_node
from tests.differential.random_pods import APPS, HOME, SCHEDULER, random_pod, random_resident
from tests.differential.stage import Stage
from tests.support.manifests import container, resource
from tests.support.world import World

PODS = 60
_RESIDENTS = 12
_SCORE = re.compile(r'"Plugin scored node for pod".* pod="\w+/(\S+)" plugin="(\w+)" node="(\w+)" score=(\d+)')
_CONTROLLERS = {
    "web": ("apps/v1", "ReplicaSet"),
    "db": ("apps/v1", "StatefulSet"),
    "cache": ("v1", "ReplicationController"),
}


def compare_scores(plane, api, seed, findings):
    cluster, probes = _scenario(seed)
    stage, answers = Stage(api), {}
    stage.put_up(cluster)
    world = World(*stage.objects(), scheduler_names=frozenset({SCHEDULER}), pack_gpus=False)
    with reference.placing(plane) as log:
        for probe in probes:
            stage.put_up([probe])
            pending, judged = stage.as_created(probe), stage.until_judged(probe, 0.005)
            answers[probe["metadata"]["name"]] = (judged, *_ask(world, pending))
            if "nodeName" in judged["spec"]:
                world.put(judged)
            else:  # Or it would be tried again between two others.
                stage.remove(probe)
        scores = _read_scores(log)
    stage.take_down()

    for name, (judged, choice, totals) in answers.items():
        subject, theirs = f"seed {seed}, {name}", _total(scores[name].values())
        if theirs:
            findings.counts["rankings"] += 1
            findings.compare(f"{subject}, points behind the best", _behind(theirs), _behind(totals))
        if not theirs or _sole_best(theirs):
            findings.counts["choices"] += bool(theirs)
            findings.compare(subject, judged["spec"].get("nodeName"), choice)
        for plugin in scores[name]:
            without = _total(points for other, points in scores[name].items() if other != plugin)
            if _sole_best(theirs) not in (None, _sole_best(without)):
                is_default = (
                    plugin == "PodTopologySpread" and "topologySpreadConstraints" not in judged["spec"]
                )
                findings.covered["default spreading" if is_default else plugin] += 1


def _scenario(seed):
    dice = Dice(seed)
    cluster = [random_node(dice, name, dice.pick(6, 8)) for name in NAMES]
    cluster += [random_resident(dice, f"resident-{index}", dice.choice(NAMES)) for index in range(_RESIDENTS)]
    cluster += map(_controller, APPS)
    for index, selector in enumerate(dice.some([{"app": "web"}, {"track": "new"}, {"app": "db"}, {}])):
        spec = {"selector": selector, "clusterIP": "None"}
        cluster.append(resource("v1", "Service", f"service-{index}", HOME, spec=spec))
    probes = [random_pod(dice, f"probe-{index}", hard=0.03, soft=0.3) for index in range(PODS)]
    for probe in probes:
        # kube-scheduler 1.34 overlooks pod-level requests when it scores their pod, though not afterwards.
        probe["spec"].pop("resources", None)
        metadata = probe["metadata"]
        if (app := metadata["labels"].get("app")) and dice.chance(0.6):
            version, kind = _CONTROLLERS[app]
            owner = {"apiVersion": version, "kind": kind, "name": app, "uid": app}
            metadata["ownerReferences"] = [owner | {"controller": dice.chance(0.9)}]
    return cluster, probes


def _controller(app):
    (version, kind), labels = _CONTROLLERS[app], {"app": app}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container()]}}
    selector = labels if version == "v1" else {"matchLabels": labels}
    return resource(version, kind, app, HOME, spec={"selector": selector, "template": template})


def _ask(world, pending):
    """Return the node that Bayplan chooses and each feasible node's points, leaving the world as it was."""
    uid, cluster = pending["metadata"]["uid"], world.cluster
    totals = {}
    if names := sorted(world.feasible(pending)):
        pod, rows = cluster.pods[uid], np.array([cluster.nodes.rows[name] for name in names])
        shape = cluster.shapes[pod.shape]
        loads = [score for rule in RULES if rule.load_scores for score in rule.load_scores(cluster, shape)]
        points = sum(score(rows) for score in loads + world.fits.of(pod).preferences)
        totals = dict(zip(names, map(int, points), strict=True))
    choice = world.settle().placed.get(uid)
    world.delete("Pod", uid)
    world.decide("assumed", uid, None)
    return choice, totals


def _read_scores(log):
    """Return weighted points by pod, plugin and node. A pod with one feasible node is not scored."""
    scores = defaultdict(lambda: defaultdict(dict))
    for pod, plugin, node, points in _SCORE.findall(log.read_text()):
        scores[pod][plugin][node] = int(points)
    return scores


def _total(by_plugin):
    total = Counter()
    for points in by_plugin:
        total.update(points)
    return total


def _behind(totals):
    """Bayplan leaves out scores that all nodes share, so only the gaps compare."""
    return {node: max(totals.values()) - points for node, points in sorted(totals.items())}


def _sole_best(totals):
    best = [node for node, gap in _behind(totals).items() if not gap]
    return best[0] if len(best) == 1 else None
