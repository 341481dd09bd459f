from tests.rules.table import FITS, on_one_node, rows, terminating
from tests.support.manifests import container, node, pod
from tests.support.world import World

TAKEN = "node(s) didn't have free ports for the requested pod ports"
WEB = {"hostPort": 80}


def serving(name, port, **spec):
    return pod(name, containers=[container(ports=[port])], **spec)


def resident(port):
    return serving("other", port, nodeName="a")


def initialising(**fields):
    return pod("other", nodeName="a", initContainers=[container("init", ports=[WEB]) | fields])


CASES = {
    "the same port clashes": (resident(WEB), WEB, TAKEN),
    "another number does not": (resident(WEB), {"hostPort": 81}, FITS),
    "nor another protocol": (resident(WEB), WEB | {"protocol": "UDP"}, FITS),
    "nor another address": (resident(WEB | {"hostIP": "10.0.0.1"}), WEB | {"hostIP": "10.0.0.2"}, FITS),
    "a placed wildcard covers any address": (resident(WEB), WEB | {"hostIP": "10.0.0.1"}, TAKEN),
    "a wanted wildcard needs every address": (resident(WEB | {"hostIP": "10.0.0.1"}), WEB, TAKEN),
    ":: is no wildcard": (resident(WEB | {"hostIP": "::"}), WEB | {"hostIP": "10.0.0.1"}, FITS),
    "container ports are private": (resident({"containerPort": 80}), {"containerPort": 80}, FITS),
    "a terminating pod keeps its port": (terminating(resident(WEB)), WEB, TAKEN),
    "a sidecar holds its port": (initialising(restartPolicy="Always"), WEB, TAKEN),
    "a plain init container does not": (initialising(), WEB, FITS),
}


@rows(("other", "port", "reason"), CASES)
def test_verdict(other, port, reason):
    assert on_one_node([node("a"), other], serving("p", port)) == reason


def test_pods_planned_together_never_share_a_port():
    world = World(node("a"), serving("p", WEB), serving("q", WEB)).settle()
    assert world.placed == {"p": "a"}
