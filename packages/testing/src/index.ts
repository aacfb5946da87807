export type { ConformanceCase } from "./conformance-case.js";
export type { Fault, FaultRule, KubeCall, KubeVerb } from "./faults/fault.js";
export type { OpenWatch } from "./faults/faulty-watch.js";
export { injectFaults } from "./faults/inject-faults.js";
export type { FaultyKube, InjectFaultsOptions } from "./faults/inject-faults.js";
export { kubeClientConformance } from "./kube-conformance/kube-client-conformance.js";
export type { KubeClientConformanceOptions } from "./kube-conformance/kube-client-conformance.js";
export { executorTypeConformance } from "./type-conformance/executor-type-conformance.js";
export type {
  ConformanceCluster,
  ExecutorTypeConformanceOptions,
} from "./type-conformance/options.js";
