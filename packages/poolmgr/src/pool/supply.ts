import { ExecutorError, isKubeError, isPodReady, kinds, toExecutorError } from "@fnexec/core";
import type { Pod, StrategyHost } from "@fnexec/core";
import { podFailure } from "@fnexec/workloads";
import { isExtra, marks } from "../pods/marks.js";
import type { Blueprint } from "./blueprint.js";
import { planSupply } from "./plan-supply.js";
import type { SupplyState } from "./plan-supply.js";

/** Extra pods stay this long after demand falls, in case it returns. */
const LINGER_MS = 3000;
const PAUSE_AFTER_FAILURE_MS = 1000;
/** No event tells that a slow start has stopped holding others back. */
const PACED_REVIEW_MS = 1000;
/** A pod that the watch has not shown this long after it was asked for came and went unseen. */
const UNSEEN_MS = 30_000;

export interface SupplyParts {
  host: Pick<StrategyHost, "kube" | "clock" | "signal" | "naming" | "instanceId">;
  deletePod(pod: Pod): void;
  /** Has the pool look at its supply again after this long. */
  reviewIn(delayMs: number): void;
  /** Whether a pod is being deleted, whose share of a quota is about to be free. */
  isRoomComing(): boolean;
}

/**
 * Meets demand above a pool's floor with extra pods. They belong to no Deployment: a ReplicaSet is
 * rate-limited, and would replace each as it is claimed, doubling the pods of a burst.
 */
export class Supply {
  /** By name: the pods that were asked for and that the watch has yet to show, and until when. */
  readonly #expected = new Map<string, number>();
  #pause: { until: number; error: unknown } | undefined;
  #surplusSince: number | undefined;

  constructor(private readonly parts: SupplyParts) {}

  /** Why the last creation failed, for as long as creations pause because of it. */
  get failure(): unknown {
    return this.#pauseMs > 0 ? this.#pause?.error : undefined;
  }

  /** Whether no creation is under way, and no failure is remembered. */
  get isAtRest(): boolean {
    return this.#expected.size === 0 && this.#pauseMs <= 0;
  }

  /** The watch has shown the pod. If it is gone, a quota that refused a pod may now allow one. */
  settle({ metadata }: Pod, { isGone }: { isGone: boolean }): void {
    this.#expected.delete(metadata.name);
    if (isGone) this.#pause = undefined;
  }

  /** Creates and trims extra pods. Returns an error if the waiters will get no pod. */
  adjust(blueprint: Blueprint, state: SupplyState): ExecutorError | undefined {
    const now = this.parts.host.clock.now();
    for (const [name, until] of this.#expected) if (until <= now) this.#expected.delete(name);
    const plan = planSupply(state, this.#expected.size);
    const { create, surplus, fatal, healthy, coming } = plan;
    this.#trim(surplus, state.pods.filter(isExtra), now);
    if (fatal) {
      const reason = `pod ${fatal.metadata.name} cannot start: ${podFailure(fatal)}`;
      return noPod(blueprint, reason, false);
    }
    if (create > 0 && this.#pauseMs > 0) this.parts.reviewIn(this.#pauseMs);
    else for (let made = 0; made < create; made++) void this.#create(blueprint);
    if (plan.isPaced) this.parts.reviewIn(PACED_REVIEW_MS);
    if (this.#expected.size > 0) this.parts.reviewIn(UNSEEN_MS);

    const { failure } = this;
    if (failure === undefined) return undefined;
    // What refuses our pods refuses the Deployment's too, so those that it owes will not come.
    const isRefused = isKubeError(failure) && !failure.retryable;
    const isPodComing = isRefused ? healthy > 0 || this.parts.isRoomComing() : coming > 0;
    return isPodComing ? undefined : toExecutorError(failure, "provision", blueprint.description);
  }

  get #pauseMs(): number {
    return (this.#pause?.until ?? -Infinity) - this.parts.host.clock.now();
  }

  /** Deletes `surplus` of `pods`, unready ones first, once there has been a surplus for a while. */
  #trim(surplus: number, pods: readonly Pod[], now: number): void {
    this.#surplusSince = surplus > 0 ? (this.#surplusSince ?? now) : undefined;
    if (this.#surplusSince === undefined) return;
    const lingerMs = this.#surplusSince + LINGER_MS - now;
    if (lingerMs > 0) return this.parts.reviewIn(lingerMs);
    const unreadyFirst = pods.toSorted((a, b) => Number(isPodReady(a)) - Number(isPodReady(b)));
    for (const pod of unreadyFirst.slice(0, surplus)) this.parts.deletePod(pod);
  }

  async #create({ template, deployment, mayReserve }: Blueprint): Promise<void> {
    const { kube, clock, signal, naming, instanceId } = this.parts.host;
    const suffix = Math.random().toString(36).slice(2, 10).padEnd(8, "0");
    const name = `${deployment.metadata.name!.slice(0, 52).replace(/\W+$/, "")}-x${suffix}`;
    const metadata = {
      name,
      namespace: deployment.metadata.namespace,
      labels: { ...template.metadata?.labels, [marks.extra]: "true" },
      annotations: {
        ...template.metadata?.annotations,
        [naming.keys.instance]: instanceId,
        ...(mayReserve && { [marks.reservedBy]: instanceId }),
      },
    };
    this.#expected.set(name, clock.now() + UNSEEN_MS);
    try {
      await kube.create(kinds.Pod, { metadata, spec: template.spec }, { signal });
    } catch (error) {
      this.#expected.delete(name);
      // A quota's own bookkeeping conflicts when many pods are made at once. That is no refusal.
      const failure = isKubeError(error, "conflict") ? this.failure : error;
      this.#pause = { until: clock.now() + PAUSE_AFTER_FAILURE_MS, error: failure };
      this.parts.reviewIn(0);
    }
  }
}

export function noPod(blueprint: Blueprint, reason: string, retryable: boolean): ExecutorError {
  const object = blueprint.description;
  return new ExecutorError(reason, { code: "pod_failed", phase: "provision", object, retryable });
}
