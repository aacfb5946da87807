import { WorkQueue } from "@fnexec/controller";
import { DriftRepairs, PendingWrites } from "@fnexec/controller/internal";
import { digest, ExecutorError, identityOf, kinds, ownerOf } from "@fnexec/core";
import type { EnvironmentResource, KubeObject, Pod, PoolSnapshot, Specializer } from "@fnexec/core";
import type { Deployment, WatchCache } from "@fnexec/core";
import { callSafely, MultiMap, withinDeadline } from "@fnexec/core/internal";
import { KeyedMutex } from "@fnexec/throttler";
import { applyDeployment } from "@fnexec/workloads";
import type { PoolOptions } from "../options.js";
import { isExtra, isUnclaimed } from "../pods/marks.js";
import { deletePod } from "../pods/pod-writes.js";
import { blueprintOf, imageBlueprint } from "./blueprint.js";
import type { Blueprint } from "./blueprint.js";
import { mayHaveImagePools, variantHash, variantOf } from "./image-variant.js";
import type { ImageVariant } from "./image-variant.js";
import { poolKey, poolKeyOf } from "./pool-key.js";
import { Pool } from "./pool.js";
import type { PoolParts } from "./pool.js";

/** A `prepareNamespace` that hangs must not hold the Environment's reconcile for ever. */
const PREPARE_NAMESPACE_MS = 60_000;

export interface PoolsParts extends Omit<PoolParts, "deployment" | "reviewIn"> {
  options: PoolOptions;
  pods: Pick<WatchCache<Pod>, "byIndex">;
  specializer: Pick<Specializer, "preparePod" | "prepareNamespace">;
}

/** Makes, updates and removes the pools, and the Deployments that hold their floors. */
export class Pools {
  /** By `poolKey`. */
  readonly #pools = new Map<string, Pool>();
  /** The image pools among them, by their Environment's UID. */
  readonly #imagePools = new MultiMap<Pool>();
  readonly #deployments: PendingWrites<Deployment>;
  readonly #repairs: DriftRepairs;
  readonly #reviews: WorkQueue;
  /** One reconcile or deletion at a time for an Environment, whoever asks for it. */
  readonly #turns = new KeyedMutex();
  readonly #withPreparedNamespace = new WeakSet<Pool>();

  constructor(private readonly parts: PoolsParts) {
    const { clock, logger } = parts.host;
    const process = async (key: string): Promise<void> => this.#pools.get(key)?.review();
    this.#deployments = new PendingWrites(parts.host, kinds.Deployment, "environment");
    this.#repairs = new DriftRepairs(parts.host, "Environment");
    this.#reviews = new WorkQueue({ clock, logger, process });
  }

  /** Has an Environment reconciled when its Deployment was edited, deleted or duplicated. */
  start(): void {
    this.#deployments.start((deployment, drifted) => {
      this.of(deployment)?.refresh();
      const owner = ownerOf(this.parts.host.naming, "environment", deployment);
      if (!owner) return;
      const hasSeveral = this.#living(owner.uid).length > 1;
      if (drifted || (hasSeveral && this.#isSurplus(deployment))) this.#repairs.drifted(owner);
    });
  }

  /** The pool that a pod or a Deployment belongs to. */
  of(object: KubeObject): Pool | undefined {
    return this.#pools.get(poolKeyOf(this.parts.host.naming, object));
  }

  /** The Environment's plain pool, in memory only. Throws `invalid_spec`, and then leaves it as it was. */
  for(environment: EnvironmentResource): Pool {
    const { host, options, specializer } = this.parts;
    const { uid, generation = 0 } = environment.metadata;
    const known = this.#pools.get(poolKey(uid));
    const seen = known?.blueprint.environment;
    if (known && (seen === environment || generation < (seen?.metadata.generation ?? 0))) {
      return known;
    }

    const plain = this.#put(blueprintOf(host, options, specializer, environment));
    for (const pool of this.#imagePools.get(uid)) {
      if (!this.#follow(plain, pool.blueprint.variant!)) this.#drop(pool);
    }
    return plain;
  }

  /** Like `for`, for the pool of one image. Returns nothing if the Environment can have none. */
  forImage(environment: EnvironmentResource, variant: ImageVariant): Pool | undefined {
    const { blueprint } = this.for(environment);
    if (!mayHaveImagePools(blueprint.environment)) return undefined;
    const known = this.#pools.get(poolKey(environment.metadata.uid, variantHash(variant)));
    return known ?? this.#put(imageBlueprint(this.parts.host, blueprint, variant));
  }

  imagePools(): Pool[] {
    return [...this.#pools.values()].filter(({ blueprint }) => blueprint.variant);
  }

  /** Makes sure that the pool's pods are on their way. */
  async ensure(pool: Pool, signal: AbortSignal): Promise<Pool> {
    const { uid } = pool.blueprint.environment.metadata;
    if (!pool.deployment) await this.#turns.run(uid, () => this.#apply([pool], signal), signal);
    return pool;
  }

  /** Brings the Deployments of all the Environment's pools up to date, and deletes its other ones. */
  async reconcile(environment: EnvironmentResource, signal: AbortSignal): Promise<void> {
    const { uid } = environment.metadata;
    const plain = this.for(environment);
    const apply = async (): Promise<void> => {
      if (!this.#has(plain)) return;
      for (const deployment of this.parts.options.imageVolumes ? this.#living(uid) : []) {
        const variant = this.of(deployment) ? undefined : variantOf(deployment);
        if (variant) this.#follow(plain, variant);
      }
      await this.#apply([plain, ...this.#imagePools.get(uid)], signal);
      if (this.#has(plain)) await this.#prune(uid);
    };
    await this.#turns.run(uid, apply, signal);
  }

  /** Drops the Environment's pools from memory, and leaves their objects as they are. */
  forget(environmentUid: string): void {
    const plain = this.#pools.get(poolKey(environmentUid));
    for (const pool of [plain, ...this.#imagePools.get(environmentUid)]) if (pool) this.#drop(pool);
    this.#repairs.forget(environmentUid);
  }

  /** Deletes the Environment's pools with their unclaimed pods. */
  async delete(environmentUid: string, signal: AbortSignal): Promise<void> {
    this.forget(environmentUid);
    await this.#turns.run(environmentUid, () => this.#prune(environmentUid), signal);
  }

  /** Deletes an image pool with its unclaimed pods if, when its turn comes, that is still due. */
  removeImagePool(pool: Pool, isDue: () => boolean, signal: AbortSignal): Promise<boolean> {
    const { key, environment } = pool.blueprint;
    const { uid } = environment.metadata;
    const remove = async (): Promise<boolean> => {
      const isReplaced = (this.#pools.get(key) ?? pool) !== pool;
      if (isReplaced || !this.#pools.has(poolKey(uid)) || !isDue()) return false;
      this.#drop(pool);
      await this.#prune(uid, key);
      return true;
    };
    return this.#turns.run(uid, remove, signal);
  }

  refreshThoseWithWaiters(): void {
    for (const pool of this.#pools.values()) if (pool.hasWaiters) pool.refresh();
  }

  /** One snapshot for each Environment. Its image pools are counted in. */
  describe(): PoolSnapshot[] {
    const plainPools = [...this.#pools.values()].filter(({ blueprint }) => !blueprint.variant);
    return plainPools.map((plain) => {
      const total = plain.describe();
      for (const pool of this.#imagePools.get(plain.blueprint.environment.metadata.uid)) {
        const { size, waiting, pods, problem } = pool.describe();
        total.size += size;
        total.waiting += waiting;
        total.pods.push(...pods);
        total.problem ??= problem;
      }
      return total;
    });
  }

  async stop(): Promise<void> {
    for (const pool of this.#pools.values()) pool.stop("unreserve");
    this.#pools.clear();
    this.#deployments.stop();
    this.#repairs.stop();
    await this.#reviews.stop();
  }

  #has(pool: Pool): boolean {
    return this.#pools.get(pool.blueprint.key) === pool;
  }

  /** Makes or updates a pool in memory. */
  #put(blueprint: Blueprint): Pool {
    const { key, environment, variant } = blueprint;
    const { uid } = environment.metadata;
    let pool = this.#pools.get(key);
    if (!pool) {
      const deployment = () => this.#deploymentOf(uid, key);
      const reviewIn = (delayMs: number): void => this.#reviews.addAfter(key, delayMs);
      pool = new Pool({ ...this.parts, deployment, reviewIn }, blueprint);
      this.#pools.set(key, pool);
      if (variant) this.#imagePools.add(uid, pool);
      for (const pod of this.parts.pods.byIndex("environment", uid)) {
        if (this.of(pod) === pool) pool.observe(pod);
      }
    }
    pool.update(blueprint);
    return pool;
  }

  /** Makes or updates an image pool to match the plain one. Returns nothing if the Environment forbids it. */
  #follow({ blueprint }: Pool, variant: ImageVariant): Pool | undefined {
    if (!mayHaveImagePools(blueprint.environment)) return undefined;
    // The next cold start that needs this pool reports the error.
    const ignore = (): void => {};
    return callSafely(() => this.#put(imageBlueprint(this.parts.host, blueprint, variant)), ignore);
  }

  #drop(pool: Pool): void {
    const { key, environment } = pool.blueprint;
    pool.stop("leave");
    this.#pools.delete(key);
    this.#imagePools.delete(environment.metadata.uid, pool);
  }

  /** Creates or updates the Deployments of one Environment's `pools`. One that fails holds up no other. */
  async #apply(pools: readonly Pool[], signal: AbortSignal): Promise<void> {
    const { environment } = pools[0]!.blueprint;
    // If a Deployment is gone, its namespace may have been deleted and made again.
    if (pools.some((pool) => !this.#withPreparedNamespace.has(pool) || !pool.deployment)) {
      await this.#prepareNamespace(environment.metadata.namespace, signal);
      for (const pool of pools) this.#withPreparedNamespace.add(pool);
    }
    const written: unknown[] = [];
    const errors: unknown[] = [];
    for (const pool of pools) {
      if (!this.#has(pool)) continue;
      const { deployment: desired, templateInputs: inputs } = pool.blueprint;
      const live = pool.deployment;
      const replicas = pool.wanted.floor;
      try {
        const request = { desired, live, inputs, replicas, signal };
        const applied = await applyDeployment(this.parts.host, request);
        if (applied.metadata.resourceVersion !== live?.metadata.resourceVersion) {
          this.#deployments.wrote(applied);
          written.push([desired, replicas]);
        }
        pool.refresh();
      } catch (error) {
        errors.push(error);
      }
    }
    if (written.length > 0) {
      this.#repairs.wrote(identityOf(environment), digest(written), "Deployment");
    }
    if (errors.length > 0) throw errors[0];
  }

  /** Deletes the Environment's Deployments and extra pods that no pool has, or only those of `key`. */
  async #prune(environmentUid: string, key?: string): Promise<void> {
    const { host, pods, writes, claimedPods } = this.parts;
    const isChosen = (it: KubeObject): boolean => !key || poolKeyOf(host.naming, it) === key;
    for (const pod of pods.byIndex("environment", environmentUid).filter(isChosen)) {
      const { uid, name, deletionTimestamp } = pod.metadata;
      const isSpare = isExtra(pod) && isUnclaimed(host.naming, pod) && !claimedPods.get(uid);
      if (!isSpare || deletionTimestamp || this.of(pod)) continue;
      // Its kubelet may still be updating it, and with the pool gone nobody claims it.
      writes.set(uid, `delete the pod ${name}`, (until) => deletePod(host, pod, { signal: until }));
    }
    for (const deployment of this.#living(environmentUid).filter(isChosen)) {
      if (this.#isSurplus(deployment)) await this.#deployments.delete(deployment);
    }
  }

  /** Whether the Deployment exists, and has no pool or a pool with another one. */
  #isSurplus(deployment: KubeObject): boolean {
    const isSame = (it: Deployment): boolean => it.metadata.uid === deployment.metadata.uid;
    const environmentUid = ownerOf(this.parts.host.naming, "environment", deployment)?.uid ?? "";
    const kept = this.of(deployment)?.deployment;
    return this.#living(environmentUid).some(isSame) && !(kept && isSame(kept));
  }

  /** Of several Deployments for one pool, every instance picks the same: the oldest. */
  #deploymentOf(environmentUid: string, key: string): Deployment | undefined {
    const order = ({ metadata }: Deployment) => `${metadata.creationTimestamp}/${metadata.name}`;
    return this.#living(environmentUid)
      .filter((it) => poolKeyOf(this.parts.host.naming, it) === key)
      .sort((a, b) => (order(a) < order(b) ? -1 : 1))[0];
  }

  #living(environmentUid: string): Deployment[] {
    return this.#deployments.allOf(environmentUid).filter((it) => !it.metadata.deletionTimestamp);
  }

  async #prepareNamespace(namespace: string, signal: AbortSignal): Promise<void> {
    const { host, specializer } = this.parts;
    const prepare = async (until: AbortSignal): Promise<void> =>
      specializer.prepareNamespace?.(host.workloadNamespace(namespace), until);
    const details = { code: "timeout", phase: "provision", retryable: true } as const;
    const reason = (): Error => new ExecutorError("prepareNamespace did not return", details);
    const deadline = { clock: host.clock, afterMs: PREPARE_NAMESPACE_MS, reason };
    await withinDeadline(prepare, deadline, signal);
  }
}
