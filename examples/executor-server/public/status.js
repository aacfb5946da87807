import { element } from "./elements.js";
import { failures, functions, pools, problems, summary, totals } from "./sections.js";
import { timeline } from "./timeline.js";

const REFRESH_MS = 1000;
const filter = document.getElementById("filter");
let state;
let isConnected = false;

function render() {
  if (!state) return;
  const sections = {
    summary: summary(state, isConnected),
    problems: problems(state),
    totals: totals(state),
    functions: functions(state, filter.value.trim()),
    pools: pools(state),
    timeline: timeline(state),
    failures: failures(state),
  };
  for (const [id, children] of Object.entries(sections)) {
    const shown = document.getElementById(id);
    const next = element("div", children);
    // An unchanged section is not replaced, so that text selected in it stays selected.
    const isBeingRead = !getSelection().isCollapsed && getSelection().containsNode(shown, true);
    if (!isBeingRead && shown.innerHTML !== next.innerHTML) {
      shown.replaceChildren(...next.childNodes);
    }
  }
}

async function refresh() {
  if (!document.hidden) {
    try {
      // A server that has too many functions to send needs the filter, to choose among them.
      const query = state?.omitted ? `?filter=${encodeURIComponent(filter.value.trim())}` : "";
      const response = await fetch(`status/state${query}`, { signal: AbortSignal.timeout(5000) });
      state = await response.json();
      isConnected = true;
    } catch {
      isConnected = false;
    }
    render();
  }
  setTimeout(() => void refresh(), REFRESH_MS);
}

filter.addEventListener("input", render);
await refresh();
