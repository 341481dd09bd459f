"""The manual and the alert rules, as tests read them."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def row_names(name):
    """What the first column of the page's tables has in backquotes."""
    cells = re.findall(r"^\|([^|]*)\|", page(name), re.MULTILINE)
    return {word for cell in cells for word in re.findall(r"`([^`]+)`", cell)}


def recipes():
    """The shell block under each question of the Redis page."""
    sections = (each.partition("\n") for each in page("redis").split("\n### ")[1:])
    return {title: re.search(r"```sh\n(.*?)```", body, re.DOTALL)[1] for title, _, body in sections}


def alert_rules():
    (group,) = yaml.safe_load((ROOT / "k8s/monitoring/alerts.yaml").read_text())["groups"]
    return group["rules"]
