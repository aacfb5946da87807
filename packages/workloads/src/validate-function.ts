import { describeObject, executionOf, invalidSpec } from "@fnexec/core";
import type { FunctionResource, Reference } from "@fnexec/core";

export const EXECUTION_FIELD = "spec.InvokeStrategy.ExecutionStrategy";

const SPEC_OBJECTS = ["package", "resources", "InvokeStrategy", "podspec"] as const;
const SPEC_COUNTS = [
  "functionTimeout",
  "idletimeout",
  "concurrency",
  "requestsPerPod",
  "retainPods",
] as const;
const EXECUTION_COUNTS = [
  "MinScale",
  "MaxScale",
  "TargetCPUPercent",
  "SpecializationTimeout",
] as const;

/** The checks that hold under every strategy. Throws `invalid_spec`, naming the field. */
export function validateFunction(fn: FunctionResource): void {
  const { spec, metadata } = fn;
  const refuse = (field: string, reason: string): never => {
    throw invalidSpec(describeObject("Function", metadata), field, reason);
  };
  const checkCount = (field: string, value: number | null | undefined): void => {
    if (value == null || (Number.isInteger(value) && value >= 0)) return;
    refuse(field, `must be a whole number that is not negative, not ${JSON.stringify(value)}`);
  };
  const checkObject = (field: string, value: unknown): void => {
    if (value == null || (typeof value === "object" && !Array.isArray(value))) return;
    refuse(field, "must be an object");
  };
  const checkList = (field: string, value: unknown): void => {
    if (value != null && !Array.isArray(value)) refuse(field, "must be a list");
  };
  const checkReference = (field: string, reference: Reference | undefined): void => {
    checkObject(field, reference);
    if (typeof (reference?.name ?? "") !== "string") refuse(`${field}.name`, "must be a string");
    if (!reference?.name || !reference.namespace) return;
    if (reference.namespace === metadata.namespace) return;
    refuse(
      `${field}.namespace`,
      `must be the function's own namespace, "${metadata.namespace}", not "${reference.namespace}"`,
    );
  };

  for (const field of SPEC_OBJECTS) checkObject(`spec.${field}`, spec[field]);
  checkObject(EXECUTION_FIELD, executionOf(fn));
  checkObject(`${EXECUTION_FIELD}.hpaBehavior`, executionOf(fn).hpaBehavior);
  checkList(`${EXECUTION_FIELD}.hpaMetrics`, executionOf(fn).hpaMetrics);
  for (const field of SPEC_COUNTS) checkCount(`spec.${field}`, spec[field]);
  for (const field of EXECUTION_COUNTS) {
    checkCount(`${EXECUTION_FIELD}.${field}`, executionOf(fn)[field]);
  }
  checkReference("spec.environment", spec.environment);
  checkReference("spec.package.packageref", spec.package?.packageref);
  for (const list of ["secrets", "configmaps"] as const) {
    checkList(`spec.${list}`, spec[list]);
    spec[list]?.forEach((reference, index) => {
      checkReference(`spec.${list}[${index}]`, reference);
      if (!reference?.name) refuse(`spec.${list}[${index}].name`, "is required");
    });
  }
}
