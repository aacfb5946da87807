// `npm run bench:node`. A step fails if it cannot measure, never for a figure.
import { afterAll, beforeAll, describe, it } from "vitest";
import { upstreamVersions } from "../../../tools/bench/src/rig/contenders.ts";
import { OURS } from "../../../tools/bench/src/row.ts";
import type { Sample } from "../../../tools/bench/src/row.ts";
import { IN_AN_APP, nodeColdStart } from "../../../tools/bench/src/rows/full-node.ts";
import { Installation } from "../fission/installation.ts";
import { Replacement } from "../fission/replacement.ts";
import { coldStartInApp } from "./in-an-app.ts";
import { plan } from "./plan.ts";
import { Report } from "./report.ts";
import { Stage } from "./stage.ts";

const report = new Report();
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

afterAll(() => report.write());

async function record(rowId: string, contender: string, measure: () => Promise<Sample>) {
  try {
    await report.add(rowId, contender, await measure());
  } catch (error) {
    await report.add(rowId, contender, { broken: 1 });
    console.error(await fission.describe());
    throw error;
  }
}

describe.each(Array.from({ length: plan.runs }, (_, run) => run))("run %i", (run) => {
  describe.each(contenders)("$name", ({ name, deployment }) => {
    beforeAll(async () => {
      await fission.rollOut(deployment());
      await stage.createPool();
      return () => stage.deletePool();
    });

    it.for(plan.rows)("$id", async (row, { onTestFinished }) => {
      onTestFinished(() => stage.deleteFunctions());
      const phase = run / plan.runs;
      await record(row.id, name, () => row.measure(stage, phase));
      const { baseline } = row;
      if (baseline && name === OURS) {
        await record(row.id, baseline.name, () => baseline.measure(stage, phase));
      }
    });
  });

  describe.runIf(plan.rows.some(({ id }) => id === nodeColdStart.id))(IN_AN_APP, () => {
    it(nodeColdStart.id, () =>
      record(nodeColdStart.id, IN_AN_APP, () => coldStartInApp(fission.node, stage, plan.calls)),
    );
  });
});
