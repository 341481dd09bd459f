"""What running services export, beside the manual and the alert rules."""

import re
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support.manual import alert_rules, page, row_names

_NAME = r"bayplan_\w+"


def scrape(url):
    with urllib.request.urlopen(f"{url}metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {
        each.name + "_total" * (each.type == "counter"): each.samples
        for each in families
        if each.name.startswith("bayplan_") and not each.name.endswith("_created")
    }


def the_metrics_match_the_manual_and_the_rules(run_url, single_url):
    """`bayplan run` shows the series that exist. A single process also declares those that have none yet."""
    live, declared = scrape(run_url), scrape(single_url)
    assert row_names("monitoring") == set(re.findall(_NAME, page("monitoring"))) == {*live, *declared}
    expressions = "\n".join(rule["expr"] for rule in alert_rules())
    for name, label, pattern in re.findall(rf'({_NAME})(?:{{(\w+)=~?"([^"]*)"}})?', expressions):
        assert any(re.fullmatch(pattern, each.labels.get(label, "")) for each in live[name]), name
    waiting = {each.labels["reason"]: each.value for each in live["bayplan_waiting_pods"]}
    assert (waiting["Other"], waiting["WaitingForMembers"]) == (1, 1)
    values = {value for samples in live.values() for each in samples for value in each.labels.values()}
    assert all(re.fullmatch(r"[\w.+]+", value) for value in values), values
