import { describeObject, executionOf } from "@fnexec/core";
import type { FunctionResource, Reference } from "@fnexec/core";
import { checkVariables, directoryOf, mountPathProblem, quote } from "@fnexec/core/internal";
import { configFilesOf } from "./config-files.js";
import type { ConfigFiles } from "./config-files.js";
import { SpecPath, aCount, aString, anObject } from "./pod/spec-path.js";

export const EXECUTION_FIELD = "spec.InvokeStrategy.ExecutionStrategy";

const SPEC_OBJECTS = ["package", "resources", "InvokeStrategy", "podspec", "state"] as const;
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
  const object = describeObject("Function", metadata);
  const [path, executionPath] = [
    new SpecPath(object, "spec"),
    new SpecPath(object, EXECUTION_FIELD),
  ];
  const checkReference = (reference: Reference | undefined, at: SpecPath): void => {
    at.check(reference, anObject);
    at.at("name").check(reference?.name, aString);
    at.at("namespace").check(reference?.namespace, aString);
    const [own, named] = [metadata.namespace, reference?.name && reference.namespace];
    if (!named || named === own) return;
    at.at("namespace").refuse(
      `must be the function's own namespace, "${own}", not ${quote(named)}`,
    );
  };

  for (const field of SPEC_OBJECTS) path.at(field).check(spec[field], anObject);
  const execution = executionOf(fn);
  executionPath.check(execution, anObject);
  executionPath.at("hpaBehavior").check(execution.hpaBehavior, anObject);
  executionPath.at("hpaMetrics").itemsOf(execution.hpaMetrics);
  for (const field of SPEC_COUNTS) path.at(field).check(spec[field], aCount);
  for (const field of EXECUTION_COUNTS) executionPath.at(field).check(execution[field], aCount);
  checkVariables(object, "spec.", spec);
  checkReference(spec.environment, path.at("environment"));
  checkReference(spec.package?.packageref, path.at("package", "packageref"));
  path.at("state", "keyspace").check(spec.state?.keyspace, aString);
  const configFiles = configFilesOf(fn);
  for (const files of configFiles) {
    checkReference(files, files.at);
    if (!files.name) files.at.at("name").refuse("is required");
    files.at.at("mountPath").check(files.mountPath, mountPathProblem);
  }
  checkDirectories(configFiles);
}

/** Two objects in one directory could overwrite each other's files. */
function checkDirectories(configFiles: ConfigFiles[]): void {
  const used = new Map<string, ConfigFiles>();
  for (const files of configFiles) {
    const key = `${files.list}/${directoryOf(files)}`;
    const earlier = used.get(key);
    // Without a mountPath, the same object is merely named twice.
    if (earlier && (earlier.mountPath ?? files.mountPath)) {
      const [moved, other] = files.mountPath ? [files, earlier] : [earlier, files];
      moved.at.at("mountPath").refuse(`is also the directory of ${quote(other.name)}`);
    }
    used.set(key, files);
  }
}
