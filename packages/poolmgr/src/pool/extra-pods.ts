import { isKubeError, isPodReady, kinds } from "@fnexec/core";
import type { Pod, Timer } from "@fnexec/core";
import { deleteAsSeen } from "../delete-as-seen.js";
import { marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";
import type { Blueprint } from "./blueprint.js";

/** Extra pods stay this long after demand falls, in case it returns. */
const LINGER_MS = 3000;
const PAUSE_AFTER_FAILURE_MS = 1000;
/** A pod that the watch has not shown after this long came and went unseen. */
const UNSEEN_MS = 30_000;

/**
 * The unclaimed pods above a pool's floor. They belong to no Deployment: a ReplicaSet would replace
 * each as it is claimed, doubling the pods of a burst, and is rate-limited besides.
 */
export class ExtraPods {
  /** Why the last creation failed, while creations pause. */
  failure: unknown;
  readonly #scope: Scope;
  readonly #onChange: () => void;
  /** By name: asked for, and not yet shown by the watch. */
  readonly #expected = new Map<string, Timer | undefined>();
  readonly #deleting = new Set<string>();
  #pause: Timer | undefined;
  #linger: Timer | undefined;
  #hasLingered = false;
  #isStopped = false;

  constructor(scope: Scope, onChange: () => void) {
    this.#scope = scope;
    this.#onChange = onChange;
  }

  get expected(): number {
    return this.#expected.size;
  }

  isDeleting({ metadata }: Pod): boolean {
    return this.#deleting.has(metadata.uid);
  }

  seen({ metadata }: Pod): void {
    this.#expected.get(metadata.name)?.cancel();
    this.#expected.delete(metadata.name);
  }

  create(count: number, blueprint: Blueprint, reserve: boolean): void {
    for (let made = 0; made < count && !this.#pause; made++) void this.#create(blueprint, reserve);
  }

  /** Deletes `count` of `pods`, if there has been a surplus for a while. */
  trim(count: number, pods: readonly Pod[]): void {
    if (count <= 0) {
      this.#linger?.cancel();
      this.#linger = undefined;
      this.#hasLingered = false;
    } else if (this.#hasLingered) {
      const leastUseful = pods.toSorted((a, b) => Number(isPodReady(a)) - Number(isPodReady(b)));
      for (const pod of leastUseful.slice(0, count)) this.delete(pod);
    } else {
      this.#linger ??= this.#scope.host.clock.setTimer(() => {
        this.#hasLingered = true;
        this.#onChange();
      }, LINGER_MS);
    }
  }

  delete(pod: Pod): void {
    const { host, chores } = this.#scope;
    const { uid, name } = pod.metadata;
    this.#deleting.add(uid);
    chores.add(uid, `delete the pod ${name}`, (signal) =>
      deleteAsSeen(host, pod, { gracePeriodSeconds: 1, signal }),
    );
  }

  /** The watch showed a change of the pod, so a deletion has happened or will be refused. */
  changed({ metadata }: Pod): void {
    this.#deleting.delete(metadata.uid);
  }

  stop(): void {
    this.#isStopped = true;
    for (const timer of [this.#pause, this.#linger, ...this.#expected.values()]) timer?.cancel();
  }

  async #create({ template, deployment }: Blueprint, reserve: boolean): Promise<void> {
    const { host } = this.#scope;
    const suffix = Math.random().toString(36).slice(2, 10).padEnd(8, "0");
    const name = `${deployment.metadata.name!.slice(0, 52).replace(/\W+$/, "")}-x${suffix}`;
    const metadata = {
      name,
      namespace: deployment.metadata.namespace,
      labels: { ...template.metadata?.labels, [marks.extra]: "true" },
      annotations: {
        ...template.metadata?.annotations,
        [host.naming.keys.instance]: host.instanceId,
        ...(reserve && { [marks.reservedBy]: host.instanceId }),
      },
    };
    const after = (delayMs: number, action: () => void): Timer | undefined =>
      this.#isStopped
        ? undefined
        : host.clock.setTimer(() => (action(), this.#onChange()), delayMs);
    this.#expected.set(name, undefined);
    try {
      await host.kube.create(kinds.Pod, { metadata, spec: template.spec }, { signal: host.signal });
      if (this.#expected.has(name)) {
        this.#expected.set(
          name,
          after(UNSEEN_MS, () => this.#expected.delete(name)),
        );
      }
    } catch (error) {
      this.#expected.delete(name);
      // A quota's own bookkeeping conflicts when many pods are made at once.
      if (!isKubeError(error, "conflict")) this.failure = error;
      this.#pause ??= after(PAUSE_AFTER_FAILURE_MS, () => (this.#pause = this.failure = undefined));
      this.#onChange();
    }
  }
}
