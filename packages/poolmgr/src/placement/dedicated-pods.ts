import { formatAddress, functionTimeoutMs, ownerMetadata, ownerOf } from "@fnexec/core";
import type {
  FuncSvc,
  FunctionResource,
  Limits,
  ObjectIdentity,
  Pod,
  RetireReason,
} from "@fnexec/core";
import type { Labels, StrategyHost, WatchCache } from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { unpublishMs, unseenRequestsMs } from "../claimed/unseen-requests.js";
import { isBehindFissionRouter, unlabelledVersionIn } from "../fission-takeover.js";
import type { WarmPoolOptions } from "../options.js";
import type { LoadedFunction } from "../outdated/why-outdated.js";
import { graceMsOf, marks, sizeKeyOf } from "../pods/marks.js";
import { patchPod } from "../pods/pod-writes.js";
import type { FunctionServices } from "../routing/function-services.js";
import type { PodServices } from "../routing/pod-services.js";
import type { PodLoader, PodRequest } from "../start/pod-loader.js";
import type { Placement } from "./placement.js";

export interface DedicatedPodsParts {
  host: StrategyHost;
  options: Pick<WarmPoolOptions, "limits" | "isSingleUse" | "endpointSlices">;
  pods: Pick<WatchCache<Pod>, "byIndex">;
  claimedPods: Pick<ClaimedPods, "get" | "add">;
  loader: Pick<PodLoader, "prepare" | "start" | "load">;
  functionServices: Pick<FunctionServices, "expectPod">;
  podServices: Pick<PodServices, "namedEndpointOf"> | undefined;
}

/** What is known of the function that a pod holds. */
interface Loaded {
  /** As in `LoadedFunction`. It is unknown for a pod that Fission loaded, until it is assumed. */
  config: string | undefined;
  /** As in `LoadedFunction`. */
  size: string;
  timeoutMs: number;
  /** Any request of the function may go to the pod: it has no affinity key, and is not single-use. */
  isRoutable: boolean;
  /** When this instance adopted the pod, or `-Infinity` if it loaded the pod itself. */
  adoptedAt: number;
}

/** Gives each service of a function a pod of its own. */
export class DedicatedPods implements Placement {
  readonly #loaded = new WeakMap<ClaimedPod, Loaded>();

  constructor(private readonly parts: DedicatedPodsParts) {}

  async start(start: PodRequest): Promise<FuncSvc> {
    const { host, options, loader } = this.parts;
    const { config } = start;
    const { fn, affinityKey, signal } = start.request;
    const { requestsPerService: slots, keepsKeyedServices } = options.limits(fn);
    const singleUse = options.isSingleUse?.(fn) ?? false;
    const owner = ownerMetadata(host.naming, "function", fn);
    const generation = String(fn.metadata.generation ?? 0);
    const labels = { ...owner.labels, [host.naming.keys.functionGeneration]: generation };
    if (host.naming.versionLabel && !fn.version) labels[marks.live] = "true";
    const annotations: Labels = { ...owner.annotations, [marks.config]: config };
    if (affinityKey !== undefined) annotations[marks.affinityKey] = affinityKey;

    const prepared = await loader.prepare(start);
    const use = { kind: "dedicated", ownerUid: fn.metadata.uid } as const;
    const load = (it: ClaimedPod): Promise<void> => loader.load(start, it, prepared);
    const isRoutable = affinityKey === undefined && !singleUse;
    const timeoutMs = functionTimeoutMs(fn);
    const size = start.size?.key ?? "";
    const loaded = { config, size, timeoutMs, isRoutable, adoptedAt: -Infinity };
    // The next instance adopts only recorded pods. So a pod whose state must outlive a crash is recorded
    // before it serves, and a single-use pod never is.
    const mustSurvive = keepsKeyedServices && affinityKey !== undefined && !singleUse;
    const record = (it: ClaimedPod): Promise<void> => this.#record(it, fn, loaded, signal);
    const commit = mustSurvive ? record : undefined;
    const claimed = await loader.start(start, { use, labels, annotations, load, commit });
    this.#loaded.set(claimed, loaded);
    if (!singleUse && !mustSurvive) this.#recordLater(claimed, fn, loaded);
    // The function's Environment or configuration may have changed during the load.
    host.clock.setTimer(() => host.requeueFunction(fn.metadata), 0);
    return claimed.funcSvc({ slots, singleUse });
  }

  /** Records that the pod was loaded with `config`, unless it is known what it was loaded with. */
  assumeLoaded(claimed: ClaimedPod, fn: FunctionResource, config: string): void {
    const loaded = this.#loaded.get(claimed);
    if (!loaded || loaded.config !== undefined || claimed.state === "draining") return;
    loaded.config = config;
    this.#recordLater(claimed, fn, loaded);
  }

  adopt(pod: Pod, given?: FunctionResource): boolean {
    const { host, options, claimedPods } = this.parts;
    const { keys } = host.naming;
    const { labels = {}, annotations = {} } = pod.metadata;
    const owner = ownerOf(host.naming, "function", pod)!;
    const named = given ?? host.catalog.getFunction(owner);
    // Either the catalog's cache will catch up, or the sweep will confirm that the pod is an orphan.
    if (named?.metadata.uid !== owner.uid) return true;
    const fn = unlabelledVersionIn(host, pod, named) ?? named;
    const { uid } = fn.metadata;
    const generation = Number(labels[keys.functionGeneration] ?? 1);
    if (!host.serves(fn) || generation > (fn.metadata.generation ?? 0)) return true;

    const claimed = claimedPods.add(pod, { kind: "dedicated", ownerUid: uid });
    const affinityKey = annotations[marks.affinityKey];
    const timeoutMs = functionTimeoutMs(fn);
    const config = annotations[marks.config];
    const wasWithheld = config !== undefined && !labels[keys.served];
    const wasDraining = options.endpointSlices && !affinityKey && wasWithheld;
    // If the app's callback throws, the pod is adopted all the same. The next start reports the error.
    const ignore = (): void => {};
    const limits = callSafely(() => options.limits(fn), ignore);
    const isKept = affinityKey !== undefined && limits?.keepsKeyedServices;
    // A single-use pod may have had its one request, since Fission leaves such pods running.
    if (wasDraining || (!isKept && callSafely(() => options.isSingleUse?.(fn), ignore))) {
      claimed.discard(unpublishMs(timeoutMs));
      return true;
    }
    const adoptedAt = host.clock.now();
    const size = sizeKeyOf(pod) ?? "";
    this.#loaded.set(claimed, { config, size, timeoutMs, isRoutable: !affinityKey, adoptedAt });
    claimed.serve();
    const service = claimed.funcSvc({ slots: limits?.requestsPerService ?? 1 });
    host.services.add({ ...fn, metadata: { ...fn.metadata, generation } }, service, affinityKey);
    if (annotations[marks.websocket]) host.services.pin(uid, service.id, true, "websocket");
    host.requeueFunction(fn.metadata);
    return true;
  }

  revisionIn(claimed: ClaimedPod): LoadedFunction {
    const { config, size } = this.#loaded.get(claimed) ?? {};
    return { config, size };
  }

  applyPolicy(claimed: ClaimedPod, fn: FunctionResource, limits: Limits): void {
    const loaded = this.#loaded.get(claimed);
    // A request that began before the edit may still use the earlier timeout.
    if (loaded) loaded.timeoutMs = Math.max(loaded.timeoutMs, functionTimeoutMs(fn));
    claimed.setSlots(fn, limits.requestsPerService);
  }

  /** Takes the pod out of its function's EndpointSlices. */
  withhold(claimed: ClaimedPod): void {
    const { host } = this.parts;
    claimed.markDraining();
    if (!this.#isPublished(claimed)) return;
    claimed.write(`hide the pod ${claimed.pod.metadata.name} from routers`, (signal) =>
      patchPod(host, claimed.pod, { labels: { [host.naming.keys.served]: null } }, signal),
    );
  }

  retire(claimed: ClaimedPod, reason: RetireReason): void {
    const { clock, naming } = this.parts.host;
    const loaded = this.#loaded.get(claimed);
    if (!loaded) return;
    const afterMs = unseenRequestsMs({
      reason,
      timeoutMs: loaded.timeoutMs,
      graceMs: graceMsOf(claimed.pod),
      sinceAdoptionMs: clock.now() - loaded.adoptedAt,
      isPublished: this.#isPublished(claimed),
      hasWebsocket: claimed.pod.metadata.annotations?.[marks.websocket] !== undefined,
      isBehindFissionRouter: isBehindFissionRouter(naming),
    });
    claimed.discard(afterMs);
  }

  /** Deletes the pods that were never adopted. The executor drains the others. */
  deleteFunction({ uid }: ObjectIdentity): void {
    const { pods, claimedPods } = this.parts;
    for (const pod of pods.byIndex("function", uid)) {
      if (claimedPods.get(pod.metadata.uid) || pod.metadata.deletionTimestamp) continue;
      claimedPods.add(pod).discard(graceMsOf(pod));
    }
  }

  /** Records the load after the caller of the cold start has got its answer. */
  #recordLater(claimed: ClaimedPod, fn: FunctionResource, loaded: Loaded): void {
    const record = (signal: AbortSignal): Promise<void> =>
      this.#record(claimed, fn, loaded, signal);
    claimed.write(`record the load of pod ${claimed.pod.metadata.name}`, record, 0);
  }

  /** Writes on the pod that its load succeeded, and publishes the pod if any request may go to it. */
  async #record(
    claimed: ClaimedPod,
    fn: FunctionResource,
    loaded: Loaded,
    signal: AbortSignal,
  ): Promise<void> {
    const { host, functionServices, podServices } = this.parts;
    const { keys } = host.naming;
    await functionServices.expectPod(fn, signal);
    const endpoint = podServices?.namedEndpointOf(claimed) ?? claimed.endpoint;
    // A pod of Fission's that was adopted for a version does not name that version yet.
    const owner = ownerMetadata(host.naming, "function", fn);
    const labels = { ...owner.labels, [keys.served]: loaded.isRoutable ? "true" : null };
    const annotations = {
      ...owner.annotations,
      [keys.address]: formatAddress(endpoint),
      [keys.functionVersion]: fn.metadata.resourceVersion,
      [keys.instance]: host.instanceId,
      [marks.inputs]: claimed.facts.inputs ?? "",
      [marks.config]: loaded.config ?? "",
      [marks.restarts]: String(claimed.restarts),
    };
    await patchPod(host, claimed.pod, { labels, annotations }, signal);
  }

  #isPublished(claimed: ClaimedPod): boolean {
    return Boolean(this.parts.options.endpointSlices && this.#loaded.get(claimed)?.isRoutable);
  }
}
