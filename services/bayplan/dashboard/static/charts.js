// Throughput as columns, and latency as dots on a logarithmic scale.

import { byId, el, show } from "./dom.js";
import { duration, number } from "./format.js";

const HEIGHT = 92,
  LEFT = 52,
  TOP = 8,
  BOTTOM = 18,
  MIN_STEPS = 24;
const LATENCY_TICKS = [0.001, 0.01, 0.1, 1, 10, 120, 1800, 36000, 864000];

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity));
  return element;
}

export function showFlow({ step, steps }) {
  const first = steps.findIndex(Boolean);
  const shown = steps.slice(Math.min(first < 0 ? Infinity : first, steps.length - MIN_STEPS));
  const busy = shown.flatMap((pace, index) => (pace?.[0] ? [[index, ...pace]] : []));
  const span = duration(shown.length * step);
  if (!busy.length) {
    show(byId("throughput"), el("p.empty", "No pod has been seen to bind lately."));
    return show(byId("latency"), el("p.empty", "Nothing to measure."));
  }
  const width = byId("throughput").clientWidth,
    slot = (width - LEFT) / shown.length,
    floor = HEIGHT - BOTTOM;
  const x = (index) => LEFT + (index + 0.5) * slot,
    y = (part) => floor - part * (floor - TOP);
  const chart = (label, ticks, marks) =>
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `${label} over the last ${span}` },
      ticks.map(([part, text]) => [
        svg("path", { class: "grid", d: `M${LEFT} ${y(part)}H${width}` }),
        svg("text", { x: LEFT - 6, y: y(part) + 4, "text-anchor": "end" }, text),
      ]),
      svg("text", { x: LEFT, y: HEIGHT - 3 }, `${span} ago`),
      svg("text", { x: width, y: HEIGHT - 3, "text-anchor": "end" }, "now"),
      marks,
    );

  const peak = Math.max(...busy.map(([, rate]) => rate)),
    decade = 10 ** Math.floor(Math.log10(peak));
  const top = decade * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((factor) => factor * decade >= peak);
  const columns = busy.map(([index, rate]) => {
    const height = Math.max(floor - y(rate / top), 1);
    const box = { class: "column", x: x(index) - 0.4 * slot, y: floor - height, width: 0.8 * slot, height };
    return svg("rect", box, svg("title", {}, `${number(rate, 1)} pods/s`));
  });
  const rates = [0, 0.5, 1].map((part) => [part, number(part * top, 2)]);
  show(byId("throughput"), chart(`Up to ${number(peak, 1)} pods bound per second`, rates, columns));

  const slowest = Math.max(...busy.map(([, , , p99]) => p99));
  const low = Math.max(
    LATENCY_TICKS.findLastIndex((tick) => busy.every(([, , median]) => tick <= median)),
    0,
  );
  const high = LATENCY_TICKS.findIndex((tick, index) => index > low && tick >= slowest);
  const ticks = LATENCY_TICKS.slice(Math.min(low, LATENCY_TICKS.length - 2), high + 1 || undefined);
  const part = (seconds) =>
    Math.min(Math.max(Math.log(seconds / ticks[0]) / Math.log(ticks.at(-1) / ticks[0]), 0), 1);
  const dot = (name, index, seconds) =>
    svg(
      "circle",
      { class: name, cx: x(index), cy: y(part(seconds)), r: Math.min(slot / 2, 3) },
      svg("title", {}, `${name} ${duration(seconds)}`),
    );
  const dots = busy.map(([index, , median, p99]) => [dot("p99", index, p99), dot("median", index, median)]);
  const labels = ticks
    .filter((_, index) => ticks.length < 6 || index % 2 === 0)
    .map((tick) => [part(tick), duration(tick)]);
  show(byId("latency"), chart(`Latencies of up to ${duration(slowest)}`, labels, dots));
}
