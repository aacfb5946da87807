import { backoffMs, isKubeError, kinds, ownerOf, sleep } from "@fnexec/core";
import type { Clock, KubeClient, KubeObject, Logger, Naming } from "@fnexec/core";
import type { ResourceKind, WatchCache } from "@fnexec/core";
import type { ScopedCatalog } from "../catalog/scoped-catalog.js";
import { ownedCache } from "../cluster/owned-caches.js";
import type { Watches } from "../cluster/watches.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import type { Settings } from "../options.js";
import type { Services } from "../services/services.js";
import type { Strategies } from "../strategies/strategies.js";

/** The pause after each patch, which leaves the API server and the client to cold starts. */
const PAUSE_MS = 50;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;

interface StampParts {
  instances: ReturnType<Strategies["create"]>;
  targets: Pick<TargetRegistry, "byUid">;
  catalog: Pick<ScopedCatalog, "getEnvironment">;
  services: { cache: Pick<Services["cache"], "ofObject"> };
  settings: Pick<Settings, "replaceFission">;
  watches: Watches;
  naming: Naming;
  instanceId: string;
  kube: Pick<KubeClient, "patch">;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}

/**
 * Fission's executor writes its instance's id on each object that it adopts, and its users read that
 * as the sign of an adoption. An executor that replaces it does the same, one object at a time.
 * Nothing here depends on the result, and no pod template is touched.
 */
export class InstanceStamps {
  readonly #parts: StampParts;
  readonly #caches = new Map<WatchCache<KubeObject>, ResourceKind>();

  constructor(parts: StampParts) {
    const { instances, watches, naming } = parts;
    this.#parts = parts;
    for (const kind of instances.flatMap(([, { owns = [] }]) => owns)) {
      this.#caches.set(ownedCache(watches, naming, kind), kind);
    }
  }

  /** Call this after adoption. The work goes on in the background, until it is done or the term ends. */
  start(): void {
    const { settings, signal, logger } = this.#parts;
    if (!settings.replaceFission) return;
    this.#stampAll().catch((err: unknown) => {
      if (!signal.aborted) logger.warn({ err }, "cannot write this instance's id on its objects");
    });
  }

  /** An object whose patch fails waits for the next round, so that it holds up no other. */
  async #stampAll(): Promise<void> {
    const { clock, signal } = this.#parts;
    let left = [...this.#caches].flatMap(([cache, kind]) =>
      cache.list().map(({ metadata }) => ({ kind, latest: () => cache.get(metadata) })),
    );
    for (let round = 1; ; round++) {
      const failed: typeof left = [];
      for (const entry of left) {
        const object = entry.latest();
        if (!object || !this.#needsStamp(entry.kind, object)) continue;
        if (!(await this.#stamp(entry.kind, object))) failed.push(entry);
        await sleep(clock, PAUSE_MS, signal);
      }
      if (failed.length === 0) return;
      left = failed;
      await sleep(clock, backoffMs(round, FIRST_RETRY_MS, LAST_RETRY_MS), signal);
    }
  }

  /** Resolves to false if another attempt may succeed. */
  async #stamp(kind: ResourceKind, { metadata }: KubeObject): Promise<boolean> {
    const { kube, naming, instanceId, logger, signal } = this.#parts;
    const annotations = { [naming.keys.instance]: instanceId };
    try {
      await kube.patch(
        kind,
        metadata,
        { metadata: { uid: metadata.uid, annotations } },
        { signal },
      );
      return true;
    } catch (err) {
      signal.throwIfAborted();
      logger.debug({ err, kind: kind.kind, name: metadata.name }, "cannot write the instance's id");
      return isKubeError(err) && !err.retryable;
    }
  }

  #needsStamp({ kind }: ResourceKind, object: KubeObject): boolean {
    const { naming, instanceId, services, targets, catalog } = this.#parts;
    const { uid, annotations, deletionTimestamp } = object.metadata;
    const writer = annotations?.[naming.keys.instance] ?? instanceId;
    if (writer === instanceId || deletionTimestamp) return false;
    // On a pod that does not serve, the id says whose unfinished claim it is, and must stay.
    if (kind === kinds.Pod.kind) return services.cache.ofObject(uid).length > 0;
    // An object whose owner is not served here is an orphan, or another executor's.
    const fn = ownerOf(naming, "function", object);
    if (fn) return targets.byUid(fn.uid) !== undefined;
    const environment = ownerOf(naming, "environment", object);
    return Boolean(
      environment && catalog.getEnvironment(environment)?.metadata.uid === environment.uid,
    );
  }
}
