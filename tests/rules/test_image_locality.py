from tests.rules.table import rows
from tests.support.manifests import container, node, pod
from tests.support.world import World

MIB = 2**20

CASES = {
    "a large image draws the pod": ("app:1", "app:1", 900, "b"),
    "a small one does not": ("app:1", "app:1", 40, "a"),
    "nor another tag": ("app:1", "app:2", 900, "a"),
    "no tag means latest": ("app", "app:latest", 900, "b"),
    "a port is no tag": ("example.com:5000/app", "example.com:5000/app:latest", 900, "b"),
}


@rows(("wanted", "held", "mebibytes", "winner"), CASES)
def test_choice_between_an_empty_node_and_a_busier_one_with_an_image(wanted, held, mebibytes, winner):
    holder = node("b")
    holder["status"]["images"] = [{"names": [held], "sizeBytes": mebibytes * MIB}]
    pending = pod("p", containers=[container(image=wanted)])
    assert World(node("a"), holder, pod("load", nodeName="b"), pending).settle().placed == {"p": winner}
