import { isPodReady } from "@fnexec/core";
import type { Naming, Pod, Timer } from "@fnexec/core";
import { marks, restartsOf } from "../pod-marks.js";

/** A pod that this instance has taken from its pool or adopted, until the watch shows it gone. */
export interface Holding {
  /** As last seen. */
  pod: Pod;
  state: "loading" | "serving" | "leaving";
  /** Nothing for a shared pod. */
  readonly functionUid: string | undefined;
  readonly environmentUid: string;
  /** What it was made from and loaded with; see `marks`. `inputs` is empty until known. */
  inputs: string;
  config: string;
  readonly restarts: number;
  isReady: boolean;
  isCpuBusy: boolean;
  /** Routers may send it any request: it has no affinity key, and is not draining. */
  isRoutable: boolean;
  /** How long routers may go on using it after it is withdrawn. */
  drainMs: number;
  /** Aborts when the pod is withdrawn, which ends its loads. */
  readonly death: AbortController;
  /** Gives up on it while unready, or deletes it while leaving. */
  timer?: Timer | undefined;
}

const NONE: ReadonlySet<Holding> = new Set();

/** The pods that are out of their pools. The counts leave out those that are leaving. */
export class Holdings {
  readonly #naming: Naming;
  readonly #byPod = new Map<string, Holding>();
  readonly #byEnvironment = new Map<string, Set<Holding>>();
  readonly #countByFunction = new Map<string, number>();
  /** IPs to which a load was sent before the cluster confirmed whose they are. */
  readonly #doubtedIps = new Map<string, number>();

  constructor(naming: Naming) {
    this.#naming = naming;
  }

  has(podUid: string): boolean {
    return this.#byPod.has(podUid);
  }

  get(podUid: string): Holding | undefined {
    return this.#byPod.get(podUid);
  }

  all(): Iterable<Holding> {
    return this.#byPod.values();
  }

  ofEnvironment(environmentUid: string): ReadonlySet<Holding> {
    return this.#byEnvironment.get(environmentUid) ?? NONE;
  }

  countOf(functionUid: string): number {
    return this.#countByFunction.get(functionUid) ?? 0;
  }

  hold(pod: Pod, functionUid: string | undefined, inputs: string): Holding {
    const environmentUid = pod.metadata.labels?.[this.#naming.keys.environmentUid] ?? "";
    const holding: Holding = {
      pod,
      state: "loading",
      functionUid,
      environmentUid,
      inputs,
      config: "",
      restarts: restartsOf(pod),
      isReady: isPodReady(pod),
      isCpuBusy: false,
      isRoutable: functionUid !== undefined && !pod.metadata.annotations?.[marks.affinityKey],
      drainMs: 0,
      death: new AbortController(),
    };
    this.#byPod.set(pod.metadata.uid, holding);
    this.#byEnvironment.set(
      environmentUid,
      (this.#byEnvironment.get(environmentUid) ?? new Set<Holding>()).add(holding),
    );
    if (functionUid) count(this.#countByFunction, functionUid, 1);
    return holding;
  }

  /** Stops counting the pod, and goes on keeping it from being taken or adopted. */
  markLeaving(holding: Holding): void {
    holding.timer?.cancel();
    holding.timer = undefined;
    if (holding.state === "leaving") return;
    holding.state = "leaving";
    const siblings = this.#byEnvironment.get(holding.environmentUid);
    if (siblings?.delete(holding) && siblings.size === 0) {
      this.#byEnvironment.delete(holding.environmentUid);
    }
    if (holding.functionUid) count(this.#countByFunction, holding.functionUid, -1);
  }

  release(holding: Holding): void {
    this.markLeaving(holding);
    if (this.#byPod.get(holding.pod.metadata.uid) === holding) {
      this.#byPod.delete(holding.pod.metadata.uid);
    }
  }

  /** Keeps pools from handing out any pod with this IP, until the returned function is called. */
  doubt(ip: string): () => void {
    count(this.#doubtedIps, ip, 1);
    return () => count(this.#doubtedIps, ip, -1);
  }

  mayDial({ status }: Pod): boolean {
    return !this.#doubtedIps.has(status?.podIP ?? "");
  }
}

function count(counts: Map<string, number>, key: string, change: number): void {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
}
