import { messageOf } from "@fnexec/core";
import { rerunInPrivateNetwork } from "@fnexec/test-cluster";
import { parsePlan, usage } from "./command-line.js";
import type { Plan } from "./command-line.js";
import { describeMachine } from "./machine.js";
import { loadResults, saveMeasurement } from "./report/result-store.js";
import { targetTable } from "./report/tables.js";
import { writeReport } from "./report/write-report.js";
import { upstreamVersions } from "./rig/contenders.js";
import type { Contender } from "./rig/contenders.js";
import { Rig } from "./rig/rig.js";
import type { ClusterRow, Row } from "./row.js";
import type { RateLimits, Samples } from "./samples.js";
import { ROWS } from "./rows/all-rows.js";

async function main(): Promise<void> {
  const plan = parsePlan(process.argv.slice(2), ROWS, process.env.INIT_CWD ?? process.cwd());
  if (plan.help) return console.log(usage(ROWS));
  const upstream = upstreamVersions(process.env.FISSION_BIN);
  const clusterRows = plan.rows.filter((row) => row.limits !== undefined);
  const hasNetwork = clusterRows.length === 0 || (await rerunInPrivateNetwork());
  if (!hasNetwork) {
    console.error("Skipping the cluster rows: a private network needs Linux and root.");
  } else if (clusterRows.length > 0 && upstream.length === 0) {
    console.error("FISSION_BIN is not set: targets that compare with upstream stay open.");
  }

  for (const row of plan.rows.filter((it) => it.limits === undefined)) {
    await measure(plan, row, () => row.measure(plan));
  }
  for (const limits of hasNetwork ? plan.limits : []) {
    const rows = clusterRows.filter((row) => row.limits.includes(limits));
    if (rows.length > 0) await measureOnCluster(plan, rows, limits, upstream);
  }
  await writeReport(ROWS, plan.resultsDir, plan.page);
  const results = await loadResults(plan.resultsDir);
  for (const row of plan.rows.filter(({ id }) => id in results)) {
    console.log(`${row.work}\n\n${targetTable(row, results)}\n`);
  }
  console.log(`See ${plan.page}`);
}

async function measureOnCluster(
  plan: Plan,
  rows: ClusterRow[],
  limits: RateLimits,
  upstream: Contender[],
): Promise<void> {
  console.error(`Starting a control plane with ${limits} rate limits`);
  const rig = await Rig.start(limits, upstream);
  try {
    for (const row of rows) {
      await measure(plan, row, async () => ({
        [`${limits} limits`]: await row.measure(rig, plan),
      }));
    }
  } finally {
    await rig.stop();
  }
}

/** Saves each row as soon as it is measured. If a row fails, the others still run and the exit status is 1. */
async function measure(
  plan: Plan,
  row: Row,
  work: () => Promise<Record<string, Samples> | string>,
): Promise<void> {
  console.error(`${row.id}: ${row.work}`);
  const startedAt = performance.now();
  try {
    const settings = await work();
    if (typeof settings === "string") return console.error(`  skipped: ${settings}`);
    const origin = {
      measuredAt: new Date().toISOString(),
      machine: describeMachine(),
      quick: plan.quick,
    };
    for (const [setting, samples] of Object.entries(settings)) {
      if (Object.values(samples).some((runs) => runs.some(({ broken }) => broken))) {
        process.exitCode = 1;
      }
      await saveMeasurement(plan.resultsDir, row.id, setting, { ...origin, samples });
    }
    console.error(`  took ${((performance.now() - startedAt) / 1000).toFixed()} s`);
  } catch (error) {
    console.error(`  failed: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}

try {
  await main();
} catch (error) {
  console.error(`bench: ${messageOf(error)}`);
  process.exitCode = 1;
}
// Connections to a control plane that is gone would keep the process alive.
process.stdout.write("", () => process.exit());
