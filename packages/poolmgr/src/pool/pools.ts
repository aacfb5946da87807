import { ignoring, kinds, ownerOf } from "@fnexec/core";
import type {
  Deployment,
  EnvironmentResource,
  KubeObject,
  PoolSnapshot,
  WatchCache,
} from "@fnexec/core";
import { KeyedMutex } from "@fnexec/throttler";
import { applyDeployment, deleteObject } from "@fnexec/workloads";
import { deleteAsSeen } from "../delete-as-seen.js";
import { IMAGE_POOL_LABEL, isExtra, isUnclaimed } from "../pod-marks.js";
import type { Scope } from "../scope.js";
import { blueprintOf } from "./blueprint.js";
import { Pool } from "./pool.js";

const UNSEEN_MS = 10_000;

/** A pool for each Environment, and the Deployment that holds its floor. */
export class Pools {
  readonly #scope: Scope;
  readonly #deployments: WatchCache<Deployment>;
  /** By the Environment's UID. */
  readonly #pools = new Map<string, Pool>();
  readonly #writes = new KeyedMutex();

  constructor(scope: Scope) {
    this.#scope = scope;
    this.#deployments = scope.host.owned(kinds.Deployment);
  }

  start(): void {
    const { host } = this.#scope;
    this.#deployments.subscribe(({ previous, current }) => {
      const deployment = (current ?? previous)!;
      const owner = ownerOf(host.naming, "environment", deployment);
      const pool = this.of(deployment);
      if (!owner || !pool) return;
      if (!pool.deployment || pool.deployment.metadata.uid === deployment.metadata.uid) {
        pool.deployment = current;
      }
      // Its namespace is no longer served, or else the Environment's own reconcile will tidy up.
      if (!current && !host.catalog.getEnvironment(owner)) this.#drop(owner.uid, "leave");
      else pool.refresh();
      if (!isStatusChange(previous, current)) host.requeueEnvironment(owner);
    });
  }

  /** The pool that an object of ours belongs to. */
  of({ metadata }: KubeObject): Pool | undefined {
    return this.#pools.get(metadata.labels?.[this.#scope.host.naming.keys.environmentUid] ?? "");
  }

  /** The Environment's pool, in memory only. Throws `invalid_spec`, and then leaves it as it was. */
  for(environment: EnvironmentResource): Pool {
    const { uid, generation = 0 } = environment.metadata;
    let pool = this.#pools.get(uid);
    const known = pool?.blueprint.environment;
    if (pool && (known === environment || generation < (known?.metadata.generation ?? 0))) {
      return pool;
    }

    const blueprint = blueprintOf(this.#scope, environment);
    if (pool) pool.blueprint = blueprint;
    else {
      this.#pools.set(uid, (pool = new Pool(this.#scope, blueprint, this.#deploymentsOf(uid)[0])));
      for (const pod of this.#scope.pods.byIndex("environment", uid)) pool.observe(pod);
    }
    pool.floor = this.#floorOf(pool);
    pool.refresh();
    return pool;
  }

  /** Like `for`, and makes sure that pods are on their way. */
  async ensure(environment: EnvironmentResource, signal: AbortSignal): Promise<Pool> {
    const pool = this.for(environment);
    if (!pool.deployment) await this.reconcile(environment, signal);
    return pool;
  }

  async reconcile(environment: EnvironmentResource, signal: AbortSignal): Promise<void> {
    const { host, specializer } = this.#scope;
    const { uid, namespace } = environment.metadata;
    const pool = this.for(environment);
    const apply = async (): Promise<void> => {
      await specializer.prepareNamespace?.(host.workloadNamespace(namespace), signal);
      if (this.#pools.get(uid) !== pool) return;
      const { deployment: desired, templateInputs: inputs } = pool.blueprint;
      const [first, ...duplicates] = this.#deploymentsOf(uid);
      pool.floor = this.#floorOf(pool);
      const written = pool.deployment?.metadata;
      const live =
        first ??
        (written &&
          (await ignoring(host.kube.get(kinds.Deployment, written, { signal }), "not_found")));
      pool.deployment = await applyDeployment(host, {
        desired,
        live,
        inputs,
        replicas: pool.floor,
        signal,
      });
      pool.refresh();
      if (this.#deploymentsOf(uid).length === 0) this.#expectDeployment(environment);
      for (const duplicate of duplicates) {
        await deleteObject(host, kinds.Deployment, duplicate, signal);
      }
    };
    await this.#writes.run(uid, apply, signal);
  }

  async delete(environmentUid: string, signal: AbortSignal): Promise<void> {
    const { host, pods, holdings } = this.#scope;
    const pool = this.#pools.get(environmentUid);
    this.#drop(environmentUid, "leave");
    const remove = async (): Promise<void> => {
      const deployments = [
        ...this.#deployments.byIndex("environment", environmentUid),
        ...(pool?.deployment ? [pool.deployment] : []),
      ];
      for (const deployment of new Map(deployments.map((it) => [it.metadata.uid, it])).values()) {
        await deleteObject(host, kinds.Deployment, deployment, signal);
      }
      for (const pod of pods.byIndex("environment", environmentUid)) {
        if (!isExtra(pod) || !isUnclaimed(host.naming, pod) || holdings.has(pod.metadata.uid)) {
          continue;
        }
        // One that has changed since may be claimed. If it is not, the sweep will find it.
        await deleteAsSeen(host, pod, { signal });
      }
    };
    await this.#writes.run(environmentUid, remove, signal);
  }

  /** Has every pool that is waited for look at its pods again. */
  refreshAll(): void {
    for (const pool of this.#pools.values()) if (pool.hasWaiters) pool.refresh();
  }

  describe(): PoolSnapshot[] {
    return [...this.#pools.values()].map((pool) => pool.describe());
  }

  stop(): void {
    for (const uid of this.#pools.keys()) this.#drop(uid, "release");
  }

  /** The watch may never show a Deployment that is deleted as soon as it is written. */
  #expectDeployment({ metadata }: EnvironmentResource): void {
    const { host, chores } = this.#scope;
    const look = async (): Promise<void> => {
      const isMissing =
        this.#pools.has(metadata.uid) && this.#deploymentsOf(metadata.uid).length === 0;
      if (isMissing) host.requeueEnvironment(metadata);
    };
    chores.add(metadata.uid, `find the pool of ${metadata.name}`, look, UNSEEN_MS);
  }

  #drop(environmentUid: string, pods: "release" | "leave"): void {
    this.#pools.get(environmentUid)?.stop(pods);
    this.#pools.delete(environmentUid);
  }

  /** An `infinite` Environment has one pod in all, claimed or not. */
  #floorOf({ blueprint: { isShared, size, environment } }: Pool): number {
    if (!isShared) return size;
    return this.#scope.holdings.ofEnvironment(environment.metadata.uid).size > 0 ? 0 : 1;
  }

  /** The one to keep comes first. Every instance picks the same. */
  #deploymentsOf(environmentUid: string): Deployment[] {
    const order = ({ metadata }: Deployment): string =>
      `${metadata.creationTimestamp}/${metadata.name}`;
    const living = this.#deployments
      .byIndex("environment", environmentUid)
      .filter((it) => !it.metadata.deletionTimestamp);
    const general = living.filter(({ metadata }) => !metadata.labels?.[IMAGE_POOL_LABEL]);
    general.sort((a, b) => (order(a) < order(b) ? -1 : 1));
    return general.length > 0 ? [...general, ...living.filter((it) => !general.includes(it))] : [];
  }
}

function isStatusChange(
  previous: Deployment | undefined,
  current: Deployment | undefined,
): boolean {
  const summary = (it: Deployment | undefined): string =>
    JSON.stringify([
      it?.metadata.generation,
      it?.metadata.labels,
      it?.metadata.annotations,
      it?.metadata.ownerReferences,
    ]);
  return summary(previous) === summary(current);
}
