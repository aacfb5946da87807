import { Informer } from "@fnexec/controller";
import { isPodReady, kinds } from "@fnexec/core";
import type { KubeClient, Pod } from "@fnexec/core";
import { FUNCTION_NAMESPACE } from "../fission/manifests.ts";

/** Times are `performance.now()` when the watch showed it. */
export interface PodRecord {
  createdAt: number;
  readyAt?: number;
  /** The function that its labels have named. */
  functionName?: string;
}

/** Watches the pods in the functions' namespace, and remembers those that are gone. */
export class PodLog {
  /** By the pod's name. */
  readonly history = new Map<string, PodRecord>();
  readonly #informer: Informer<Pod>;

  constructor(kube: KubeClient) {
    this.#informer = new Informer({ kube, kind: kinds.Pod, namespaces: [FUNCTION_NAMESPACE] });
    this.#informer.subscribe(({ current }) => current && this.#record(current));
  }

  /** Includes those that are being deleted. */
  get present(): Pod[] {
    return this.#informer.list();
  }

  start(): Promise<void> {
    this.#informer.start();
    return this.#informer.whenSynced();
  }

  stop(): Promise<void> {
    return this.#informer.stop();
  }

  #record(pod: Pod): void {
    const now = performance.now();
    const record = this.history.get(pod.metadata.name) ?? { createdAt: now };
    if (isPodReady(pod)) record.readyAt ??= now;
    record.functionName ??= pod.metadata.labels?.functionName;
    this.history.set(pod.metadata.name, record);
  }
}
