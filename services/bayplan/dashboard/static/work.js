// The queues, the reservations, and the work that waits.

import { get } from "./api.js";
import { bar, byId, el, link, show, styled, table } from "./dom.js";
import { age, amount, counted, number, percent } from "./format.js";

const tooltip = (element, title) => Object.assign(element, { title });

export async function refreshQueues({ overview: { capacity } }) {
  const { queues, more } = await get("queues");
  const part = (amounts, name) => (amounts[name] ?? NaN) / capacity[name]?.total;
  const rows = queues.map((queue) => {
    // Each is drawn in the resource of which it uses, or else is guaranteed, the largest part.
    const largest = (amounts) =>
      Object.keys(amounts)
        .filter((name) => name in capacity)
        .sort((a, b) => part(amounts, b) - part(amounts, a))[0];
    const resource = largest(queue.used) ?? largest(queue.guaranteed) ?? "cpu",
      used = part(queue.used, resource) || 0;
    const figures = ["used", "guaranteed", "limit", "borrowed"].map((column) => {
      const amounts = Object.entries(queue[column]).map(([name, value]) => `${amount(name, value)} ${name}`);
      return `${column}: ${amounts.join(", ") || "none"}`;
    });
    const gauge = bar(used, {
      guarantee: part(queue.guaranteed, resource),
      limit: part(queue.limit, resource),
    });
    Object.assign(gauge, { role: "img", title: figures.join("\n") });
    return [
      styled(tooltip(el("p.cut", queue.name), queue.name), { paddingLeft: `${queue.depth}em` }),
      number(queue.weight),
      queue.problem ? tooltip(el("p.cut.warn", `! ${queue.problem.reason}`), queue.problem.message) : gauge,
      el("p.cut", `${percent(used)} `, el("span.quiet", resource.split("/").at(-1))),
      number(queue.waiting_pods),
    ];
  });
  show(
    byId("queues"),
    rows.length
      ? table(["Queue", ">Weight", "Share of the cluster", "", ">Waiting"], rows)
      : el("p.empty", "This cluster has no queues."),
    more && el("p.quiet", `${number(more)} more; bayplan queues lists all.`),
  );
}

export async function refreshReservations() {
  const { reservations, more, movements } = await get("reservations");
  const rows = reservations.map(({ name, phase, message, count, used, nodes }) => [
    [el("p.cut", link("reservation", name)), tooltip(el("p.quiet.cut", message), message)],
    phase,
    number(Object.values(nodes).reduce((sum, slots) => sum + slots, 0)),
    `${number(used)} of ${number(count)}`,
  ]);
  const moves = Object.entries(movements).map(([name, phases]) => [
    el("p.cut", name),
    Object.entries(phases)
      .map(([phase, count]) => `${number(count)} ${phase}`)
      .join(", "),
  ]);
  byId("booked").hidden = !rows.length && !moves.length;
  show(
    byId("reservations"),
    rows.length && table(["Reservation", "Phase", ">Held", ">Used"], rows),
    more && el("p.quiet", `${number(more)} more; kubectl get reservations -A lists all.`),
    moves.length && table(["Movement", "Moves"], moves),
  );
}

export async function refreshWaiting({ time }) {
  const search = byId("search").value;
  const { reasons, more } = await get("waiting", { q: search });
  if (search !== byId("search").value) return;
  const folded = [...byId("waiting").querySelectorAll("details:not([open]) b")].map(
    (name) => name.textContent,
  );
  const rowOf = (row) => [
    [
      el(
        "p.cut",
        row.kind === "gang" ? link("gang", row.title) : link("pod", row.pod, row.title),
        row.kind === "gang" && el("span.tag", "gang"),
      ),
      tooltip(el("p.quiet.cut", row.message), row.message),
    ],
    el("p.cut", row.queue),
    number(row.pods),
    age(time, row.since),
  ];
  const sections = reasons.map((reason) => {
    const section = el(
      "details",
      el("summary.cut", el("b", reason.name), el("span.quiet", counted(reason.pods, "pod"))),
      table(["Work", reason.rows[0].queue && "Queue", ">Pods", ">For"], reason.rows.map(rowOf)),
      reason.more && el("p.quiet", `${number(reason.more)} more; search to find them.`),
    );
    return Object.assign(section, { open: !folded.includes(reason.name) });
  });
  show(
    byId("waiting"),
    sections.length
      ? sections
      : el(
          "p.empty",
          search ? "No waiting pod matches. Enter looks up any pod, gang or node." : "Nothing is waiting.",
        ),
    more && el("p.quiet", `${counted(more, "more reason")}; search to find them.`),
  );
}
