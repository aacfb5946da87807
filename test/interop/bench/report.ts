import { join } from "node:path";
import { describeMachine } from "../../../tools/bench/src/machine.ts";
import { loadResults, saveMeasurement } from "../../../tools/bench/src/report/result-store.ts";
import { detailTable, targetTable } from "../../../tools/bench/src/report/tables.ts";
import { writeReport } from "../../../tools/bench/src/report/write-report.ts";
import type { Sample, Samples } from "../../../tools/bench/src/row.ts";
import { ROWS } from "../../../tools/bench/src/rows/all-rows.ts";
import { NODE_ROWS } from "../../../tools/bench/src/rows/full-node.ts";
import { inputs } from "../fission/inputs.ts";
import { plan } from "./plan.ts";

const RESULTS_DIR = join(plan.out, "benchmarks");
const PAGE = join(plan.out, "benchmarks.md");
const SETTING = inputs.chart ? "Fission's chart" : "the chart's settings";

/** Saves each run as it ends, so that a benchmark that is stopped keeps what it has measured. */
export class Report {
  /** By the row's id. */
  readonly #samples = new Map<string, Samples>();

  async add(rowId: string, contender: string, sample: Sample): Promise<void> {
    const samples = this.#samples.get(rowId) ?? {};
    this.#samples.set(rowId, samples);
    (samples[contender] ??= []).push(sample);
    const origin = { measuredAt: new Date().toISOString(), machine: describeMachine() };
    await saveMeasurement(RESULTS_DIR, rowId, SETTING, { ...origin, quick: plan.quick, samples });
  }

  /** Rewrites the page, and prints the rows that were measured. */
  async write(): Promise<void> {
    if (this.#samples.size === 0) return;
    await writeReport(ROWS, RESULTS_DIR, PAGE);
    const results = await loadResults(RESULTS_DIR);
    const blocks = NODE_ROWS.filter(({ id }) => this.#samples.has(id)).flatMap((row) => [
      row.work,
      targetTable(row, results),
      detailTable(row, results[row.id]!),
    ]);
    console.log([...blocks, `See ${PAGE}`].join("\n\n"));
  }
}
