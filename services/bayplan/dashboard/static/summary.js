// The state, the leaders and the row of figures.

import { bar, byId, el, show } from "./dom.js";
import { age, amount, clock, counted, duration, number, percent } from "./format.js";

const RESTART_SHOWN_SECONDS = 300;
const MAX_RESOURCES = 4;

export function showState(tone, state, notice, isStale) {
  byId("state").className = tone;
  show(byId("state"), `${{ good: "✓", warn: "…", bad: "✕" }[tone]} ${state}`);
  show(byId("notice"), notice);
  document.querySelector("main").classList.toggle("stale", isStale);
}

export function showSummary(summary) {
  showState(...stateOf(summary));
  show(byId("leaders"), summary.installation && leadersOf(summary).join(" · "));
  show(byId("figures"), figuresOf(summary));
}

function stateOf({ time, is_live, outage, restart, problems, installation, overview }) {
  if (outage) {
    return [
      "warn",
      "Not current",
      `${overview.nodes ? "This is the last state seen" : "Nothing to show yet"}: ${outage}`,
      true,
    ];
  }
  if (!is_live) return ["good", `Snapshot of ${clock(time)}`, problems.join("; "), false];
  if (problems.length)
    return ["bad", "Not scheduling", `Bayplan cannot work: ${problems.join("; ")}.`, !overview.is_listed];
  const isRecent = restart && time - restart.time < RESTART_SHOWN_SECONDS;
  const notice =
    isRecent && `The page started over at ${clock(restart.time)}: ${restart.cause}. It is current again.`;
  return ["good", installation.shadow ? "Shadowing" : "Scheduling", notice, false];
}

function leadersOf({ time, installation: { ingester, binder, lags, shadow, audit }, overview }) {
  const workers = Object.keys(overview.partitions);
  const lag = Math.max(0, ...workers.map((worker) => lags[worker] ?? 0));
  const planners = shadow
    ? [`${counted(shadow.disagreements, "disagreement")} in ${counted(shadow.compared, "verdict")}`]
    : [`binder ${binder ?? "none"}`, `${counted(workers.length, "worker")}, lag ${number(lag)}`];
  const audits = audit ? [`audit ${age(time, audit.time)} ago: ${number(audit.drifted)} drifted`] : [];
  return [`ingester ${ingester ?? "none"}`, ...planners, ...audits];
}

function figuresOf({ time, is_live, overview, waiting, flow }) {
  const figure = (name, value, ...notes) =>
    el("div.card", el("p.quiet.cut", name), el("strong", value), notes);
  const note = (text) => el("p.quiet", text);
  const holds = Object.entries(overview.holds);
  const [rate, median, p99] = flow.recent ?? [0, null, null];
  const resources = Object.entries(overview.capacity).filter(([name]) => /^(cpu|memory)$|\//.test(name));
  return [
    figure(
      "Bound pods",
      number(overview.bound),
      note(`on ${counted(overview.nodes, "node")}`),
      note(`${number(overview.assumed)} being bound`),
    ),
    figure(
      "Waiting pods",
      number(waiting),
      overview.waiting_since && note(`the oldest for ${age(time, overview.waiting_since)}`),
    ),
    figure(
      "Holds",
      number(holds.reduce((sum, [, count]) => sum + count, 0)),
      note(holds.map(([purpose, count]) => `${number(count)} ${purpose}`).join(", ")),
      note(`${counted(overview.evictions, "eviction")} under way`),
    ),
    is_live &&
      figure(
        "Last minute",
        `${number(rate, rate < 1 ? 2 : 1)}/s`,
        median !== null && [note(`median ${duration(median)}`), note(`99% within ${duration(p99)}`)],
      ),
    resources.slice(0, MAX_RESOURCES).map(([name, { total, unallocated }]) => {
      const share = 1 - unallocated / total;
      return figure(
        name,
        percent(share),
        bar(share),
        note(`${amount(name, unallocated)} of ${amount(name, total)} free`),
      );
    }),
  ];
}
