import { writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { Row } from "../row.js";
import { drawChart } from "./chart.js";
import { replaceSection } from "./page-section.js";
import { loadResults } from "./result-store.js";
import { detailTable, summaryTable } from "./tables.js";

const MARKS = {
  begin: "<!-- results: written by npm run bench -->",
  end: "<!-- end of results -->",
};

/** Draws the charts of the results in `dir`, and rewrites the results section of `page`. */
export async function writeReport(rows: readonly Row[], dir: string, page: string): Promise<void> {
  const results = await loadResults(dir);
  const sections = [summaryTable(rows, results)];
  for (const row of rows) {
    const settings = results[row.id];
    if (!settings) continue;
    const chart = join(dir, `${row.id}.svg`);
    await writeFile(chart, drawChart(row, settings));
    const origins = Object.values(settings).map(
      ({ measuredAt, machine, quick }) =>
        `Measured ${quick ? "**at a small scale** " : ""}on ${measuredAt.slice(0, 10)}: ${machine}.`,
    );
    const image = `![${row.work}](${relative(dirname(page), chart)})`;
    sections.push(
      `### ${row.work}`,
      image,
      detailTable(row, settings),
      [...new Set(origins)].join(" "),
    );
  }
  await replaceSection(page, MARKS, sections);
}
