import {
  describeObject,
  ExecutorError,
  formatAddress,
  functionTimeoutMs,
  isExecutorError,
  messageOf,
  ownerMetadata,
  withSignals,
} from "@fnexec/core";
import type {
  EnvironmentResource,
  FuncSvc,
  FuncSvcRequest,
  FunctionResource,
  Labels,
} from "@fnexec/core";
import { marks } from "../pod-marks.js";
import type { Pool } from "../pool/pool.js";
import type { Scope } from "../scope.js";
import { claimPod } from "./claim.js";
import type { Disposal } from "./disposal.js";
import type { Holding } from "./holdings.js";
import { markPod } from "./mark-pod.js";
import { createPodService, endpointOf, funcSvcOf } from "./pod-service.js";

/** Gets back a pod that was taken but, as far as we know, not claimed. */
type Reconsider = (holding: Holding, lostVersion: string | undefined) => void;
type Marks = { labels: Labels; annotations: Labels };

/** Takes pods from a pool, claims them, and loads functions into them. */
export class PodLoader {
  readonly #scope: Scope;
  readonly #disposal: Disposal;
  readonly #reconsider: Reconsider;

  constructor(scope: Scope, disposal: Disposal, reconsider: Reconsider) {
    this.#scope = scope;
    this.#disposal = disposal;
    this.#reconsider = reconsider;
  }

  /** A pod of the function's own. */
  async start(request: FuncSvcRequest, pool: Pool, config: string): Promise<FuncSvc> {
    const { host, options } = this.#scope;
    const { fn, affinityKey } = request;
    const owner = ownerMetadata(host.naming, "function", fn);
    const claim: Marks = {
      labels: {
        ...owner.labels,
        [host.naming.keys.functionGeneration]: String(fn.metadata.generation ?? 0),
      },
      annotations: {
        ...owner.annotations,
        [marks.config]: config,
        ...(affinityKey !== undefined && { [marks.affinityKey]: affinityKey }),
      },
    };
    const load = (holding: Holding): Promise<void> =>
      this.load(request, holding, pool.blueprint.environment);
    const holding = await this.claim(request, pool, fn.metadata.uid, claim, load);
    const singleUse = options.isSingleUse?.(fn) ?? false;
    holding.config = config;
    holding.isRoutable = affinityKey === undefined;
    // An unrecorded pod is never adopted, which is right for one that may have been used.
    if (!singleUse) this.record(fn, holding);
    return funcSvcOf(this.#scope, holding, {
      slots: options.limits(fn).requestsPerService,
      singleUse,
    });
  }

  /** Gets a serving pod on which `load` has succeeded. A pod on which it fails is discarded. */
  async claim(
    request: FuncSvcRequest,
    pool: Pool,
    functionUid: string | undefined,
    claim: Marks,
    load: (holding: Holding) => Promise<void>,
  ): Promise<Holding> {
    const { host, options } = this.#scope;
    for (;;) {
      request.enterPhase("provision");
      const holding = await this.#take(request, pool, functionUid);
      const { uid, annotations } = holding.pod.metadata;
      const wanted = {
        labels: { ...claim.labels, ...(options.servicePerPod && { [marks.pod]: uid }) },
        annotations: {
          ...claim.annotations,
          [marks.inputs]: holding.inputs,
          [marks.restarts]: String(holding.restarts),
        },
      };
      const isReserved =
        annotations?.[marks.reservedBy] === host.instanceId && !options.servicePerPod;
      const attempt = isReserved
        ? this.#claimWhileLoading(request, holding, wanted, load)
        : this.#claimThenLoad(request, pool, holding, wanted, load);
      if (!(await attempt)) continue;
      // It may have died after its load, while a write was under way.
      if (holding.state === "leaving") {
        this.#disposal.discard(holding);
        continue;
      }
      holding.state = "serving";
      return holding;
    }
  }

  /** Has the specializer load the function. Rejects as soon as the pod is seen to die. */
  async load(
    request: FuncSvcRequest,
    holding: Holding,
    environment: EnvironmentResource,
  ): Promise<void> {
    const { host, specializer } = this.#scope;
    const { fn, affinityKey, requestId } = request;
    const { pod } = holding;
    const details = {
      phase: "load",
      object: describeObject("Function", fn.metadata),
      retryable: true,
    } as const;
    const died = (): Error =>
      new ExecutorError(`pod ${pod.metadata.name} died while loading it`, {
        ...details,
        code: "pod_failed",
      });
    const addressOf = (port: number): string =>
      formatAddress(host.network.resolve(endpointOf(this.#scope, pod, port)));
    const hasDied = (): boolean => holding.state === "leaving";
    request.enterPhase("load");
    request.signal.throwIfAborted();
    if (hasDied()) throw died();
    const confirmTarget = this.#disposal.guardLoad(pod);
    try {
      await withSignals([request.signal, holding.death.signal], (signal) =>
        specializer.specialize({ fn, environment, affinityKey, pod, addressOf, requestId, signal }),
      );
      if (hasDied()) throw died();
    } catch (cause) {
      request.signal.throwIfAborted();
      if (hasDied()) throw died();
      throw isExecutorError(cause)
        ? cause
        : new ExecutorError(messageOf(cause), { ...details, code: "load_failed", cause });
    } finally {
      confirmTarget();
    }
  }

  /** Writes on the pod that its load succeeded, after the caller has had its answer. */
  record(fn: FunctionResource, holding: Holding): void {
    const { host, options, chores } = this.#scope;
    const { keys } = host.naming;
    const { uid, name } = holding.pod.metadata;
    const annotations = {
      [keys.address]: formatAddress(endpointOf(this.#scope, holding.pod)),
      [keys.functionVersion]: fn.metadata.resourceVersion,
      [keys.instance]: host.instanceId,
      [marks.inputs]: holding.inputs,
      [marks.config]: holding.config,
      [marks.restarts]: String(holding.restarts),
    };
    holding.drainMs = options.endpointSlices ? drainMsOf(fn) : 0;
    const write = async (signal: AbortSignal): Promise<void> => {
      // Its Environment or configuration may have changed during the load.
      host.requeueFunction(fn.metadata);
      if (holding.state !== "serving") return;
      const labels = { [keys.served]: holding.isRoutable ? "true" : null };
      await markPod(host, holding.pod, { labels, annotations }, signal);
    };
    chores.add(uid, `record the load of pod ${name}`, write, 0);
  }

  async #take(
    { signal, unwanted }: FuncSvcRequest,
    pool: Pool,
    functionUid: string | undefined,
  ): Promise<Holding> {
    try {
      return await withSignals([signal, unwanted], (either) => pool.take(functionUid, either));
    } catch (error) {
      const delay = isExecutorError(error, "timeout") && pool.explainDelay();
      if (!delay || !isExecutorError(error)) throw error;
      throw new ExecutorError(`${error.reason}: ${delay}`, error.toJSON());
    }
  }

  async #claimThenLoad(
    request: FuncSvcRequest,
    pool: Pool,
    holding: Holding,
    claim: Marks,
    load: (holding: Holding) => Promise<void>,
  ): Promise<boolean> {
    const { host, options } = this.#scope;
    const { pod } = holding;
    request.enterPhase("claim");
    const claimed = await claimPod(host, pod, claim, request.signal).catch((error: unknown) => {
      this.#reconsider(holding, undefined);
      throw error;
    });
    if (!claimed) {
      this.#reconsider(holding, pod.metadata.resourceVersion);
      return false;
    }
    try {
      if (options.servicePerPod) {
        const environment = ownerMetadata(host.naming, "environment", pool.blueprint.environment);
        const owner = holding.functionUid
          ? ownerMetadata(host.naming, "function", request.fn)
          : environment;
        await createPodService(this.#scope, claimed, owner, request.signal);
      }
      await load(holding);
      return true;
    } catch (error) {
      this.#discardFailed(holding, request);
      throw error;
    }
  }

  /** Nobody else claims a pod that we have reserved, so the load need not wait for the API. */
  async #claimWhileLoading(
    request: FuncSvcRequest,
    holding: Holding,
    claim: Marks,
    load: (holding: Holding) => Promise<void>,
  ): Promise<boolean> {
    const { host } = this.#scope;
    const { pod } = holding;
    const loading = load(holding);
    const claiming = claimPod(host, pod, claim, request.signal).then(
      (claimed) => ({ claimed, error: undefined }),
      (error: unknown) => ({ claimed: undefined, error }),
    );
    void claiming.then(({ claimed }) => claimed ?? holding.death.abort());
    const [loaded] = await Promise.allSettled([loading]);
    if (loaded.status === "fulfilled") request.enterPhase("claim");
    const { claimed, error } = await claiming;

    if (!claimed) {
      this.#disposal.discard(holding);
      if (error === undefined) return false;
      request.enterPhase("claim");
      throw error;
    }
    if (loaded.status === "fulfilled" && holding.state !== "leaving") return true;
    this.#discardFailed(holding, request);
    if (loaded.status === "rejected") throw loaded.reason;
    return false;
  }

  #discardFailed(holding: Holding, { signal }: FuncSvcRequest): void {
    const wasCalledOff = signal.aborted && !isExecutorError(signal.reason, "timeout");
    this.#disposal.discard(holding, wasCalledOff ? 0 : this.#scope.options.keepFailedPodsMs);
  }
}

/** Routers that admit on their own may have begun a request just before the pod was withdrawn. */
export function drainMsOf(fn: FunctionResource): number {
  return Math.min(Math.max(functionTimeoutMs(fn), 30_000), 300_000);
}
