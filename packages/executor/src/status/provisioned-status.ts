import type { FunctionResource } from "@fnexec/core";
import { conditionOf } from "./status-writer.js";
import type { StatusUpdate } from "./status-writer.js";

/** How far a function's warm floor has been reached. */
export interface FloorCounts {
  /** The floor's pods that can take requests. */
  ready: number;
  /** The floor that is in force. */
  size: number;
  /** What the function's schedule asks for now. It is more than `size` if the executor's limit cuts it. */
  asked: number;
  /** The spec's `target`, windows aside. */
  specTarget: number;
}

/** The `Provisioned` condition and its fields, by the names that Fission gives them. */
export function provisionedStatus(counts: FloorCounts, observedGeneration: number): StatusUpdate {
  const { ready, size, specTarget } = counts;
  const status = size > 0 && ready >= size ? "True" : "False";
  return {
    condition: { type: "Provisioned", status, ...explain(counts), observedGeneration },
    fields: {
      provisionedReady: ready,
      provisionedTarget: size,
      provisionedSpecTarget: size > 0 ? specTarget : 0,
    },
  };
}

/** What the function's status holds now, in the form that `provisionedStatus` gives. */
export function storedProvisionedStatus(fn: FunctionResource): StatusUpdate | undefined {
  const stored = conditionOf(fn, "Provisioned");
  if (!stored) return undefined;
  const { lastTransitionTime: _, ...condition } = stored;
  const { provisionedReady = 0, provisionedTarget = 0, provisionedSpecTarget = 0 } = fn.status!;
  return { condition, fields: { provisionedReady, provisionedTarget, provisionedSpecTarget } };
}

function explain({ ready, size, asked }: FloorCounts): { reason: string; message: string } {
  if (size === 0) return { reason: "ProvisionedDisabled", message: "No pod is to be kept warm" };
  const message = `${ready} of ${size} pods are warm`;
  if (asked > size) {
    const limit = `${asked} are asked for, but the executor keeps at most ${size} for one function`;
    return { reason: "ProvisionedClamped", message: `${message}. ${limit}` };
  }
  return { reason: ready >= size ? "ProvisionedSatisfied" : "ProvisionedWarming", message };
}
