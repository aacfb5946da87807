// `npm run bench:node`. A step fails if it cannot measure, never for a figure.
import { afterAll, beforeAll, describe, it } from "vitest";
import { upstreamVersions } from "../../../tools/bench/src/rig/contenders.ts";
import { OURS } from "../../../tools/bench/src/row.ts";
import type { Samples } from "../../../tools/bench/src/row.ts";
import { Installation } from "../fission/installation.ts";
import { Replacement } from "../fission/replacement.ts";
import { report } from "./report.ts";
import { nodeRows } from "./rows.ts";
import { Stage } from "./stage.ts";

const quick = process.env.BENCH_QUICK === "1";
const rows = nodeRows(quick);
const results = new Map(rows.map((row) => [row, {} as Samples]));
let fission: Installation, replacement: Replacement, stage: Stage;

const contenders = [
  ...upstreamVersions(process.env.FISSION_BIN).map(({ name }) => ({
    name,
    deployment: () => fission.deployment("executor"),
  })),
  { name: OURS, deployment: () => replacement.deployment() },
];

beforeAll(async () => {
  fission = await Installation.start();
  replacement = await Replacement.prepare(fission);
  await fission.rollOut(fission.deployment("router"));
  stage = await Stage.start(fission);
  return () => stage.pods.stop();
});

afterAll(async () => {
  const isMeasured = [...results.values()].some((samples) => Object.keys(samples).length > 0);
  if (isMeasured) await report(results, quick);
});

describe.each(contenders)("$name", ({ name, deployment }) => {
  beforeAll(async () => {
    await fission.rollOut(deployment());
    await stage.createPool();
    return () => stage.deletePool();
  });

  it.for(rows)("$id", async (row, { onTestFinished }) => {
    onTestFinished(() => stage.deleteFunctions());
    const samples = results.get(row)!;
    try {
      samples[name] = await row.measure(stage);
    } catch (error) {
      samples[name] = [{ broken: 1 }];
      console.error(await fission.describe());
      throw error;
    }
  });
});
