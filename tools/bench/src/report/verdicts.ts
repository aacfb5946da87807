import type { Check, Verdict } from "../checks.js";
import { Figures } from "../figures.js";
import type { ReportedRow, Results } from "../row.js";
import { OURS } from "../samples.js";

export interface Judgement extends Omit<Check, "verdict"> {
  setting: string;
  /** `broken` means that a run of ours broke, so that no figure can be trusted. */
  verdict: Verdict | "broken";
}

/** Each target of a row, under each setting that was measured. */
export function judgeRow(row: ReportedRow, results: Results): Judgement[] {
  const other = (id: string): Figures => new Figures(Object.values(results[id] ?? {})[0]?.samples);
  return Object.entries(results[row.id] ?? {}).flatMap(([setting, { samples }]) => {
    const figures = new Figures(samples);
    const isBroken = figures.values(OURS, "broken").length > 0;
    return row
      .judge(figures, other)
      .map((check) => ({ ...check, setting, verdict: isBroken ? "broken" : check.verdict }));
  });
}
