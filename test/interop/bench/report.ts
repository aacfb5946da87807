import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describeMachine } from "../../../tools/bench/src/machine.ts";
import { replaceSection } from "../../../tools/bench/src/report/page-section.ts";
import { saveMeasurement } from "../../../tools/bench/src/report/result-store.ts";
import { detailTable } from "../../../tools/bench/src/report/tables.ts";
import type { Samples } from "../../../tools/bench/src/row.ts";
import { inputs } from "../fission/inputs.ts";
import type { NodeRow } from "./rows.ts";

const DOCS = fileURLToPath(new URL("../../../docs", import.meta.url));
const MARKS = {
  begin: "<!-- full node: written by npm run bench:node -->",
  end: "<!-- end of full node -->",
};

/** Saves the rows as JSON and on the page: in `docs`, or with `quick` in a temporary folder. */
export async function report(results: Map<NodeRow, Samples>, quick: boolean): Promise<void> {
  const out = quick ? join(tmpdir(), "fnexec-bench") : DOCS;
  const setting = inputs.chart ? "Fission's chart" : "the chart's settings";
  const origin = { measuredAt: new Date().toISOString(), machine: describeMachine(), quick };
  const blocks: string[] = [];
  for (const [row, samples] of results) {
    const measurement = { ...origin, samples };
    await saveMeasurement(join(out, "benchmarks"), row.id, setting, measurement);
    blocks.push(`**${row.work}**`, detailTable(row, { [setting]: measurement }));
  }
  blocks.push(`Measured on ${origin.measuredAt.slice(0, 10)}: ${origin.machine}.`);

  const page = join(out, quick ? "full-node.md" : "benchmarks.md");
  console.log([...blocks, `See ${page}`].join("\n\n"));
  await replaceSection(page, MARKS, blocks);
}
