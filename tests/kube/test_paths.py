import pytest

from bayplan.kube.paths import namespaced
from bayplan.kube.reservations import reservations_path


@pytest.mark.parametrize(
    "name", ["", ".", "..", "p/exec", "p%2Fexec", "p?dryRun=All", "p#", "p\n", "a" * 254]
)
def test_a_name_cannot_reach_another_path(name):
    assert namespaced("/api/v1", name, "pods", name) == "/api/v1/namespaces/_/pods/_"
    assert reservations_path("default", name).endswith("/reservations/_")


def test_real_names_are_kept():
    assert namespaced("/api/v1", "a-1", "pods", "0.web-1") == "/api/v1/namespaces/a-1/pods/0.web-1"
