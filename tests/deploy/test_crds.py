from bayplan.cli.crds import print_crds
from tests.deploy.dockerfile import ROOT


def test_the_shipped_crds_are_the_generated_ones(capsys):
    print_crds(pod_group=False)
    assert (ROOT / "k8s/crds.yaml").read_text() == capsys.readouterr().out, "bayplan crds > k8s/crds.yaml"
