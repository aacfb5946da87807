import type { EventEmitter } from "node:events";
import { identityOf, isKubeError, isPodReady } from "@fnexec/core";
import type {
  Endpoint,
  FuncSvc,
  FunctionResource,
  Pod,
  RetireReason,
  ServiceState,
  StrategyHost,
  Timer,
} from "@fnexec/core";
import { RUNTIME_PORT } from "@fnexec/workloads";
import type { BackgroundWrites, Write } from "../background-writes.js";
import type { PodFacts } from "../outdated/why-outdated.js";
import { graceMsOf, hasEnded, isUnclaimed, marks, restartsOf } from "../pods/marks.js";
import { deletePod, patchPod } from "../pods/pod-writes.js";
import type { MetadataPatch } from "../pods/pod-writes.js";

/** A loaded pod that stays unready for this long is replaced. */
const UNREADY_MS = 30_000;

/** What a pod was claimed for. A dedicated pod's owner is a function; a shared pod's, its Environment. */
export interface PodUse {
  kind: "dedicated" | "shared";
  ownerUid: string;
}

/** docs/architecture.md draws the transitions. */
type State =
  /** It has left its pool, and is being claimed, fitted and loaded. */
  | { tag: "loading" }
  | { tag: "serving" }
  /** It is loaded, but fails its readiness probe. The timer gives up on it. */
  | { tag: "unready"; timer: Timer }
  /** It admits no more requests, and is finishing those that it has. */
  | { tag: "draining" }
  /** It cannot serve. Either someone else has deleted it, or its start will decide whether to. */
  | { tag: "withdrawn" }
  /** It is to be deleted later. The timer starts once that time has been written on the pod. */
  | { tag: "retiring"; timer?: Timer }
  | { tag: "deleting" }
  /** It is gone, or has been given back to its pool. */
  | { tag: "released" };

const IN_SERVICE = new Set<State["tag"]>(["serving", "unready", "draining"]);

export interface ClaimedPodEvents {
  /** The pod no longer counts against any limit, and will never serve again. */
  left: [ClaimedPod];
  /** All of the pod's services were told to drain, and it should get no new ones. */
  drained: [ClaimedPod];
  /** The watch has shown the pod while it is in service. */
  seen: [ClaimedPod];
  /** This instance has forgotten the pod. `isReusable` says that it may go back into its pool. */
  released: [claimed: ClaimedPod, isReusable: boolean];
}

export interface ClaimedPodParts {
  host: Pick<StrategyHost, "strategy" | "kube" | "clock" | "naming" | "services" | "signal">;
  writes: Pick<BackgroundWrites, "set">;
  events: Pick<EventEmitter<ClaimedPodEvents>, "emit">;
  /** The endpoint of the pod's own Service, if it has one. */
  serviceEndpointOf(claimed: ClaimedPod): Endpoint | undefined;
}

/** A pod that this instance has taken from its pool, or adopted. Only this class changes its state. */
export class ClaimedPod {
  readonly use: PodUse;
  readonly environmentUid: string;
  /** How often the runtime had restarted when the pod was taken. */
  readonly restarts: number;
  readonly #leaving = new AbortController();
  #pod: Pod;
  #inputs: string | undefined;
  /** The claim of a pod that began to serve without it. It precedes every other write but deletion. */
  #unwrittenClaim: MetadataPatch | undefined;
  #state: State = { tag: "loading" };

  constructor(
    private readonly parts: ClaimedPodParts,
    pod: Pod,
    use: PodUse,
    inputs: string | undefined,
  ) {
    const { naming } = parts.host;
    this.use = use;
    this.environmentUid = pod.metadata.labels?.[naming.keys.environmentUid] ?? "";
    this.restarts = restartsOf(naming, pod);
    this.#pod = pod;
    this.#inputs = inputs;
  }

  /** The pod as the watch last showed it. */
  get pod(): Pod {
    return this.#pod;
  }

  get state(): State["tag"] {
    return this.#state.tag;
  }

  /** What the pod was made from. A pod that Fission loaded has no `inputs` until they are assumed. */
  get facts(): PodFacts {
    const { use, environmentUid } = this;
    return { kind: use.kind, environmentUid, inputs: this.#inputs, metadata: this.#pod.metadata };
  }

  /** Whether the pod is loaded, and has not left. */
  get isInService(): boolean {
    return IN_SERVICE.has(this.#state.tag);
  }

  /** Aborts when the pod leaves: when it is neither loading nor in service any more. */
  get left(): AbortSignal {
    return this.#leaving.signal;
  }

  /** The executor's records of the functions that the pod serves. */
  get services(): ServiceState[] {
    return this.parts.host.services.ofObject(this.#pod.metadata.uid);
  }

  /** Where the pod's runtime is reached inside the cluster. */
  get endpoint(): Endpoint {
    const byIp = { host: this.#pod.status?.podIP ?? "", port: RUNTIME_PORT };
    return this.parts.serviceEndpointOf(this) ?? byIp;
  }

  /** What the executor records for a function in this pod. */
  funcSvc(use: Pick<FuncSvc, "slots" | "singleUse" | "shared">): FuncSvc {
    const { strategy } = this.parts.host;
    const object = identityOf(this.#pod);
    const id = `${object.uid}/${this.restarts}`;
    // The spread comes last. One that comes first gives each service a hidden class of its own in V8,
    // which slows every warm call.
    return { id, strategy, kind: "pod", object, endpoint: this.endpoint, ...use };
  }

  /** Gives the function's service in this pod another number of slots. */
  setSlots(fn: FunctionResource, slots: number): void {
    for (const { function: owner, service, affinityKey, generation, draining } of this.services) {
      if (owner.uid !== fn.metadata.uid || draining || service.slots === slots) continue;
      // Outdated code that only stands in for its successor keeps the slots that it was written for.
      if (affinityKey === undefined && generation !== (fn.metadata.generation ?? 0)) continue;
      this.parts.host.services.add(fn, { ...service, slots }, affinityKey);
    }
  }

  /** Updates the state from the pod as the watch shows it. */
  observe(pod: Pod): void {
    const hasMoved = pod.status?.podIP !== this.#pod.status?.podIP;
    const hasRestarted = restartsOf(this.parts.host.naming, pod) > this.restarts;
    const retireAt = pod.metadata.annotations?.[marks.retireAt];
    this.#pod = pod;
    if (this.left.aborted) return;
    if (pod.metadata.deletionTimestamp) return this.#enter({ tag: "withdrawn" });
    if (retireAt) {
      this.#enter({ tag: "retiring" });
      return this.#deleteAt(Date.parse(retireAt));
    }
    if (hasEnded(pod) || hasMoved || hasRestarted) {
      // Until our claim is confirmed the pod may be someone else's, so the loader decides.
      return this.isInService ? this.discard() : this.#enter({ tag: "withdrawn" });
    }
    if (this.isInService) this.parts.events.emit("seen", this);
    if (this.state !== (isPodReady(pod) ? "unready" : "serving")) return;
    this.#followReadiness();
    for (const { function: fn } of this.services) this.parts.host.services.recheck(fn.uid);
  }

  /** The load has succeeded. */
  serve(): void {
    if (this.state === "loading") this.#followReadiness();
  }

  /** The load into a reserved pod has succeeded. Its claim follows the caller's answer. */
  serveUnclaimed(claim: MetadataPatch): void {
    this.#unwrittenClaim = claim;
    this.write(`claim the pod ${this.#pod.metadata.name}`, async () => {}, 0);
    this.serve();
  }

  assumeInputs(inputs: string): void {
    this.#inputs ??= inputs;
  }

  /** Has the executor admit no more requests to the pod, and retire it once it is unused. */
  drain(reason: RetireReason): void {
    for (const { function: fn, service } of this.services) {
      this.parts.host.services.drain(fn.uid, service.id, reason);
    }
    this.parts.events.emit("drained", this);
  }

  /** The executor has begun to drain the pod's only service. */
  markDraining(): void {
    if (this.isInService) this.#enter({ tag: "draining" });
  }

  /** Queues a write to the pod in place of the last one, unless that would replace its deletion. */
  write(description: string, write: Write, delayMs?: number): void {
    if (this.left.aborted) return;
    const afterClaim: Write = (signal) => this.#writeClaim(signal).then(() => write(signal));
    this.parts.writes.set(this.#pod.metadata.uid, description, afterClaim, delayMs);
  }

  /** Deletes the pod. A time in the future is written on the pod, so that a restart keeps to it. */
  discard(afterMs = 0): void {
    const { host, writes } = this.parts;
    const { uid, name } = this.#pod.metadata;
    if (afterMs <= 0) {
      writes.set(uid, `delete the pod ${name}`, (signal) => deletePod(host, this.#pod, { signal }));
      this.#enter({ tag: "deleting" });
    } else if (this.state !== "retiring" && this.state !== "deleting") {
      writes.set(uid, `retire the pod ${name}`, (signal) =>
        this.#markRetiring(host.clock.now() + afterMs, signal),
      );
      this.#enter({ tag: "retiring" });
    }
  }

  /** Leaves a pod in service to another executor. One that still looks unclaimed is retired instead. */
  handOver(): void {
    if (!this.isInService) return;
    // Once forgotten, it would be taken for an empty pod.
    if (isUnclaimed(this.parts.host.naming, this.#pod)) this.discard(graceMsOf(this.#pod));
    else this.release();
  }

  /** Forgets the pod without deleting it. Pass `isReusable` only if no load into it has begun. */
  release({ isReusable = false } = {}): void {
    if (this.state === "released") return;
    this.#enter({ tag: "released" });
    this.parts.events.emit("released", this, isReusable);
  }

  /** Cancels the state's timer. The pod itself is left as it is, for the next instance. */
  cancelTimer(): void {
    if ("timer" in this.#state) this.#state.timer?.cancel();
  }

  #enter(state: State): void {
    if (this.state === "released") return;
    this.cancelTimer();
    this.#state = state;
    if (this.isInService || this.left.aborted) return;
    const { host, events } = this.parts;
    this.#leaving.abort("the pod has left");
    events.emit("left", this);
    for (const { function: fn, service } of this.services) {
      host.services.withdraw(fn.uid, service.id);
    }
  }

  #followReadiness(): void {
    if (isPodReady(this.#pod)) return this.#enter({ tag: "serving" });
    const timer = this.parts.host.clock.setTimer(() => this.drain("unready"), UNREADY_MS);
    this.#enter({ tag: "unready", timer });
  }

  async #writeClaim(signal: AbortSignal): Promise<void> {
    if (this.#unwrittenClaim) {
      await patchPod(this.parts.host, this.#pod, this.#unwrittenClaim, signal);
    }
    this.#unwrittenClaim = undefined;
  }

  async #markRetiring(time: number, signal: AbortSignal): Promise<void> {
    const { host } = this.parts;
    const labels = { [host.naming.keys.served]: null };
    const annotations = { [marks.retireAt]: new Date(time).toISOString() };
    try {
      await this.#writeClaim(signal);
      await patchPod(host, this.#pod, { labels, annotations }, signal);
      this.#deleteAt(time);
    } catch (error) {
      // The pod must go even if the patch is refused.
      if (isKubeError(error) && !error.retryable) this.#deleteAt(time);
      throw error;
    }
  }

  #deleteAt(time: number): void {
    const { clock, signal } = this.parts.host;
    if (this.#state.tag !== "retiring" || this.#state.timer || signal.aborted) return;
    const delayMs = time - clock.now() || 0;
    const timer = clock.setTimer(() => this.discard(), delayMs);
    this.#enter({ tag: "retiring", timer });
  }
}
