import { isPodReady, ownerOf } from "@fnexec/core";
import type { FunctionResource, Pod } from "@fnexec/core";
import { hasEnded, isUnclaimed, marks, restartsOf } from "../pod-marks.js";
import type { Pools } from "../pool/pools.js";
import type { Scope } from "../scope.js";
import type { Disposal } from "./disposal.js";
import type { Holding } from "./holdings.js";
import { LostServices } from "./lost-services.js";
import { drainMsOf } from "./pod-loader.js";
import { funcSvcOf } from "./pod-service.js";
import type { SharedPods } from "./shared-pods.js";

/** A loaded pod that stays unready for this long is replaced. */
const UNREADY_MS = 30_000;
/** Another instance that is still running gets this long to finish with a pod. */
const FOREIGN_PATIENCE_MS = 180_000;

/** Follows every pod of the strategy, so that each is pooled, held, adopted or deleted. */
export class PodTracker {
  readonly #scope: Scope;
  readonly #pools: Pools;
  readonly #disposal: Disposal;
  readonly #shared: SharedPods;
  readonly #lostServices: LostServices;

  constructor(scope: Scope, pools: Pools, disposal: Disposal, shared: SharedPods) {
    this.#scope = scope;
    this.#pools = pools;
    this.#disposal = disposal;
    this.#shared = shared;
    // Another pod is quicker than mending.
    this.#lostServices = new LostServices(scope, (holding) => this.#giveUp(holding));
  }

  start(): void {
    this.#lostServices.start();
    this.#scope.pods.subscribe(({ previous, current }) => {
      if (current) this.#observe(current, FOREIGN_PATIENCE_MS);
      else this.#gone(previous!);
    });
  }

  /** What earlier instances left unfinished goes at once. */
  adoptAll(): void {
    const newestFirst = (a: Pod, b: Pod): number =>
      a.metadata.creationTimestamp! < b.metadata.creationTimestamp! ? 1 : -1;
    for (const pod of this.#scope.pods.list().sort(newestFirst)) this.#observe(pod, 0);
  }

  /** For pods that were seen before their function was. */
  adoptFor(fn: FunctionResource): void {
    const { pods, holdings } = this.#scope;
    for (const pod of pods.byIndex("function", fn.metadata.uid)) {
      if (!holdings.has(pod.metadata.uid)) this.#observe(pod, FOREIGN_PATIENCE_MS, fn);
    }
  }

  /** Lets go of a pod that was never loaded. The version whose claim lost is not offered again. */
  reconsider(holding: Holding, triedVersion: string | undefined): void {
    const { pods, holdings } = this.#scope;
    holdings.release(holding);
    const pod = pods.get(holding.pod.metadata);
    if (pod && pod.metadata.resourceVersion !== triedVersion) {
      this.#observe(pod, FOREIGN_PATIENCE_MS);
    } else this.#pools.of(holding.pod)?.refresh();
    if (!holding.functionUid) this.#shared.resizePool(holding.pod);
  }

  #observe(pod: Pod, patienceMs: number, fn?: FunctionResource): void {
    const { host, holdings, strays } = this.#scope;
    const holding = holdings.get(pod.metadata.uid);
    const pool = this.#pools.of(pod);
    const { annotations = {} } = pod.metadata;
    const owner = annotations[marks.reservedBy] ?? annotations[host.naming.keys.instance];
    pool?.observe(pod);

    if (holding) this.#follow(holding, pod);
    else if (pod.metadata.deletionTimestamp) strays.clear(pod);
    else if (isUnclaimed(host.naming, pod)) {
      const isForeign = annotations[marks.reservedBy] !== undefined && owner !== host.instanceId;
      if (isForeign) strays.suspect(pod, patienceMs);
      else strays.clear(pod);
    } else if (this.#adopt(pod, fn)) strays.clear(pod);
    else strays.suspect(pod, owner === host.instanceId || hasEnded(pod) ? 0 : patienceMs);
    if (!holding || isUnclaimed(host.naming, pod)) pool?.refresh();
  }

  #gone(pod: Pod): void {
    const { holdings, strays } = this.#scope;
    const holding = holdings.get(pod.metadata.uid);
    const pool = this.#pools.of(pod);
    strays.clear(pod);
    this.#shared.forget(pod);
    pool?.observe(pod, true);
    if (holding) {
      this.#disposal.withdraw(holding);
      holdings.release(holding);
    }
    pool?.refresh();
    if (pod.metadata.labels?.[marks.shared] || (holding && !holding.functionUid)) {
      this.#shared.resizePool(pod);
    }
  }

  #follow(holding: Holding, pod: Pod): void {
    const { host } = this.#scope;
    const hasMoved = pod.status?.podIP !== holding.pod.status?.podIP;
    const wasReady = holding.isReady;
    holding.pod = pod;
    holding.isReady = isPodReady(pod);
    if (holding.state === "leaving") return;
    if (pod.metadata.deletionTimestamp) return this.#disposal.withdraw(holding);
    if (hasEnded(pod) || hasMoved || restartsOf(pod) > holding.restarts) {
      // Until our claim is confirmed it may be someone else's, so the loader decides.
      return holding.state === "loading"
        ? this.#disposal.withdraw(holding)
        : this.#disposal.discard(holding);
    }
    if (this.#resumeRetirement(holding)) return;
    this.#lostServices.check(holding);

    const states = host.services.ofObject(pod.metadata.uid);
    if (holding.isReady) {
      holding.timer?.cancel();
      holding.timer = undefined;
    } else {
      holding.timer ??= host.clock.setTimer(() => this.#giveUp(holding), UNREADY_MS);
    }
    if (holding.isReady !== wasReady) {
      for (const state of states) host.services.recheck(state.function.uid);
    }
  }

  #giveUp(holding: Holding): void {
    const { services } = this.#scope.host;
    holding.timer?.cancel();
    holding.timer = undefined;
    if (this.#shared.isCurrent(holding)) return this.#shared.abandon(holding.environmentUid);
    for (const state of services.ofObject(holding.pod.metadata.uid)) {
      services.drain(state.function.uid, state.service.id, "superseded");
    }
  }

  #resumeRetirement(holding: Holding): boolean {
    const retireAt = holding.pod.metadata.annotations?.[marks.retireAt];
    if (retireAt === undefined) return false;
    this.#disposal.withdraw(holding);
    this.#disposal.deleteAt(holding, Date.parse(retireAt));
    return true;
  }

  /** Returns false for a claimed pod of which nobody can say what it holds. */
  #adopt(pod: Pod, given: FunctionResource | undefined): boolean {
    const { host, holdings, options } = this.#scope;
    const { keys } = host.naming;
    const { labels = {}, annotations = {} } = pod.metadata;
    const hold = (functionUid?: string): Holding =>
      holdings.hold(pod, functionUid, annotations[marks.inputs] ?? "");
    if (annotations[marks.retireAt]) return this.#resumeRetirement(hold());
    // Relabelled by hand, which is how people take a pod aside to look at it.
    if (labels[keys.pooled] !== "false") return true;
    if (
      hasEnded(pod) ||
      !pod.status?.podIP ||
      restartsOf(pod) !== Number(annotations[marks.restarts] ?? 0)
    ) {
      return false;
    }

    if (labels[marks.shared]) {
      const isUsed = Object.keys(annotations).some((key) => key.startsWith(marks.loadedPrefix));
      if (!isUsed || this.#shared.hasPodFor(labels[keys.environmentUid] ?? "")) return false;
      const holding = hold();
      this.#shared.adopt(holding);
      this.#follow(holding, pod);
      return true;
    }
    const owner = ownerOf(host.naming, "function", pod);
    if (!owner || !annotations[keys.address]) return false;
    const fn = given ?? host.catalog.getFunction(owner);
    const generation = Number(labels[keys.functionGeneration] ?? 1);
    // Either the catalog's cache will catch up, or the sweep will confirm that it is an orphan.
    if (
      fn?.metadata.uid !== owner.uid ||
      !host.serves(fn) ||
      generation > (fn.metadata.generation ?? 0)
    ) {
      return true;
    }

    const holding = hold(owner.uid);
    holding.state = "serving";
    holding.config = annotations[marks.config] ?? "";
    holding.drainMs = options.endpointSlices ? drainMsOf(fn) : 0;
    const wasDraining =
      options.endpointSlices && holding.inputs !== "" && holding.isRoutable && !labels[keys.served];
    // Fission leaves a single-use pod to idle after its one request.
    if (wasDraining || options.isSingleUse?.(fn)) {
      this.#disposal.discard(holding, drainMsOf(fn));
      return true;
    }
    const service = funcSvcOf(this.#scope, holding, { slots: this.#slotsOf(fn) });
    host.services.add(
      { ...fn, metadata: { ...fn.metadata, generation } },
      service,
      annotations[marks.affinityKey],
    );
    if (annotations[marks.websocket]) host.services.pin(owner.uid, service.id, true);
    this.#follow(holding, pod);
    host.requeueFunction(owner);
    return true;
  }

  #slotsOf(fn: FunctionResource): number {
    try {
      return this.#scope.options.limits(fn).requestsPerService;
    } catch {
      // The runtime reports the refused spec. The pod is recorded only so that it is reaped.
      return 1;
    }
  }
}
