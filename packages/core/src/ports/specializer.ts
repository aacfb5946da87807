import type { EnvironmentResource, FunctionResource } from "../resources/fission.js";
import type { Pod, PodSpec, Probe } from "../resources/pod.js";
import type { KubeClient } from "./kube-client.js";

export interface PrepareRequest {
  fn: FunctionResource;
  environment: EnvironmentResource;
  affinityKey: string | undefined;
  signal: AbortSignal;
  /** Reads the function's Secrets and ConfigMaps. The built-in strategies always pass it. */
  kube?: Pick<KubeClient, "get">;
  /** Emits the executor's `warning` event. The built-in strategies always pass it. */
  warn?(this: void, message: string): void;
}

export interface SpecializeRequest {
  fn: FunctionResource;
  environment: EnvironmentResource;
  affinityKey: string | undefined;
  pod: Pod;
  /** Where to dial one of this pod's ports, as what follows `http://`. */
  addressOf(this: void, port: number): string;
  requestId: string | undefined;
  signal: AbortSignal;
  /** What `prepare` resolved to. */
  prepared?: unknown;
  /** The pod has the specializer's `loadedProbe`. Reject if its runtime does not know that probe. */
  hasLoadedProbe?: boolean;
}

/** How code gets into a warm pod, and what the pod needs for that. */
export interface Specializer {
  /**
   * Returns the pool's pod with sidecars, volumes or probes added. The first container is the
   * runtime. Must be pure, and put nothing about this process into the pod.
   */
  preparePod?(pod: PodSpec, environment: EnvironmentResource): PodSpec;
  /**
   * A readiness probe for the runtime that passes only while the function is loaded. `newdeploy`
   * needs it, because Kubernetes routes to a Deployment's pods as soon as they are ready.
   */
  readonly loadedProbe?: Probe;
  /** Makes what pods need in a namespace, before a pool is created there. */
  prepareNamespace?(namespace: string, signal: AbortSignal): Promise<void>;
  /** Rejects a function that is known not to load, before it costs a pod. */
  check?(fn: FunctionResource, signal: AbortSignal): Promise<void>;
  /**
   * Gathers what a load needs and no pod is needed for, such as the code. It runs before a pod is
   * taken, so a rejection costs none. `specialize` gets the result as `request.prepared`.
   */
  prepare?(request: PrepareRequest): Promise<unknown>;
  /**
   * For pods that are ready before they can take a load. A pool waits for this before it claims the
   * pod. A rejection fails the attempt, and the pod goes back to the pool.
   */
  untilLoadable?(pod: Pod, signal: AbortSignal): Promise<void>;
  /**
   * Loads the function. A rejection is final if it is an `ExecutorError` that is not retryable.
   * After any other, a pool tries another pod, and `newdeploy` tries the same pod again.
   */
  specialize(request: SpecializeRequest): Promise<void>;
}
