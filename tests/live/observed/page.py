"""The dashboard in a browser."""

import re
from contextlib import contextmanager

import msgspec
from playwright.sync_api import expect

from bayplan.model.changes import Changes
from bayplan.model.dumps import VERSION, Dump
from bayplan.model.reports import Installation, Outcome
from tests.support.gangs import annotated
from tests.support.groups import controlled_by
from tests.support.manifests import node, pod, pods
from tests.support.queues import queue
from tests.support.world import NOW, World

expect.set_options(timeout=30_000)


def hostile(place):
    return f"{place}\"'></p><img src=x onerror=ran=1><script>ran=1</script>&amp;#=//"


@contextmanager
def visit(browser, url, secret):
    """Afterwards, check that nothing ran or failed, left the origin or held the secret."""
    page, replies, requests, complaints = browser.new_page(), [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("requestfinished", replies.append)
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: "status of" in message.text or complaints.append(message.text))
    page.goto(url)
    yield page
    assert not complaints
    assert page.evaluate("window.ran") is None
    assert not [each for each in requests if not each.startswith(url.partition("#")[0])]
    distinct = {each.url: each for each in replies}.values()
    assert secret not in page.content() + "".join(each.response().text() for each in distinct)
    page.close()


def shows(page, selector, *texts):
    for text in texts:
        expect(page.locator(selector)).to_contain_text(text)
    assert page.locator("body script, body img").count() == 1  # The logo.


def close_details(page):
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("#"))


def the_cluster_is_shown(page):
    shows(page, "#state", "Scheduling")
    shows(page, "#figures", "1 nomination", "1 being bound", "on 3 nodes")
    shows(page, "#waiting", "Unschedulable", "default/ReplicaSet/huge", hostile("gang"), hostile("queue"))
    shows(page, "#waiting", hostile("reason"), hostile("message"))
    shows(page, "#queues", "team", hostile("queue"))
    expect(page.locator("#map h3")).to_have_text(["No pool", "gpu/a100"])
    page.select_option("#grouping", "partition")
    expect(page.locator("#map")).not_to_contain_text("pool")
    page.select_option("#grouping", "pool")
    page.select_option("#resource", "nvidia.com/gpu")
    shows(page, "#map", "1 node, mean 25%")


def work_can_be_found_and_explained(page):
    page.fill("#search", "HUGE")
    expect(page.locator("#waiting a")).to_have_text(["default/ReplicaSet/huge"])
    page.click("#waiting a")
    shows(page, "#details", "pod default/huge-0000", "Insufficient cpu", "Nearest misses", "would let it run")
    assert page.url.endswith("#pod=default%2Fhuge-0000")
    close_details(page)
    page.fill("#search", "victim")
    page.press("#search", "Enter")
    shows(page, "#details", "leaving", "evicted from small for")
    close_details(page)
    page.fill("#search", "nobody")
    page.press("#search", "Enter")
    shows(page, "#details", "there is no unfinished pod or gang default/nobody")
    close_details(page)
    page.fill("#search", "")
    page.locator("#waiting a", has_text=hostile("gang")).click()
    shows(page, "#answer", "WaitingForMembers", hostile("gang"))
    close_details(page)


def nodes_open_by_keyboard_and_by_mouse(page):
    page.focus("#resource")
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    shows(page, "#tip", "small", "has a hold")
    page.keyboard.press("Enter")
    shows(page, "#details", "node small", "default/urgentheld: nomination", "default/victimleaving")
    close_details(page)
    page.locator("#map canvas").last.click(position={"x": 5, "y": 5})
    shows(page, "#details", "node with-gpus", "bayplan.dev/poola100")
    page.locator("#details a", has_text="default/secretive").click()
    shows(page, "#details", "It is bound to node with-gpus", "planned by worker")
    close_details(page)


def hostile_dump():
    """The API server would refuse such names, but a file can hold them."""
    labels = {hostile("key"): hostile("value"), "bayplan.dev/node-class": hostile("class")}
    taint = {"key": hostile("taint"), "value": hostile("x"), "effect": "NoSchedule"}
    world = World(
        node(hostile("node"), labels=labels, taints=[taint], extended={hostile("resource"): 1}),
        queue(hostile("queue"), parent=hostile("parent")),
        pod(hostile("resident"), nodeName=hostile("node")),
        *pods("p", 2, metadata=controlled_by(hostile("owner"))),
        annotated(pod(hostile("pod"), namespace="x"), queue=hostile("queue")),
    )
    state = Changes()
    for changes in world.log:
        state.merge(changes)
    outcome = Outcome("evicted", "old", NOW, hostile("old"), hostile("worker"), hostile("beneficiary"))
    leaders = Installation("epoch", 1, hostile("ingester"), hostile("binder"))
    return msgspec.json.encode(Dump(VERSION, NOW, state, leaders, {"evicted/default/p-0000": outcome}))


def a_hostile_file_stays_text(page):
    """The page was opened at a pod's fragment."""
    shows(page, "#answer", *map(hostile, ("taint", "node", "old", "worker", "beneficiary")))
    page.locator("#details a", has_text=hostile("node")).first.click()
    shows(page, "#answer", *map(hostile, ("key", "value", "taint", "class", "resource", "resident")))
    close_details(page)
    shows(page, "header", "Snapshot", hostile("ingester"), hostile("binder"))
    shows(page, "main", *map(hostile, ("class", "resource", "queue", "owner", "pod")))
    page.locator("#map canvas").hover(position={"x": 5, "y": 5})
    shows(page, "#tip", hostile("node"))
