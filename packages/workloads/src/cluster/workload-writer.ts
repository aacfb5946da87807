import type { DriftRepairs } from "@fnexec/controller/internal";
import { describeObject, ignoring, isExecutorError, kinds, toExecutorError } from "@fnexec/core";
import type { FunctionResource, ObjectIdentity, StrategyHost, Timer } from "@fnexec/core";
import { ownerUidOf } from "@fnexec/core/internal";
import { applyHpa } from "@fnexec/hpa-ops";
import { scalingProblemOf } from "@fnexec/hpa-ops/internal";
import { KeyedMutex } from "@fnexec/throttler";
import type { RulesReader } from "../function-rules.js";
import { applyDeployment } from "../objects/apply-deployment.js";
import { applyService } from "../objects/apply-service.js";
import { deleteObject } from "../objects/delete-object.js";
import { replicaRangeOf } from "../scaling/scaling-options.js";
import type { WorkloadRecipe } from "../workload-recipe.js";
import type { DamagedPods } from "./damaged-pods.js";
import { functionObjects } from "./function-objects.js";
import type { FunctionObjects } from "./function-objects.js";
import type { ScaleChange, Scaler } from "./scaler.js";
import type { VersionSeparation } from "./version-separation.js";
import type { WorkloadObjects } from "./workload-objects.js";

/** Deleting what a refused attempt made triggers a reconcile, which would make it again at once. */
const ROLLBACK_PAUSE_MS = 10_000;
/** After a change of type, how long the old Service stays for routers that hold its address. */
const HAND_OVER_MS = 10_000;

interface WriterParts {
  host: StrategyHost;
  recipe: WorkloadRecipe;
  objects: WorkloadObjects;
  scaler: Scaler;
  damaged: DamagedPods;
  repairs: DriftRepairs;
  separation: VersionSeparation;
  rulesOf: RulesReader;
  isWaking: (uid: string) => boolean;
  /** Called after each turn of writing has settled, and never from inside a caller's own call. */
  onWritten: (uid: string) => void;
}

type Undo = () => Promise<void>;

/** An attempt that was rolled back. The same version is not tried again before `until`. */
interface Rollback {
  version: string;
  error: unknown;
  until: number;
}

/**
 * Makes every write to a function's objects, one turn at a time for each function. A turn reads
 * the function as it begins, so that it cannot undo an edit or a deletion that overtook it.
 */
export class WorkloadWriter {
  readonly #parts: WriterParts;
  readonly #mutex = new KeyedMutex();
  /** The functions whose last `converge` failed. It may have made an object that we do not know. */
  readonly #failed = new Set<string>();
  readonly #rollbacks = new Map<string, Rollback>();
  /** What each function's Deployment was last made from. */
  readonly #applied = new Map<string, { revision: string; inputs: string; warnings: string[] }>();
  readonly #removals = new Map<string, Timer>();

  constructor(parts: WriterParts) {
    this.#parts = parts;
  }

  /** Brings the objects in line with the function, and up to one replica if it is being woken. */
  converge(uid: string, signal: AbortSignal): Promise<void> {
    return this.#inTurn(uid, async (fn) => {
      if (!fn) return;
      signal.throwIfAborted();
      try {
        await this.#separateFromLive(fn, signal);
        const desired = await this.#describe(fn, signal);
        if (desired) await this.#apply(fn, desired, signal);
        else await this.#parts.scaler.scale(uid, { count: this.#atLeastMinimum(fn) });
        await this.#replaceDamagedPods(uid, signal);
        this.#failed.delete(uid);
      } catch (error) {
        this.#failed.add(uid);
        throw error;
      }
    });
  }

  hasFailed(uid: string): boolean {
    return this.#failed.has(uid);
  }

  scale(uid: string, change: ScaleChange): Promise<void> {
    return this.#inTurn(uid, async (fn) => fn && this.#parts.scaler.scale(uid, change));
  }

  /** Deletes the function's objects, unless it has come back while earlier writes were under way. */
  remove(fn: ObjectIdentity, signal: AbortSignal): Promise<void> {
    return this.#inTurn(fn.uid, async (served) => {
      if (!served) await this.#remove(fn, signal);
    });
  }

  /** For a function that has moved to another strategy. Routers still hold its old address. */
  removeLater(identity: ObjectIdentity): void {
    const { host } = this.#parts;
    const { uid } = identity;
    const removeUnlessBack = async (): Promise<void> => {
      try {
        const fn = await host.catalog.readFunction(identity, host.signal);
        if (fn?.metadata.uid !== uid || !host.serves(fn)) await this.#remove(identity, host.signal);
      } catch (error) {
        // The orphan sweep removes what is left.
        const message = `could not remove what it had under ${host.strategy}`;
        const object = describeObject("Function", identity);
        if (!host.signal.aborted) host.emit("warning", { message, object, error });
      }
      this.cancelRemoval(uid);
    };
    const remove = (): void => void this.#inTurn(uid, removeUnlessBack);
    this.#removals.set(uid, host.clock.setTimer(remove, HAND_OVER_MS));
  }

  isRemovingLater(uid: string): boolean {
    return this.#removals.has(uid);
  }

  cancelRemoval(uid: string): void {
    this.#removals.get(uid)?.cancel();
    this.#removals.delete(uid);
  }

  stop(): void {
    for (const uid of this.#removals.keys()) this.cancelRemoval(uid);
  }

  forget(uid: string): void {
    this.#rollbacks.delete(uid);
    this.#applied.delete(uid);
    this.#failed.delete(uid);
    this.#parts.repairs.forget(uid);
    this.#parts.damaged.forget(uid);
    this.#parts.separation.forget(uid);
  }

  #inTurn(uid: string, work: (fn: FunctionResource | undefined) => Promise<void>): Promise<void> {
    const { host, onWritten } = this.#parts;
    return this.#mutex.run(uid, () => work(host.functionOf(uid))).finally(() => onWritten(uid));
  }

  #atLeastMinimum(fn: FunctionResource): (live: number) => number {
    const { host, isWaking } = this.#parts;
    return (live) =>
      Math.max(live, replicaRangeOf(host, fn).min, isWaking(fn.metadata.uid) ? 1 : 0);
  }

  /** Before a version gets a pod, the live Service must be unable to select that pod. */
  async #separateFromLive(fn: FunctionResource, signal: AbortSignal): Promise<void> {
    const { separation } = this.#parts;
    const liveUid = separation.enrol(fn);
    if (liveUid) await this.#inTurn(liveUid, () => separation.narrowService(liveUid, signal));
  }

  /** Nothing if the function has a Deployment, but its Environment is gone. */
  async #describe(fn: FunctionResource, signal: AbortSignal): Promise<FunctionObjects | undefined> {
    const { host, recipe, rulesOf, objects, separation } = this.#parts;
    // This throws for a spec that is refused, so that nothing is written from it.
    rulesOf(fn);
    try {
      const workload = await recipe.describe(host, fn, signal);
      const configDigest = await host.configDigest(fn, signal);
      const selectors = separation.selectorsOf(fn);
      return functionObjects(host, fn, { ...workload, configDigest, selectors, port: recipe.port });
    } catch (error) {
      const isDeployed = objects.deployments.of(fn.metadata.uid);
      if (!isDeployed || !isExecutorError(error, "unknown_environment")) throw error;
      const message = "its Environment is gone: it runs on as it is, and edits do not reach it";
      host.emit("warning", { message, object: describeObject("Function", fn.metadata), error });
      return undefined;
    }
  }

  /** If the API refuses one of a new function's objects for good, the others are rolled back. */
  async #apply(fn: FunctionResource, desired: FunctionObjects, signal: AbortSignal): Promise<void> {
    const { host, objects, repairs, isWaking } = this.#parts;
    const { uid } = fn.metadata;
    const { version } = desired;
    const last = this.#rollbacks.get(uid);
    if (last?.version === version && host.clock.now() < last.until) throw last.error;
    this.#rollbacks.delete(uid);

    const before = objects.written.map((it) => it.of(uid));
    const wasDeployed = objects.deployments.of(uid) !== undefined;
    const undo: Undo[] = [];
    try {
      await this.#write(fn, desired, undo, signal);
    } catch (error) {
      const isFinal = !signal.aborted && !toExecutorError(error, "provision").retryable;
      if (!isFinal || undo.length === 0) throw error;
      this.#rollbacks.set(uid, { version, error, until: host.clock.now() + ROLLBACK_PAUSE_MS });
      await Promise.allSettled(undo.map((step) => step()));
      throw error;
    } finally {
      const changed = objects.written.find((it, index) => it.of(uid) !== before[index]);
      // A wake raises the replica count, which is neither an edit nor a repair.
      if (changed && !(wasDeployed && isWaking(uid))) {
        repairs.wrote(fn.metadata, version, changed.kind.kind);
        const message = scalingProblemOf(objects.autoscalers.of(uid), objects.deployments.of(uid));
        const object = describeObject("Function", fn.metadata);
        if (message) host.emit("warning", { message, object });
      }
    }
  }

  /** Adds a step to `undo` for each object that it creates, if the function had no Deployment. */
  async #write(
    fn: FunctionResource,
    desired: FunctionObjects,
    undo: Undo[],
    signal: AbortSignal,
  ): Promise<void> {
    const { host, recipe, objects, rulesOf, separation } = this.#parts;
    const { services, deployments, autoscalers, pods } = objects;
    const { uid } = fn.metadata;
    const live = deployments.of(uid);
    if (!live) await recipe.prepare?.(host, fn, signal);
    await separation.labelPods(uid, signal);
    const { service, result } = await applyService(host, {
      desired: desired.service(pods.byIndex("function", uid).map((pod) => pod.spec)),
      live: services.of(uid),
      signal,
    });
    services.wrote(service);
    if (result === "created" && !live) undo.push(() => services.delete(service));

    const { revision } = desired;
    const applied = this.#applied.get(uid);
    const beforePolicyEdit = applied?.revision === revision ? [applied.inputs] : [];
    let isNew = false;
    const deployment = await applyDeployment(host, {
      ...desired.deployment,
      formerInputs: (it) => [...beforePolicyEdit, ...desired.deployment.formerInputs(it)],
      live,
      replicas: this.#atLeastMinimum(fn),
      onCreated: () => (isNew = true),
      signal,
    });
    deployments.wrote(deployment);
    const warnings = [desired.warning, unmetFloorOf(host, fn)].filter((it) => it !== undefined);
    this.#applied.set(uid, { revision, inputs: desired.deployment.inputs, warnings });
    for (const message of warnings.filter((it) => !applied?.warnings.includes(it))) {
      host.emit("warning", { message, object: describeObject("Function", fn.metadata) });
    }
    if (isNew) undo.push(() => deployments.delete(deployment));
    else undo.length = 0;

    const liveHpa = autoscalers.of(uid);
    if (rulesOf(fn).scaling) return liveHpa && autoscalers.delete(liveHpa);
    const stamp = { [host.naming.keys.instance]: host.instanceId };
    const options = { live: liveHpa ?? null, stamp, signal };
    const { hpa } = await applyHpa(host.kube, desired.autoscaler(deployment), options);
    autoscalers.wrote(hpa);
  }

  async #replaceDamagedPods(uid: string, signal: AbortSignal): Promise<void> {
    const { host, objects, damaged } = this.#parts;
    for (const cached of objects.pods.byIndex("function", uid)) {
      if (!damaged.verdictOn(cached)) continue;
      // It may have recovered since the cache heard of it.
      const reading = host.kube.get(kinds.Pod, cached.metadata, { signal });
      const pod = await ignoring(reading, "not_found");
      const verdict = pod?.metadata.uid === cached.metadata.uid && damaged.verdictOn(pod);
      if (!verdict) continue;
      damaged.replacing(pod);
      await deleteObject(host, kinds.Pod, pod, signal);
      const message = `replaced, because ${verdict}`;
      host.emit("warning", { message, object: describeObject("Pod", pod.metadata) });
    }
  }

  /** Finds the objects by a live read, since the cache may never have seen them. */
  async #remove(fn: ObjectIdentity, signal: AbortSignal): Promise<void> {
    const { host, objects } = this.#parts;
    const namespace = host.workloadNamespace(fn.namespace);
    const known = objects.written.map((it) => it.of(fn.uid)).find(Boolean);
    // A version's objects may be labelled with the UID of its function.
    const { functionUid } = host.naming.keys;
    const uidLabel = known?.metadata.labels?.[functionUid] ?? fn.uid;
    const labelSelector = Object.entries({ ...host.labels, [functionUid]: uidLabel })
      .map(([key, value]) => `${key}=${value}`)
      .join(",");
    // Every strategy hears of every deletion, and most have nothing to do.
    const mayHaveObjects = known !== undefined || this.#failed.has(fn.uid);
    for (const owned of mayHaveObjects ? objects.written : []) {
      const { items } = await host.kube.list(owned.kind, { namespace, labelSelector, signal });
      for (const object of items) {
        if (ownerUidOf(host.naming, "function", object) === fn.uid) await owned.delete(object);
      }
    }
    this.forget(fn.uid);
  }
}

function unmetFloorOf(host: StrategyHost, fn: FunctionResource): string | undefined {
  const [floor, { max }] = [host.services.floor(fn.metadata.uid), replicaRangeOf(host, fn)];
  if (floor <= max) return undefined;
  return `spec.provisionedConcurrency asks for ${floor} pods, but MaxScale allows ${max}`;
}
