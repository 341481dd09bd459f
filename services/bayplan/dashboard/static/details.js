// The panel that the URL's fragment names: a node, or the explanation of a pod or a gang.

import { get } from "./api.js";
import { bar, byId, el, facts, link, show, table } from "./dom.js";
import { amount, clock, number } from "./format.js";

let latest;

const section = (title, items, render) => items.length && [el("h3", title), render(items)];
const known = (pairs) => facts(pairs.filter(([, value]) => value));

export async function showDetails() {
  const [[kind, name] = []] = new URLSearchParams(location.hash.slice(1)),
    panel = byId("details");
  const question = (latest = Symbol());
  if (!["node", "pod", "gang", "reservation", "explain"].includes(kind)) return panel.close();
  show(byId("subject"), kind === "explain" ? name : `${kind} ${name}`);
  show(byId("answer"), el("p.empty", "Working it out…"));
  if (!panel.open) panel.showModal();
  const asked =
    kind === "node"
      ? get("node", { q: name }).then(nodeOf)
      : get("explain", { kind, q: name }).then(explanationOf);
  const content = await asked.catch((error) => el("p.empty", `No answer: ${error.message}`));
  if (question === latest) show(byId("answer"), content);
}

function nodeOf({ node, labels, residents, more }) {
  const notes = [node.cordoned && "cordoned", !node.in_scope && "outside the config's nodeSelector"];
  const rooms = Object.entries(node.resources).map(([name, room]) => [
    name,
    bar(1 - room.unallocated / room.total),
    ...[room.allocated, room.held, room.unallocated, room.total].map((value) => amount(name, value)),
  ]);
  const asked = Object.keys(node.resources).filter(
    (name) => name !== "pods" && residents.some((pod) => pod.requests[name]),
  );
  const rowOf = (pod) => [
    [
      pod.is_stand_in ? pod.name : link("pod", pod.name),
      pod.held_for && el("span.tag", `held: ${pod.held_for}`),
      pod.is_leaving && el("span.tag", "leaving"),
    ],
    ...asked.map((name) => amount(name, pod.requests[name] ?? 0)),
  ];
  const numaOf = ({ id, socket, free, exclusive, pods }) => [
    `${id}`,
    `${socket}`,
    amount("cpu", free.cpu ?? 0),
    amount("memory", free.memory ?? 0),
    [pods.join(", "), exclusive && el("span.tag", "exclusive")],
  ];
  return [
    known([
      ["Pool", node.pool],
      ["Worker", node.worker],
      ["Closed", notes.filter(Boolean).join(", ")],
      ["Taints", node.taints.join(", ")],
      ["Run by", node.kind === "both" ? "a kubelet and a node manager" : node.kind !== "kubelet" && "a node manager"],
      ["Reservations", node.reservations.length && node.reservations.map((name) => el("p", link("reservation", name)))],
    ]),
    section("Resources", rooms, (rows) =>
      table(["Resource", "", ">Allocated", ">Held", ">Free", ">Total"], rows),
    ),
    section("NUMA nodes", node.numa_nodes.map(numaOf), (rows) =>
      table([">Id", ">Socket", ">Free cpu", ">Free memory", "Pods"], rows),
    ),
    section("Labels", Object.entries(labels), facts),
    section("Pods", residents.map(rowOf), (rows) => table(["Pod", ...asked.map((name) => `>${name}`)], rows)),
    more && el("p.quiet", `${number(more)} more`),
  ];
}

function explanationOf({ explanation: answer, remedies }) {
  const isPlaced = ["bound", "leaving"].includes(answer.state);
  const stepOf = ({ reason, refused, left }) => [
    reason,
    refused && number(refused),
    number(left),
    bar(left / answer.nodes),
  ];
  const funnel = answer.funnel.length ? [{ reason: "All nodes", left: answer.nodes }, ...answer.funnel] : [];
  const eventOf = ({ time, uid, action, node, beneficiary, worker }) => [
    clock(time),
    [
      answer.uid && uid !== answer.uid && "an earlier pod of this name, ",
      action === "bound" ? "bound to " : "evicted from ",
      link("node", node),
      beneficiary && ` for ${beneficiary}`,
      worker && `, planned by worker ${worker}`,
    ],
  ];
  return [
    el(
      "p",
      el(answer.state === "waiting" ? "b.warn" : "b", answer.state),
      answer.cause && el("span.tag", answer.cause),
    ),
    el("p.lead", answer.summary),
    known([
      [isPlaced ? "Bound" : "Created", answer.since && clock(answer.since)],
      ["Node", answer.node && link("node", answer.node)],
      ["Gang", answer.gang && answer.subject.startsWith("pod") && link("gang", answer.gang)],
      ["Queue", answer.queue],
      [answer.reason || "Message", answer.message],
    ]),
    section("Any one of these would let it run", remedies, (all) =>
      el(
        "ul",
        all.map((words) => el("li", words)),
      ),
    ),
    answer.is_cut_short && el("p.quiet", "There was no time to try every change."),
    section("Funnel", funnel, (steps) => table(["Rule", ">Refuses", ">Nodes left", ""], steps.map(stepOf))),
    section("Nearest misses", answer.misses, (misses) =>
      facts(misses.map(({ node, lacks }) => [link("node", node), lacks.map((lack) => el("p", lack))])),
    ),
    section("History", answer.history.map(eventOf), facts),
  ];
}
