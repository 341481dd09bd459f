import re
import shutil

import yaml

from tests.support.manual import ROOT, alert_rules, page

CASES = "tests/deploy/alert_cases.yaml"


def test_the_rules_fire_when_they_should_and_only_then(machine):
    assert shutil.which("promtool"), "install Prometheus, so that `promtool` is on PATH"
    result = machine.run(["promtool", "test", "rules", CASES])
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_runbook_and_a_case_in_which_it_fires():
    cases = yaml.safe_load((ROOT / CASES).read_text())["tests"]
    fired = {each["alertname"] for case in cases for each in case["alert_rule_test"] if "exp_alerts" in each}
    runbooks = set(re.findall(r"^### (\w+)$", page("monitoring"), re.MULTILINE))
    assert {rule["alert"] for rule in alert_rules()} == fired == runbooks
