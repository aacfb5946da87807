import { digest, ExecutorError, ownerOf, sleep, withSignals } from "@fnexec/core";
import type { FuncSvc, FuncSvcRequest, FunctionResource, Pod } from "@fnexec/core";
import { KeyedMutex } from "@fnexec/throttler";
import { marks } from "../pod-marks.js";
import type { Pool } from "../pool/pool.js";
import type { Scope } from "../scope.js";
import type { Disposal } from "./disposal.js";
import type { Holding } from "./holdings.js";
import { markPod } from "./mark-pod.js";
import type { PodLoader } from "./pod-loader.js";
import { funcSvcOf } from "./pod-service.js";

const BEGUN = "begun:";
const BUSY_REVIEW_MS = 100;

interface Shared {
  holding: Holding;
  /** By annotation key: the revision whose files the pod holds. `BEGUN` until it has loaded. */
  revisions: Map<string, string>;
  loads: number;
}

/**
 * The one pod that an `infinite` Environment's functions share. A fetcher never replaces files, so
 * a new revision of a function goes into a new pod. Once that has worked, the others follow.
 */
export class SharedPods {
  readonly #scope: Scope;
  readonly #loader: PodLoader;
  readonly #disposal: Disposal;
  /** By the Environment's UID. */
  readonly #current = new Map<string, Shared>();
  readonly #shared = new WeakMap<Holding, Shared>();
  /** By pod UID, for as long as the pod exists. */
  readonly #revisions = new Map<string, Map<string, string>>();
  /** Keyed by a function's or an Environment's UID. */
  readonly #turns = new KeyedMutex();

  constructor(scope: Scope, loader: PodLoader, disposal: Disposal) {
    this.#scope = scope;
    this.#loader = loader;
    this.#disposal = disposal;
  }

  start(request: FuncSvcRequest, pool: Pool, config: string): Promise<FuncSvc> {
    const { host, options } = this.#scope;
    const { fn, signal, unwanted } = request;
    const { uid } = fn.metadata;
    if (request.affinityKey !== undefined) {
      const reason = "an `infinite` Environment has one pod, and cannot keep affinity keys apart";
      throw new ExecutorError(reason, { code: "invalid_request", phase: "validate" });
    }
    const start = async (either: AbortSignal): Promise<FuncSvc> => {
      const slot = slotOf(fn, config);
      // It is in the pod already, which is unready or was just loaded: there is nothing to do but wait.
      for (
        let known = this.#fitFor(pool, slot);
        known && this.#isServing(known, uid);
        known = this.#fitFor(pool, slot)
      ) {
        await sleep(host.clock, BUSY_REVIEW_MS, either);
      }
      either.throwIfAborted();
      const { holding } = await this.#load(request, pool, slot);
      const { maxServices, requestsPerService } = options.limits(fn);
      const service = funcSvcOf(this.#scope, holding, { slots: maxServices * requestsPerService });
      host.services.add(fn, service);
      host.services.pin(uid, service.id, true);
      host.requeueFunction(fn.metadata);
      return service;
    };
    return withSignals([signal, unwanted], (either) =>
      this.#turns.run(uid, () => start(either), either),
    );
  }

  /** Takes over a shared pod of an earlier instance. Its functions are recorded as they are called. */
  adopt(holding: Holding): void {
    const loaded = Object.entries(holding.pod.metadata.annotations ?? {}).filter(([key]) =>
      key.startsWith(marks.loadedPrefix),
    );
    const revisions = this.#revisionsIn(holding.pod);
    for (const [key, revision] of loaded) revisions.set(key, revision);
    holding.state = "serving";
    this.#promote({ holding, revisions, loads: 0 });
  }

  /**
   * Fission loads functions into a pod without claiming it, and notes none of them. So each counts
   * as being there in the revision in which it is first seen.
   */
  presumeLoaded(fn: FunctionResource, { blueprint }: Pool, config: string): void {
    const { host, pods } = this.#scope;
    const { uid } = blueprint.environment.metadata;
    const { keys } = host.naming;
    const wasUsed = ({ metadata: { labels = {}, annotations = {} } }: Pod): boolean =>
      keys.address in annotations && !(keys.functionUid in labels);
    const pod = pods.byIndex("environment", uid).find(wasUsed);
    if (!pod) return;
    const revisions = this.#revisionsIn(pod);
    const { key, revision } = slotOf(fn, config);
    if (!revisions.has(key)) revisions.set(key, BEGUN + revision);
  }

  forget({ metadata }: Pod): void {
    this.#revisions.delete(metadata.uid);
  }

  isCurrent(holding: Holding): boolean {
    return this.#current.get(holding.environmentUid)?.holding === holding;
  }

  hasPodFor(environmentUid: string): boolean {
    return this.#current.get(environmentUid)?.holding.state === "serving";
  }

  /** The digest of the configuration with which a function was loaded into a shared pod. */
  configOf(holding: Holding, functionUid: string): string | undefined {
    return this.#shared
      .get(holding)
      ?.revisions.get(marks.loadedPrefix + digest(functionUid))
      ?.replace(/^[^/]*\//, "");
  }

  /** Has the Environment's pod replaced by the next load, and deleted once it is unused. */
  abandon(environmentUid: string): void {
    const { services } = this.#scope.host;
    const shared = this.#current.get(environmentUid);
    if (!shared) return;
    this.#current.delete(environmentUid);
    for (const state of services.ofObject(shared.holding.pod.metadata.uid)) {
      services.drain(state.function.uid, state.service.id, "superseded");
    }
    this.discardIfUnused(shared.holding);
  }

  discardIfUnused(holding: Holding): void {
    const { host } = this.#scope;
    const shared = this.#shared.get(holding);
    if (!shared || shared.loads > 0 || this.isCurrent(holding)) return;
    if (host.services.ofObject(holding.pod.metadata.uid).length > 0) return;
    this.#disposal.discard(holding);
    this.resizePool(holding.pod);
  }

  /** The Environment's Deployment is at zero while we hold a pod of it, and at one otherwise. */
  resizePool(pod: Pod): void {
    const { host } = this.#scope;
    const environment = ownerOf(host.naming, "environment", pod);
    if (environment) host.requeueEnvironment(environment);
  }

  async #load(request: FuncSvcRequest, pool: Pool, slot: Slot): Promise<Shared> {
    const { environment } = pool.blueprint;
    const replace = async (): Promise<Shared> => {
      const claim = { labels: { [marks.shared]: "true" }, annotations: {} };
      let shared!: Shared;
      await this.#loader.claim(request, pool, undefined, claim, async (holding) => {
        shared = { holding, revisions: this.#revisionsIn(holding.pod), loads: 0 };
        if (takes(shared, slot)) await this.#loadInto(shared, request, pool, slot);
      });
      this.#promote(shared);
      return shared;
    };
    for (;;) {
      const choose = async (): Promise<Shared> => this.#fitFor(pool, slot) ?? replace();
      const shared =
        this.#fitFor(pool, slot) ??
        (await this.#turns.run(environment.metadata.uid, choose, request.signal));
      if (!takes(shared, slot)) continue;
      await this.#loadInto(shared, request, pool, slot);
      if (this.isCurrent(shared.holding) && shared.holding.state === "serving") return shared;
    }
  }

  /** The pod says that a load has begun before it does, so that a crash hides no stale files. */
  async #loadInto(
    shared: Shared,
    request: FuncSvcRequest,
    pool: Pool,
    { key, revision }: Slot,
  ): Promise<void> {
    const { host } = this.#scope;
    const { holding, revisions } = shared;
    // Another executor may have loaded it since this one adopted the pod.
    if (holding.pod.metadata.annotations?.[key] === revision) revisions.set(key, revision);
    if (revisions.get(key) === revision) return;
    const note = (value: string): Promise<unknown> => {
      revisions.set(key, value);
      return markPod(host, holding.pod, { annotations: { [key]: value } }, request.signal);
    };
    shared.loads++;
    try {
      await note(BEGUN + revision);
      await this.#loader.load(request, holding, pool.blueprint.environment);
      await note(revision);
    } finally {
      shared.loads--;
      this.discardIfUnused(holding);
    }
  }

  /** The current pod, if this revision can go into it. */
  #fitFor({ blueprint, isRolledOut }: Pool, slot: Slot): Shared | undefined {
    const shared = this.#current.get(blueprint.environment.metadata.uid);
    if (shared?.holding.state !== "serving") return undefined;
    const isOutdated = isRolledOut && shared.holding.inputs !== blueprint.inputs;
    return !isOutdated && takes(shared, slot) ? shared : undefined;
  }

  #revisionsIn({ metadata: { uid } }: Pod): Map<string, string> {
    const revisions = this.#revisions.get(uid) ?? new Map<string, string>();
    this.#revisions.set(uid, revisions);
    return revisions;
  }

  #isServing({ holding }: Shared, functionUid: string): boolean {
    return this.#scope.host.services
      .ofObject(holding.pod.metadata.uid)
      .some((state) => state.function.uid === functionUid);
  }

  #promote(shared: Shared): void {
    const { holding } = shared;
    this.abandon(holding.environmentUid);
    this.#shared.set(holding, shared);
    this.#current.set(holding.environmentUid, shared);
    this.resizePool(holding.pod);
  }
}

/** Where a shared pod notes a function, and which revision of it is wanted. */
interface Slot {
  key: string;
  revision: string;
}

function slotOf({ metadata: { uid, generation } }: FunctionResource, config: string): Slot {
  return { key: marks.loadedPrefix + digest(uid), revision: `${generation}/${config}` };
}

/** Whether the pod holds no files of another revision. */
function takes({ revisions }: Shared, { key, revision }: Slot): boolean {
  const held = revisions.get(key) ?? revision;
  return held === revision || held === BEGUN + revision;
}
