// Polling, and the controls.

import { get } from "./api.js";
import { showFlow } from "./charts.js";
import { showDetails } from "./details.js";
import { byId, fragment } from "./dom.js";
import { drawMap, isNode, offerResources, refreshMap } from "./heat-map.js";
import { showState, showSummary } from "./summary.js";
import { refreshQueues, refreshReservations, refreshWaiting } from "./work.js";

const POLL_MILLISECONDS = 1000,
  TYPING_MILLISECONDS = 200;

let summary, typing;

const fail = (error) =>
  showState("bad", "No answer", `The dashboard does not answer: ${error.message}`, true);

async function refresh() {
  summary = await get("summary");
  showSummary(summary);
  byId("flow").hidden = !summary.is_live;
  showFlow(summary.flow);
  offerResources(Object.keys(summary.overview.capacity));
  await Promise.all([refreshMap(), refreshWaiting(summary), refreshQueues(summary), refreshReservations()]);
}

async function poll() {
  if (!document.hidden) await refresh().catch(fail);
  setTimeout(poll, POLL_MILLISECONDS);
}

byId("grouping").onchange = onresize = matchMedia("(prefers-color-scheme: dark)").onchange = drawMap;
byId("resource").onchange = () => refreshMap().catch(fail);
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => refreshWaiting(summary).catch(fail), TYPING_MILLISECONDS);
};
byId("find").onsubmit = (event) => {
  const name = byId("search").value.trim();
  event.preventDefault();
  if (name) location.hash = fragment(isNode(name) ? "node" : "explain", name);
};
byId("again").onclick = onhashchange = showDetails;
byId("close").onclick = () => byId("details").close();
byId("details").onclose = () =>
  !byId("details").open && location.hash && history.pushState(null, "", location.pathname);

showDetails();
poll();
