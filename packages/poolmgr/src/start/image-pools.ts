import { ExecutorError, isExecutorError, sleep, toExecutorError, withSignals } from "@fnexec/core";
import type { EnvironmentResource, FuncSvc, FuncSvcRequest, Pod } from "@fnexec/core";
import type { StrategyHost, WatchCache } from "@fnexec/core";
import { ImageVolumes, imageVolumeOf, mountFault } from "@fnexec/workloads/internal";
import { VOLUME_DROPPED } from "@fnexec/workloads/internal";
import type { MountFault, PackageImage } from "@fnexec/workloads/internal";
import type { BackgroundWrites } from "../background-writes.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import type { WarmPoolOptions } from "../options.js";
import { mayHaveImagePools } from "../pool/image-variant.js";
import type { ImageVariant } from "../pool/image-variant.js";
import type { Pool } from "../pool/pool.js";
import type { Pools } from "../pool/pools.js";

/** A pull from a registry that never answers shows no failure for minutes, so the wait is limited. */
const PATIENCE_MS = 30_000;
const REAP_INTERVAL_MS = 60_000;

export interface ImagePoolsParts {
  host: StrategyHost;
  options: Pick<WarmPoolOptions, "imageVolumes" | "imagePoolIdleMs" | "limits">;
  pools: Pick<Pools, "for" | "of" | "ensure" | "forImage" | "imagePools" | "removeImagePool">;
  pods: Pick<WatchCache<Pod>, "byIndex">;
  claimedPods: Pick<ClaimedPods, "of">;
  writes: Pick<BackgroundWrites, "set">;
}

/** Gets the function loaded into a pod of `pool`. */
type Place = (pool: Pool, request: FuncSvcRequest) => Promise<FuncSvc>;

interface Usage {
  starts: number;
  lastStartAt: number;
}

/**
 * Chooses the pool for a cold start: the pool of the function's OCI image if that can be mounted,
 * and otherwise the Environment's plain pool. It also deletes the image pools that nobody uses.
 */
export class ImagePools {
  readonly #volumes: ImageVolumes;
  readonly #usage = new WeakMap<Pool, Usage>();

  constructor(private readonly parts: ImagePoolsParts) {
    this.#volumes = new ImageVolumes(parts.host);
  }

  /** A start that fails in an image pool goes on in the plain pool, where the fetcher pulls the image. */
  async start(
    request: FuncSvcRequest,
    environment: EnvironmentResource,
    place: Place,
  ): Promise<FuncSvc> {
    const { options, pools } = this.parts;
    const inPlainPool = async (): Promise<FuncSvc> =>
      place(await pools.ensure(pools.for(environment), request.signal), request);
    const variant = options.imageVolumes && (await this.#variantFor(request, environment));
    const pool = variant && pools.forImage(environment, variant);
    if (!variant || !pool) return inPlainPool();

    const isCalledOff = (): boolean => request.signal.aborted || request.unwanted.aborted;
    let failure: ExecutorError;
    try {
      return await this.#inImagePool(pool, request, place);
    } catch (error) {
      if (isCalledOff() || (isExecutorError(error) && error.phase === "validate")) throw error;
      failure = toExecutorError(error, "provision");
    }
    const fault = this.#faultOf(pool, variant.image, failure);
    if (fault?.scope === "cluster") this.#ruleOut(pool, variant.image, fault);
    const service = await inPlainPool().catch((error: unknown) => {
      if (!isExecutorError(error) || isCalledOff()) throw error;
      const reason = `${error.reason}; before that, as an image volume: ${failure.reason}`;
      throw new ExecutorError(reason, { ...error.toJSON(), cause: error });
    });
    // Only the fetcher's success shows that the mount was at fault, and not the code or the registry.
    if (fault?.scope === "image") this.#ruleOut(pool, variant.image, fault);
    return service;
  }

  /** Deletes idle image pools until the term ends. */
  async reap(): Promise<void> {
    const { host, options, pools } = this.parts;
    const { imageVolumes, imagePoolIdleMs = 300_000 } = options;
    const intervalMs = Math.min(REAP_INTERVAL_MS, Math.max(1000, imagePoolIdleMs / 2));
    while (imageVolumes && !host.signal.aborted) {
      await sleep(host.clock, intervalMs, host.signal).catch(() => {});
      for (const pool of pools.imagePools()) {
        const isIdle = (): boolean => this.#idleMs(pool) >= imagePoolIdleMs;
        if (isIdle()) this.#remove(pool, isIdle, (error) => this.#reportReaped(pool, error));
      }
    }
  }

  async #variantFor(
    { fn, signal }: FuncSvcRequest,
    environment: EnvironmentResource,
  ): Promise<ImageVariant | undefined> {
    if (!mayHaveImagePools(environment)) return undefined;
    const image = await this.#volumes.imageOf(fn, signal);
    if (!image) return undefined;
    const { template } = this.parts.pools.for(environment).blueprint;
    if (!(await this.#volumes.mayMount(image, environment, template, signal))) return undefined;
    const { secrets, configmaps, state } = fn.spec;
    return { image, needsFetcher: Boolean(secrets?.length || configmaps?.length || state) };
  }

  async #inImagePool(pool: Pool, request: FuncSvcRequest, place: Place): Promise<FuncSvc> {
    const { host, options, pools } = this.parts;
    const usage = this.#usageOf(pool);
    usage.starts++;
    try {
      await pools.ensure(pool, request.signal);
      if (hasLostVolume(pool)) throw new Error(VOLUME_DROPPED.reason);
      const afterMs = Math.min(PATIENCE_MS, options.limits(request.fn).startTimeoutMs / 3);
      const details = { code: "timeout", phase: "provision", retryable: true } as const;
      const reason = (): Error =>
        new ExecutorError(`no pod was ready within ${Math.round(afterMs / 1000)} s`, details);
      // `unwanted` ends only the wait for a pod. A load that has begun goes on.
      const start = (unwanted: AbortSignal): Promise<FuncSvc> =>
        place(pool, { ...request, unwanted });
      return await withSignals([request.unwanted], start, { clock: host.clock, afterMs, reason });
    } finally {
      usage.starts--;
      usage.lastStartAt = host.clock.now();
    }
  }

  /** Nothing if the failure says nothing about the next start, as when a pod was evicted. */
  #faultOf(pool: Pool, image: PackageImage, failure: ExecutorError): MountFault | undefined {
    const { pods, pools } = this.parts;
    if (hasLostVolume(pool)) return VOLUME_DROPPED;
    for (const pod of pods.byIndex("environment", pool.blueprint.environment.metadata.uid)) {
      const fault = pools.of(pod) === pool && mountFault(pod, image);
      if (fault) return fault;
    }
    const { code, retryable, reason } = failure;
    const hasNeverStarted = code === "timeout" && !pool.wanted.isRolledOut;
    return hasNeverStarted || !retryable ? { scope: "image", reason } : undefined;
  }

  #ruleOut(pool: Pool, image: PackageImage, fault: MountFault): void {
    this.#volumes.ruleOut(image, fault);
    this.#remove(pool, () => this.#volumes.isRuledOut(image));
  }

  /** `isDue` is asked again just before the deletion. `report` hears how each attempt ended. */
  #remove(pool: Pool, isDue: () => boolean, report?: (error?: unknown) => void): void {
    const { pools, writes } = this.parts;
    const { key, deployment } = pool.blueprint;
    writes.set(key, `delete the pool ${deployment.metadata.name}`, async (signal) => {
      const isRemoved = await pools.removeImagePool(pool, isDue, signal).catch((error: unknown) => {
        report?.(error);
        throw error;
      });
      if (isRemoved) report?.();
    });
  }

  #reportReaped({ blueprint }: Pool, error: unknown): void {
    const { host } = this.parts;
    const { namespace, name } = blueprint.environment.metadata;
    host.emit("poolReaped", { strategy: host.strategy, environment: { namespace, name }, error });
  }

  /** The time since the pool's last cold start, or 0 while it has one or one of its pods is claimed. */
  #idleMs(pool: Pool): number {
    const { host, pools, claimedPods } = this.parts;
    const { starts, lastStartAt } = this.#usageOf(pool);
    const claimed = claimedPods.of(pool.blueprint.environment.metadata.uid);
    const isInUse = starts > 0 || [...claimed].some(({ pod }) => pools.of(pod) === pool);
    return isInUse ? 0 : host.clock.now() - lastStartAt;
  }

  /** The clock of an adopted pool starts when it is first asked for. */
  #usageOf(pool: Pool): Usage {
    const usage = this.#usage.get(pool) ?? { starts: 0, lastStartAt: this.parts.host.clock.now() };
    this.#usage.set(pool, usage);
    return usage;
  }
}

function hasLostVolume({ deployment }: Pool): boolean {
  return deployment !== undefined && !imageVolumeOf(deployment.spec.template.spec);
}
