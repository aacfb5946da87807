import { describe } from "vitest";
import { inputs } from "./inputs.ts";

const NEEDS = {
  newer: { isMet: inputs.isNewer, what: "a Fission after v1.27.0" },
  chart: { isMet: Boolean(inputs.chart), what: "Fission's chart in FISSION_CHART" },
};

/** Like `describe`, but skips the cases, and says why, unless the given files meet the needs. */
export function describeGiven(
  needs: (keyof typeof NEEDS)[],
  title: string,
  cases: () => void,
): void {
  const missing = needs.filter((it) => !NEEDS[it].isMet).map((it) => NEEDS[it].what);
  if (missing.length > 0) console.log(`Skipped "${title}": it needs ${missing.join(" and ")}.`);
  describe.skipIf(missing.length > 0)(title, cases);
}
