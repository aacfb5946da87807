// Plumbing that fnexec's packages share. Not promised to users: any release may change it.
export { ownerUidOf, versionKey } from "../metadata/ownership.js";
export { Activity } from "./activity.js";
export { callSafely } from "./call-safely.js";
export { withinDeadline } from "./deadline.js";
export { holdsState, mayEvict } from "./eviction.js";
export type { EvictionCause } from "./eviction.js";
export { MultiMap } from "./multi-map.js";
export { MAX_NAME_LENGTH, isDnsLabel, isDnsSubdomain, isLabelValue } from "./name-formats.js";
export {
  dnsLabel,
  nonEmptyString,
  numberFrom,
  oneOf,
  positiveNumber,
  required,
  wholeNumber,
  withMethods,
} from "./option-rules.js";
export type { OptionRule } from "./option-rules.js";
export { quote } from "./quote.js";
export { TokenBucket } from "./token-bucket.js";
export {
  MAX_VARIABLES,
  checkVariables,
  dataKeyProblem,
  objectNameProblem,
  variableNameProblem,
  variableValueProblem,
} from "./variable-rules.js";
export type { Variables } from "./variable-rules.js";
export { lazySnapshotOf } from "./lazy-snapshot.js";
export { forEachYielding, yieldToEventLoop } from "./yielding.js";
export { parseGoDuration } from "./go-duration.js";
export { directoryOf, mountPathProblem } from "./mount-paths.js";
