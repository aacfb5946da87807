import { writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { ReportedRow } from "../row.js";
import { NODE_ROWS } from "../rows/full-node.js";
import { drawChart } from "./chart.js";
import { replaceSection } from "./page-section.js";
import { loadResults } from "./result-store.js";
import { originOf, summaryTable } from "./summary.js";
import { detailTable, targetTable } from "./tables.js";

const MARKS = {
  begin: "<!-- results: written by npm run bench -->",
  end: "<!-- end of results -->",
};
const HOW_TO_READ = `A figure is the median of the runs, with their range in brackets. After ≥ or ≤ a figure is a
bound, because a run was cut off at its time limit. A target is _open_ if a figure is missing, or if
a bound does not decide it. Unless a target names a version of Fission, it compares with the better one.`;

/**
 * Draws the charts of the results in `dir`, and rewrites the results section of `page`: one short
 * table, and then a section for each row. The rows with real pods come before `rows`.
 */
export async function writeReport(
  rows: readonly ReportedRow[],
  dir: string,
  page: string,
): Promise<void> {
  const results = await loadResults(dir);
  const all = [...NODE_ROWS, ...rows];
  const blocks = [summaryTable(all, results), originOf(all, results), "## Each row", HOW_TO_READ];
  for (const row of all) {
    const settings = results[row.id];
    if (!settings) continue;
    const chart = join(dir, `${row.id}.svg`);
    await writeFile(chart, drawChart(row, settings));
    const isQuick = Object.values(settings).some(({ quick }) => quick);
    blocks.push(
      `### ${row.work}`,
      `Row \`${row.id}\`${isQuick ? ", measured **at a small scale**" : ""}.`,
      `![${row.work}](${relative(dirname(page), chart)})`,
      targetTable(row, results),
      detailTable(row, settings),
    );
  }
  await replaceSection(page, MARKS, blocks);
}
