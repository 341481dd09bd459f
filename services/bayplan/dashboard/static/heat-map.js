// The nodes, as one canvas per group. Shades differ in lightness, and large cells also fill up like a gauge.

import { get } from "./api.js";
import { byId, el, fragment, show, styled } from "./dom.js";
import { counted, number } from "./format.js";

const LACKING = 255,
  CLOSED = 1,
  HELD = 2;
const GROUP_GAP = 20,
  MIN_GROUP_WIDTH = 150,
  MIN_CELL = 4,
  MAX_CELL = 28,
  GAUGE_CELL = 14;
const UNNAMED = { pool: "No pool", partition: "No worker" };

let layout = { names: [] },
  heat,
  groups = [],
  arrangement,
  cell,
  pointed;

const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

export const isNode = (name) => layout.names.includes(name);

export function offerResources(names) {
  const select = byId("resource"),
    chosen = select.value;
  show(
    select,
    [...new Set([...names, chosen])].sort().map((name) => el("option", name)),
  );
  if (select.value !== chosen) select.value = chosen;
}

export async function refreshMap() {
  const resource = byId("resource").value;
  const { version, percents, marks } = await get("heat", { q: resource });
  const matching = version === layout.version ? layout : await get("layout");
  if (version !== matching.version || resource !== byId("resource").value) return;
  layout = matching;
  heat = { resource, percents: bytes(percents), marks: bytes(marks) };
  drawMap();
}

export function drawMap() {
  if (!heat) return;
  const by = byId("grouping").value,
    width = byId("map").clientWidth;
  const wanted = [layout.version, by, width, devicePixelRatio].join();
  if (wanted !== arrangement) arrange(by, width);
  arrangement = wanted;
  const colours = palette();
  for (const group of groups) draw(group, colours);
}

function arrange(by, width) {
  const { names, codes } = layout.groupings[by],
    total = layout.names.length;
  groups = [...names.map((name) => name || UNNAMED[by]), "All others"].map((name) => ({ name, nodes: [] }));
  bytes(codes).forEach((code, node) => groups[code].nodes.push(node));
  groups = groups.filter((group) => group.nodes.length);
  cell = Math.min(
    Math.max(Math.floor(Math.sqrt((width * (total > 2000 ? 330 : 170)) / total)), MIN_CELL),
    MAX_CELL,
  );
  const fewest = Math.ceil(MIN_GROUP_WIDTH / cell),
    most = Math.max(Math.floor(width / cell), 1);
  const columnsAt = (group, rows) => Math.min(Math.max(Math.ceil(group.nodes.length / rows), fewest), most);
  const widthAt = (rows) =>
    groups.reduce((sum, group) => sum + columnsAt(group, rows) * cell + GROUP_GAP, -GROUP_GAP);
  // As few rows as put the groups side by side. If that would take twice the height, they wrap.
  const least = Math.ceil(total / most);
  let rows = least;
  while (rows <= 2 * least && widthAt(rows) > width) rows++;
  if (rows > 2 * least) rows = Math.ceil(least / 2);
  pointed = null;
  show(byId("tip"));
  const figures = groups.map((group) => figureOf(group, columnsAt(group, rows)));
  byId("map").replaceChildren(...(total ? figures : [el("p.empty", "There are no nodes.")]));
}

function figureOf(group, columns) {
  const canvas = el("canvas"),
    width = columns * cell,
    height = Math.ceil(group.nodes.length / columns) * cell;
  Object.assign(group, {
    canvas,
    columns,
    context: canvas.getContext("2d", { willReadFrequently: true }),
    note: el("p.quiet.cut"),
  });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio, tabIndex: 0 });
  canvas.role = "application";
  canvas.ariaLabel = `Nodes of ${group.name}. Arrow keys move, and Enter opens one.`;
  const under = (event) =>
    Math.floor(event.offsetY / cell) * columns + Math.min(Math.floor(event.offsetX / cell), columns - 1);
  const open = (index) =>
    index in group.nodes && (location.hash = fragment("node", layout.names[group.nodes[index]]));
  canvas.onpointermove = (event) => point(group, under(event));
  canvas.onclick = (event) => open(under(event));
  canvas.onfocus = () => canvas.matches(":focus-visible") && point(group, group.last ?? 0);
  canvas.onpointerleave = canvas.onblur = () => point(group, -1);
  canvas.onkeydown = (event) => {
    const at = group.last ?? 0,
      step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === "Enter") open(at);
    else if (!step) return;
    else if (at + step in group.nodes) point(group, at + step);
    event.preventDefault();
  };
  const caption = el(
    "figcaption",
    Object.assign(el("h3.cut", group.name), { title: group.name }),
    group.note,
  );
  return styled(el("figure", caption, styled(canvas, { width: `${width}px`, height: `${height}px` })), {
    width: `${width}px`,
  });
}

function point(group, index) {
  const before = pointed,
    tip = byId("tip");
  if (before?.group === group && before.index === index) return;
  pointed = index in group.nodes ? { group, index } : null;
  for (const each of new Set([before?.group ?? group, group])) outline(each);
  if (!pointed) return show(tip);
  group.last = index;
  const node = group.nodes[index],
    taken = heat.percents[node],
    marks = heat.marks[node];
  const lines = [
    layout.names[node],
    taken === LACKING ? `no ${heat.resource}` : `${taken}% of ${heat.resource}`,
    marks & HELD && "has a hold",
    marks & CLOSED && "cordoned or out of scope",
  ];
  show(tip, lines.filter(Boolean).join("\n"));
  const box = group.canvas.getBoundingClientRect(),
    [x, y] = cornerOf(group, index);
  const left = Math.min(box.left + x + cell + 8, innerWidth - tip.offsetWidth - 20);
  styled(tip, { left: `${left}px`, top: `${box.top + y + cell + 8}px` });
}

const cornerOf = ({ columns }, index) => [(index % columns) * cell, Math.floor(index / columns) * cell];

function palette() {
  const style = getComputedStyle(document.documentElement),
    colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const channels = (name) =>
    colour(name)
      .match(/\w\w/g)
      .map((hex) => parseInt(hex, 16));
  const stops = ["idle", "half", "full"].map(channels);
  const shades = Array.from({ length: 101 }, (_, taken) => {
    const [from, to] = stops.slice(taken > 50),
      part = taken > 50 ? taken / 50 - 1 : taken / 50;
    return `rgb(${from.map((channel, index) => Math.round(channel + (to[index] - channel) * part))})`;
  });
  return { shades, text: colour("text"), card: colour("card"), line: colour("line") };
}

function draw(group, { shades, text, card, line }) {
  const { context } = group,
    size = cell - (cell >= GAUGE_CELL ? 2 : cell > 5 ? 1 : 0);
  const marked = new Path2D(),
    dots = new Path2D();
  let sum = 0,
    offering = 0;
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  const paint = (style, ...box) => {
    context.fillStyle = style;
    context.fillRect(...box);
  };
  group.nodes.forEach((node, index) => {
    const [x, y] = cornerOf(group, index),
      taken = heat.percents[node],
      marks = heat.marks[node];
    if (taken === LACKING) {
      paint(line, x, y, size, size);
      paint(card, x + 1, y + 1, size - 2, size - 2);
    } else {
      const height = cell >= GAUGE_CELL ? Math.ceil((size * taken) / 100) : size;
      if (height < size) paint(shades[0], x, y, size, size);
      paint(shades[cell >= GAUGE_CELL ? Math.max(taken, 25) : taken], x, y + size - height, size, height);
      sum += taken;
      offering++;
    }
    if (marks & CLOSED) {
      const near = size / 4,
        far = size - near;
      marked.addPath(
        new Path2D(
          `M${x + near} ${y + near}L${x + far} ${y + far}M${x + far} ${y + near}L${x + near} ${y + far}`,
        ),
      );
    }
    if (marks & HELD) {
      dots.moveTo(x + size * 0.68, y + size / 2);
      dots.arc(x + size / 2, y + size / 2, size * 0.18, 0, 2 * Math.PI);
    }
  });
  marked.addPath(dots);
  // A halo in the card's colour keeps marks visible on any shade.
  for (const [strokeStyle, lineWidth] of [
    [card, 1.5 + size / 7],
    [text, 0.8 + size / 30],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth, lineCap: "round" }).stroke(marked);
  }
  Object.assign(context, { fillStyle: text, lineWidth: 2 }).fill(dots);
  group.image = null;
  outline(group);
  show(group.note, counted(group.nodes.length, "node"), offering && `, mean ${number(sum / offering)}%`);
}

// Moving the outline restores the pixels under it, which spares drawing thousands of cells again.
function outline(group) {
  const { context } = group;
  if (group.image) context.putImageData(...group.image);
  group.image = null;
  if (pointed?.group !== group) return;
  const [x, y] = cornerOf(group, pointed.index);
  const [left, top, side] = [x - 4, y - 4, cell + 8].map((length) => Math.round(length * devicePixelRatio));
  group.image = [context.getImageData(left, top, side, side), left, top];
  context.strokeRect(x - 1, y - 1, cell, cell);
}
