import { KubeError, ignoring, keyOf, kinds, withSignals } from "@fnexec/core";
import type { Clock, CoordinationLease, KubeClient, NamespacedName } from "@fnexec/core";

export interface LeaseLockOptions {
  kube: KubeClient;
  lease: NamespacedName;
  identity: string;
  clock: Clock;
  leaseDurationMs: number;
  callTimeoutMs: number;
}

/** Reads and writes a Lease the way client-go does. Each write has a precondition and a deadline. */
export class LeaseLock {
  readonly #options: LeaseLockOptions;

  constructor(options: LeaseLockOptions) {
    this.#options = options;
  }

  read(signal: AbortSignal): Promise<CoordinationLease | undefined> {
    const { kube, lease } = this.#options;
    const call = this.#call(signal, (signal) => kube.get(kinds.Lease, lease, { signal }));
    return ignoring(call, "not_found");
  }

  /** Takes or renews the lease. Resolves to nothing if it is no longer as `seen`. */
  hold(
    seen: CoordinationLease | undefined,
    signal: AbortSignal,
  ): Promise<CoordinationLease | undefined> {
    const { kube, lease, identity, clock, leaseDurationMs } = this.#options;
    const now = microTime(clock.now());
    const spec = {
      ...seen?.spec,
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(leaseDurationMs / 1000),
      renewTime: now,
    };
    if (holderOf(seen) !== identity) {
      spec.acquireTime = now;
      spec.leaseTransitions = seen ? (spec.leaseTransitions ?? 0) + 1 : 0;
    }
    if (seen) return this.#update({ ...seen, spec }, signal);
    const draft = { metadata: { namespace: lease.namespace, name: lease.name }, spec };
    const call = this.#call(signal, (signal) => kube.create(kinds.Lease, draft, { signal }));
    return ignoring(call, "already_exists");
  }

  /** Frees the lease if it is ours. If a renewal lands first, this needs a second try. */
  async release(signal: AbortSignal): Promise<void> {
    const { identity, clock } = this.#options;
    for (let round = 0; round < 3; round++) {
      const seen = await this.read(signal);
      if (!seen || holderOf(seen) !== identity) return;
      const renewTime = microTime(clock.now());
      const spec = { ...seen.spec, holderIdentity: "", leaseDurationSeconds: 1, renewTime };
      if (await this.#update({ ...seen, spec }, signal)) return;
    }
  }

  #update(lease: CoordinationLease, signal: AbortSignal): Promise<CoordinationLease | undefined> {
    const { kube } = this.#options;
    const call = this.#call(signal, (signal) => kube.update(kinds.Lease, lease, { signal }));
    return ignoring(call, "conflict", "not_found");
  }

  #call<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { clock, lease, callTimeoutMs: afterMs } = this.#options;
    const reason = (): KubeError =>
      new KubeError("timeout", `Lease ${keyOf(lease)}: no answer within ${afterMs} ms`);
    return withSignals([signal], work, { clock, afterMs, reason });
  }
}

/** A released lease has the holder `""`, and one made by hand may have no spec. */
export function holderOf(lease: CoordinationLease | undefined): string | undefined {
  return lease?.spec?.holderIdentity || undefined;
}

/** The server insists on six digits after the point. */
function microTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace("Z", "000Z");
}
