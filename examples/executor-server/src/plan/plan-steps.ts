import { digest, keyOf, parseLabelSelector } from "@fnexec/core";
import type { Deployment, ExecutorSnapshot, KubeObject, Labels, Naming } from "@fnexec/core";
import { describeTarget, purposeOf } from "./purpose.js";
import type { PlannedChange } from "./write-recorder.js";

/** In the order in which they are printed. */
const MEANINGS = {
  adopt: "is taken over as it runs",
  create: "is missing, and would be made",
  update: "would be changed, and no pod would restart",
  roll: "would have its pods replaced",
  delete: "would be removed",
  refuse: "cannot be served as it is written",
};
const ACTIONS = Object.keys(MEANINGS) as (keyof typeof MEANINGS)[];
const WORKLOAD_KINDS = ["Deployment", "Service", "HorizontalPodAutoscaler"];
const FIELD_MEANINGS: Record<string, string> = {
  status: "its status, which says whether it can serve",
  "metadata.finalizers": "its finalizers, which hold a deletion until its pods are removed",
};

export interface PlanStep {
  action: (typeof ACTIONS)[number];
  /** Such as `Deployment default/pool`. */
  object: string;
  reason?: string;
}

type Verdict = Omit<PlanStep, "object">;

interface Ownership {
  naming: Naming;
  selects: (labels: Labels | undefined) => boolean;
  /** By the name of each pod and Deployment that would take requests: the key of its function. */
  serving: Map<string, string>;
}

/** Says what recorded writes and refused functions mean to an operator. */
export function stepsOf(
  changes: PlannedChange[],
  snapshot: ExecutorSnapshot,
  naming: Naming,
  orphanReasons: ReadonlyMap<string, string>,
): PlanStep[] {
  const serving = new Map(
    snapshot.functions.flatMap((fn) =>
      fn.services.filter((it) => !it.draining).map((it) => [it.name, keyOf(fn)] as const),
    ),
  );
  const own = { naming, selects: parseLabelSelector(naming.selector), serving };
  const writes = changes.flatMap((change) => {
    const object = `${change.kind} ${change.key}`;
    const step = classify(change, own);
    return step ? [{ ...step, object, reason: orphanReasons.get(object) ?? step.reason }] : [];
  });
  const refusals = snapshot.functions.flatMap(({ failure, ...fn }): PlanStep[] => {
    const object = `Function ${keyOf(fn)}`;
    const reason = failure?.message.replace(`${object}: `, "");
    return failure ? [{ action: "refuse", object, reason }] : [];
  });
  return [...writes, ...refusals].sort(
    (a, b) =>
      ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action) || (a.object < b.object ? -1 : 1),
  );
}

export function formatPlan(steps: PlanStep[]): string {
  const lines = steps.map(
    ({ action, object, reason }) => `${action.padEnd(8)}${object}${reason ? `: ${reason}` : ""}\n`,
  );
  const counts = ACTIONS.map(
    (it) => `${steps.filter(({ action }) => action === it).length} to ${it}`,
  );
  const legend = ACTIONS.filter((it) => steps.some(({ action }) => action === it)).map(
    (it) => `  "${it}": the object ${MEANINGS[it]}\n`,
  );
  const summary = `${counts.join(", ")}. Nothing was written.\n`;
  return [lines.join(""), legend.join(""), summary].filter(Boolean).join("\n");
}

/** Returns nothing for an object that is not the executor's and stays as it is. */
function classify({ kind, before, after }: PlannedChange, own: Ownership): Verdict | undefined {
  if (!before) return after && { action: "create", reason: purposeOf(kind, after, own.naming) };
  if (!after) {
    const purpose = purposeOf(kind, before, own.naming);
    return { action: "delete", reason: `it was ${purpose}, and is no longer needed` };
  }
  if (before.metadata.deletionTimestamp && kind !== "Function") return undefined;
  if (before.metadata.uid !== after.metadata.uid) {
    return {
      action: "roll",
      reason: "it is deleted and made again, as it cannot be edited to fit",
    };
  }
  if (kind === "Pod") return classifyPod(before, after, own);

  const specOf = (object: KubeObject): object => (object as { spec?: object }).spec ?? {};
  const fields = changedKeys(specOf(before), specOf(after)).map((key) => `spec.${key}`);
  if (kind === "Deployment" && fields.includes("spec.template")) {
    const { replicas } = (before as Deployment).spec;
    return { action: "roll", reason: `its pod template changes (${replicas} replicas now)` };
  }
  if (WORKLOAD_KINDS.includes(kind) && own.selects(before.metadata.labels)) {
    return { action: "adopt", reason: fields.length > 0 ? `sets ${fields.join(", ")}` : undefined };
  }
  fields.push(...changedKeys(before.metadata, after.metadata).map((key) => `metadata.${key}`));
  if (changedKeys(before, after).includes("status")) fields.push("status");
  if (fields.length === 0) return undefined;
  const explained = fields.map((field) => FIELD_MEANINGS[field] ?? field);
  return { action: "update", reason: `sets ${explained.join(" and ")}` };
}

/** The plan ends before a drained pod is deleted, so a claimed pod that does not serve counts as deleted. */
function classifyPod(before: KubeObject, after: KubeObject, own: Ownership): Verdict | undefined {
  const { pooled, instance } = own.naming.keys;
  const wasClaimed = before.metadata.labels?.[pooled] === "false";
  const target = own.serving.get(before.metadata.name);
  if (target && wasClaimed) return { action: "adopt" };
  if (target) {
    return {
      action: "update",
      reason: `is loaded with ${describeTarget(target)}, to keep it warm`,
    };
  }
  if (wasClaimed) {
    return { action: "delete", reason: "it serves no current function, and is drained first" };
  }
  if (changedKeys(before.metadata, after.metadata).length === 0) return undefined;
  const annotations = changedKeys(
    before.metadata.annotations ?? {},
    after.metadata.annotations ?? {},
  );
  const effect = annotations.some((key) => key !== instance)
    ? "reserves this pool pod for the next cold start"
    : "names the executor that now owns it";
  return { action: "update", reason: `gets an annotation that ${effect}; it keeps running` };
}

function changedKeys(before: object, after: object): string[] {
  const valueOf = (side: object, key: string): string => digest([Reflect.get(side, key)]);
  return Object.keys({ ...before, ...after })
    .filter((key) => key !== "managedFields" && key !== "resourceVersion")
    .filter((key) => valueOf(before, key) !== valueOf(after, key));
}
