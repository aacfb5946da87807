import {
  abortable,
  declaredFunction,
  describeObject,
  ExecutorError,
  formatAddress,
  isExecutorError,
  isKubeError,
  messageOf,
  withSignals,
} from "@fnexec/core";
import type { FuncSvcRequest, Specializer, StrategyHost } from "@fnexec/core";
import { withinDeadline } from "@fnexec/core/internal";
import type { ClaimedPod, PodUse } from "../claimed/claimed-pod.js";
import { classifyPod } from "../pods/classify-pod.js";
import { marks, reserverOf } from "../pods/marks.js";
import type { Pool } from "../pool/pool.js";
import type { PodServices } from "../routing/pod-services.js";
import type { PodResizer } from "../size/pod-resizer.js";
import type { Size } from "../size/size.js";
import { claimPatch, claimPod } from "./claim.js";
import type { Claim } from "./claim.js";
import type { IpGuard } from "./ip-guard.js";

/**
 * A claim makes Kubernetes start the pod's replacement, which would compete with the load. So a
 * reserved pod's claim waits for its load, but no longer than this, or the pool would refill late.
 */
const HEAD_START_MS = 300;

/** One cold start. */
export interface PodRequest {
  request: FuncSvcRequest;
  pool: Pick<Pool, "take" | "keeps" | "blueprint" | "wanted">;
  /** From `configOf`. */
  config: string;
  /** The resources that the pod must have before the load, if they are not its Environment's. */
  size: Size | undefined;
}

export interface PodLoaderParts {
  host: Pick<StrategyHost, "kube" | "clock" | "naming" | "instanceId" | "network" | "emit">;
  specializer: Specializer;
  keepFailedPodsMs: number;
  resizer: Pick<PodResizer, "mayFit" | "fits" | "resize">;
  /** Pods are dialled either through Services of their own, or by IP. */
  podServices: Pick<PodServices, "create"> | undefined;
  ipGuard: Pick<IpGuard, "beginLoad"> | undefined;
}

type Load = (claimed: ClaimedPod) => Promise<void>;

/** What a placement wants a pod for, how the claim marks it, and what is loaded into it. */
interface Placing extends Claim {
  use: PodUse;
  load: Load;
  /** Runs once the claim and the load have both succeeded. If it fails, so does the start. */
  commit?: Load | undefined;
}

/**
 * The steps of a cold start: prepare what needs no pod, claim a pod, fit it, and load it. Only a
 * lost claim and a failed resize are retried here. After any other failure, the executor decides.
 */
export class PodLoader {
  constructor(private readonly parts: PodLoaderParts) {}

  /** Resolves to what `load` needs. A failure here costs no pod, so its phase is never `load`. */
  async prepare({ request, pool }: PodRequest): Promise<unknown> {
    const { host, specializer } = this.parts;
    const { affinityKey } = request;
    const fn = declaredFunction(request.fn);
    const warn = (message: string): void => host.emit("warning", { message });
    const { environment } = pool.blueprint;
    const prepare = async (signal: AbortSignal): Promise<unknown> => {
      await specializer.check?.(fn, signal);
      try {
        return await specializer.prepare?.({
          fn,
          environment,
          affinityKey,
          signal,
          kube: host.kube,
          warn,
        });
      } catch (error) {
        throw isKubeError(error) ? error : loadError(request, error).with({ phase: "provision" });
      }
    };
    return withSignals([request.signal, request.unwanted], (signal) =>
      abortable(prepare(signal), signal),
    );
  }

  /** Resolves to a pod in service, which is ours and was fitted, and on which `load` succeeded. */
  async start(start: PodRequest, placing: Placing): Promise<ClaimedPod> {
    const { host, resizer, specializer } = this.parts;
    const { request, pool, size } = start;
    let hasResizeFailed = false;
    for (;;) {
      request.enterPhase("provision");
      const needsNewPod = size && (hasResizeFailed || !resizer.mayFit(pool.blueprint, size));
      const { isAheadOfDemand } = request;
      const wanted = { use: placing.use, size: needsNewPod ? size : undefined, isAheadOfDemand };
      const claimed = await withSignals([request.signal, request.unwanted], (signal) =>
        pool.take(wanted, signal),
      );
      if (specializer.untilLoadable) await this.#untilLoadable(request, claimed);
      // Another instance may have claimed the pod since the pool handed it out. If the watch has shown
      // that, our claim would name the new resourceVersion and succeed, and the pod be loaded twice.
      if (classifyPod(host, claimed.pod) !== "unclaimed") {
        claimed.release({ isReusable: true });
        continue;
      }
      const needsResize = size && !needsNewPod && !resizer.fits(claimed, pool.blueprint, size);
      const outcome = await this.#claimAndLoad(
        start,
        claimed,
        placing,
        needsResize ? size : undefined,
      );
      if (outcome === "loaded") return claimed;
      hasResizeFailed ||= outcome === "not resized";
    }
  }

  /** Has the specializer load the function. Rejects as soon as the pod is seen to die. */
  async load({ request, pool }: PodRequest, claimed: ClaimedPod, prepared: unknown): Promise<void> {
    const { host, specializer, ipGuard } = this.parts;
    const { affinityKey, requestId } = request;
    const fn = declaredFunction(request.fn);
    const { environment } = pool.blueprint;
    const { pod } = claimed;
    const addressOf = (port: number): string =>
      formatAddress(host.network.resolve({ ...claimed.endpoint, port }));
    const what = { fn, environment, affinityKey, requestId, prepared, pod, addressOf };
    const specialize = async (signal: AbortSignal) => specializer.specialize({ ...what, signal });
    request.enterPhase("load");
    request.signal.throwIfAborted();
    throwIfDead(request, claimed);
    const endLoad = ipGuard?.beginLoad(pod);
    try {
      await withSignals([request.signal, claimed.left], (signal) =>
        abortable(specialize(signal), signal),
      );
    } catch (error) {
      request.signal.throwIfAborted();
      if (!claimed.left.aborted) throw loadError(request, error);
    } finally {
      endLoad?.();
    }
    throwIfDead(request, claimed);
  }

  /** A claim would start the pod's replacement, which takes the cores that its own start still needs. */
  async #untilLoadable(request: FuncSvcRequest, claimed: ClaimedPod): Promise<void> {
    const { specializer } = this.parts;
    const wait = async (signal: AbortSignal) => specializer.untilLoadable?.(claimed.pod, signal);
    try {
      await withSignals([request.signal, claimed.left], (signal) =>
        abortable(wait(signal), signal),
      );
    } catch (error) {
      // The steps that follow report a pod's death.
      if (claimed.left.aborted) return;
      claimed.release({ isReusable: true });
      request.signal.throwIfAborted();
      throw loadError(request, error);
    }
  }

  /** A pod whose resize or load has begun is never given back. */
  async #claimAndLoad(
    { request, pool, size }: PodRequest,
    claimed: ClaimedPod,
    { load, commit, ...claim }: Placing,
    resizeTo: Size | undefined,
  ): Promise<"loaded" | "claim lost" | "not resized"> {
    const { host, podServices, resizer } = this.parts;
    const { pod } = claimed;
    const fitAndLoad = async (): Promise<void> => {
      request.enterPhase("load");
      const owner = claimed.use.kind === "shared" ? pool.blueprint.environment : request.fn;
      if (podServices) await podServices.create(claimed, owner, request.signal);
      await load(claimed);
    };
    // Nobody else claims a pod that this instance has reserved, so its load need not wait.
    const earlyLoad = reserverOf(pod) === host.instanceId && !resizeTo ? fitAndLoad() : undefined;
    const completed = this.#completed(claim, claimed, size);
    // Nor need the caller wait for the claim, unless Kubernetes may delete the pod before that.
    const mayClaimLater = (): boolean =>
      claimed.use.kind === "dedicated" && !commit && !claimed.left.aborted && pool.keeps(pod);
    if (earlyLoad && mayClaimLater() && (await this.#succeedsSoon(earlyLoad)) && mayClaimLater()) {
      claimed.serveUnclaimed(claimPatch(host, completed));
      return "loaded";
    }

    const awaitClaim = (): void => request.enterPhase("claim");
    if (earlyLoad) earlyLoad.then(awaitClaim, () => {});
    else awaitClaim();

    const letGo = (isReusable: boolean): void =>
      earlyLoad ? claimed.discard() : claimed.release({ isReusable });
    const claiming = claimPod(host, pod, completed, request.signal);
    const isClaimed = await claiming.catch((error: unknown) => {
      awaitClaim();
      letGo(true);
      throw error;
    });
    if (!isClaimed) {
      // The version of the pod whose claim was lost is stale, and must not be handed out again.
      letGo(claimed.pod.metadata.resourceVersion !== pod.metadata.resourceVersion);
      return "claim lost";
    }

    try {
      if (resizeTo && !(await resizer.resize(claimed, pool.blueprint, resizeTo, request.signal))) {
        claimed.discard();
        return "not resized";
      }
      await (earlyLoad ?? fitAndLoad());
      await commit?.(claimed);
      throwIfDead(request, claimed);
    } catch (error) {
      const { aborted, reason } = request.signal;
      const wasCalledOff = aborted && !isExecutorError(reason, "timeout");
      claimed.discard(wasCalledOff ? 0 : this.parts.keepFailedPodsMs);
      throw error;
    }
    claimed.serve();
    return "loaded";
  }

  #succeedsSoon(load: Promise<void>): Promise<boolean> {
    const deadline = { clock: this.parts.host.clock, afterMs: HEAD_START_MS, reason: () => "slow" };
    return withinDeadline(() => load.then(() => true), deadline).catch(() => false);
  }

  /** Adds what every claim writes on its pod. */
  #completed(
    { labels, annotations }: Claim,
    { pod, facts, restarts }: ClaimedPod,
    size?: Size,
  ): Claim {
    return {
      labels: {
        ...labels,
        ...(this.parts.podServices && { [marks.pod]: pod.metadata.uid }),
        ...(size && { [marks.size]: size.key }),
      },
      annotations: {
        ...annotations,
        [marks.inputs]: facts.inputs ?? "",
        [marks.restarts]: String(restarts),
      },
    };
  }
}

function throwIfDead(request: FuncSvcRequest, { left, pod }: ClaimedPod): void {
  if (!left.aborted) return;
  throw loadError(request, `pod ${pod.metadata.name} died while loading it`).with({
    code: "pod_failed",
  });
}

function loadError({ fn }: FuncSvcRequest, cause: unknown): ExecutorError {
  if (isExecutorError(cause)) return cause;
  return new ExecutorError(messageOf(cause), {
    code: "load_failed",
    phase: "load",
    object: describeObject("Function", fn.metadata),
    retryable: true,
    cause,
  });
}
