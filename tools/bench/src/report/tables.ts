import { formatEstimate } from "../checks.js";
import { Figures } from "../figures.js";
import type { Measurement, ReportedRow, Results } from "../row.js";
import { formatNumber, sum } from "../statistics.js";
import { table } from "./markdown.js";
import { judgeRow } from "./verdicts.js";

const VERDICTS = { holds: "holds", short: "**short**", open: "open", broken: "**a run broke**" };

/** One line for each target of a row, under each setting. */
export function targetTable(row: ReportedRow, results: Results): string {
  const lines = judgeRow(row, results).map(({ setting, target, measured, verdict }) => [
    setting,
    target,
    measured,
    VERDICTS[verdict],
  ]);
  return table(["Setting", "Target", "Measured", "Verdict"], lines, ["Setting"]);
}

/** Each metric of each contender: the median, and the range of the runs. */
export function detailTable(
  row: Pick<ReportedRow, "metrics">,
  settings: Record<string, Measurement>,
): string {
  const lines = Object.entries(settings).flatMap(([setting, { samples }]) => {
    const figures = new Figures(samples);
    return Object.entries(samples).map(([contender, runs]) => {
      const broken = sum(figures.values(contender, "broken"));
      const cells = Object.keys(row.metrics).map((metric) => spread(figures, contender, metric));
      return [setting, contender, `${runs.length}${broken ? ` (${broken} broke)` : ""}`, ...cells];
    });
  });
  // "failed calls (calls)" would say it twice.
  const labels = Object.values(row.metrics).map(({ label, unit }) =>
    label.split(/[ ,]/).includes(unit) ? label : `${label} (${unit})`,
  );
  return table(["Setting", "Contender", "Runs", ...labels], lines, ["Setting"]);
}

function spread(figures: Figures, contender: string, metric: string): string {
  const values = figures.values(contender, metric);
  if (values.length === 0) return "";
  const [low, high] = [formatNumber(Math.min(...values)), formatNumber(Math.max(...values))];
  const range = low === high ? "" : ` (${low}–${high})`;
  return formatEstimate(figures.of(contender, metric), "") + range;
}
