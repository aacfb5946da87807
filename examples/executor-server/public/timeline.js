import { duration, element, note, resourceName, table, timeOfDay, withTitle } from "./elements.js";

const MAX_ROWS = 15;
const PHASES = {
  queue: "waiting its turn",
  provision: "starting pods",
  claim: "claiming a pod",
  load: "loading the code",
};

/** The latest cold starts, newest first, as bars on one scale with a segment per phase. */
export function timeline({ coldStarts }) {
  if (coldStarts.length === 0) return [note("None yet. Call a function that is cold.")];
  const shown = coldStarts.toSorted((a, b) => b.startedAt - a.startedAt).slice(0, MAX_ROWS);
  const longestMs = Math.max(1, ...shown.map((start) => start.durationMs));
  const rows = shown.map((start) => [
    timeOfDay(start.startedAt),
    resourceName(start.function),
    start.strategy,
    duration(start.durationMs),
    bar(start, longestMs),
  ]);
  const legend = Object.entries(PHASES).map(([phase, meaning]) =>
    element("span", element(`i.phase.${phase}`), meaning),
  );
  return [
    table(["Time", "Function", "Strategy", "#Took", "Phases"], rows),
    element("div.legend", legend),
  ];
}

function bar({ phasesMs, error }, longestMs) {
  const segments = Object.entries(phasesMs).map(([phase, ms]) => {
    const segment = element(Object.hasOwn(PHASES, phase) ? `i.phase.${phase}` : "i.phase");
    segment.style.width = `${(85 * ms) / longestMs}%`;
    return withTitle(segment, `${phase}: ${duration(ms)}`);
  });
  const failure = error && withTitle(element("span.badge.bad", error.code), error.message);
  return element("div.bar", segments, failure);
}
