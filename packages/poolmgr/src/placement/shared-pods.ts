import { ownerOf, sleep, withSignals } from "@fnexec/core";
import type { FuncSvc, FunctionResource, Limits, ObjectIdentity, Pod } from "@fnexec/core";
import type { StrategyHost } from "@fnexec/core";
import { KeyedMutex } from "@fnexec/throttler";
import type { BackgroundWrites } from "../background-writes.js";
import type { ClaimedPod } from "../claimed/claimed-pod.js";
import type { ClaimedPods } from "../claimed/claimed-pods.js";
import { isBehindFissionRouter } from "../fission-takeover.js";
import type { WarmPoolOptions } from "../options.js";
import { whyOutdated } from "../outdated/why-outdated.js";
import type { LoadedFunction } from "../outdated/why-outdated.js";
import { graceMsOf, marks } from "../pods/marks.js";
import { patchPod } from "../pods/pod-writes.js";
import type { PodLoader, PodRequest } from "../start/pod-loader.js";
import { checkMayShare } from "./check-may-share.js";
import { begunNote, hasRoomFor, loadedNote, noteKeyOf, notesIn, revisionOf } from "./load-notes.js";
import type { LoadNote } from "./load-notes.js";
import type { Placement } from "./placement.js";

const POLL_MS = 100;

export interface SharedPodsParts {
  host: StrategyHost;
  options: Pick<WarmPoolOptions, "limits">;
  claimedPods: Pick<ClaimedPods, "add" | "events">;
  loader: Pick<PodLoader, "prepare" | "start" | "load">;
  writes: Pick<BackgroundWrites, "set">;
}

interface Contents {
  /** By key: the pod's load notes, which the cluster may not show yet. */
  notes: Map<string, string>;
  runningLoads: number;
  /** Another instance has sent the pod requests, which this one cannot see. */
  isAdopted: boolean;
}

/**
 * Puts all functions of an `infinite` Environment into one pod. A fetcher never replaces files, so a
 * new revision of a function goes into a new pod. Once that load has worked, the others follow.
 */
export class SharedPods implements Placement {
  /** By the Environment's UID: the pod that new loads go into. */
  readonly #current = new Map<string, ClaimedPod>();
  /** By the pod's UID, for as long as the pod exists. */
  readonly #contents = new Map<string, Contents>();
  /** Allows one start at a time for a function, and one new pod at a time for an Environment. */
  readonly #turns = new KeyedMutex();

  constructor(private readonly parts: SharedPodsParts) {
    const { events } = parts.claimedPods;
    const stopUsing = (claimed: ClaimedPod): void => {
      if (this.#isCurrent(claimed)) this.#current.delete(claimed.environmentUid);
      if (claimed.use.kind !== "shared") return;
      this.retire(claimed);
      this.#resizePool(claimed);
    };
    events.on("drained", stopUsing).on("left", stopUsing);
  }

  start(start: PodRequest): Promise<FuncSvc> {
    const { fn, signal, unwanted } = start.request;
    checkMayShare(start);
    return withSignals([signal, unwanted], (either) =>
      this.#turns.run(fn.metadata.uid, () => this.#serve(start, either), either),
    );
  }

  /** Adopts only the pod. Each function in it gets its service at its next call. */
  adopt(pod: Pod): boolean {
    const { host, claimedPods } = this.parts;
    if (this.#current.has(ownerOf(host.naming, "environment", pod)?.uid ?? "")) return false;
    const contents = this.#contentsOf(pod);
    contents.isAdopted = true;
    for (const [key, value] of notesIn(pod.metadata.annotations)) contents.notes.set(key, value);
    const claimed = claimedPods.add(pod);
    claimed.serve();
    this.#makeCurrent(claimed);
    return true;
  }

  /** Assumes that the pod holds files of the function as it is now, unless a note says otherwise. */
  assumeBegun(pod: Pod, fn: FunctionResource, config: string): void {
    const { key, value } = begunNote(loadedNote(fn, config));
    const { notes } = this.#contentsOf(pod);
    if (!notes.has(key)) notes.set(key, value);
  }

  revisionIn({ pod }: ClaimedPod, functionUid: string): LoadedFunction | undefined {
    return revisionOf(this.#contents.get(pod.metadata.uid)?.notes.get(noteKeyOf(functionUid)));
  }

  applyPolicy(claimed: ClaimedPod, fn: FunctionResource, limits: Limits): void {
    claimed.setSlots(fn, slotsOf(limits));
  }

  /** Drains the Environment's current pod, so that the next load goes into a new one. */
  drainCurrent(environmentUid: string): void {
    this.#current.get(environmentUid)?.drain("superseded");
  }

  /** Deletes a pod that has been replaced, once its last service and its last load have ended. */
  retire(claimed: ClaimedPod): void {
    if (!claimed.isInService || this.#isCurrent(claimed) || claimed.services.length > 0) return;
    const { runningLoads, isAdopted } = this.#contentsOf(claimed.pod);
    const mayBeBusy = isAdopted || isBehindFissionRouter(this.parts.host.naming);
    if (runningLoads === 0) claimed.discard(mayBeBusy ? graceMsOf(claimed.pod) : 0);
  }

  /**
   * Removes the note of a deleted function. A function that has only moved to another strategy keeps
   * its note, since it may come back while its files are still in the pod.
   */
  deleteFunction(fn: ObjectIdentity): void {
    const { metadata } = this.parts.host.catalog.getFunction(fn) ?? {};
    if (metadata?.uid === fn.uid && !metadata.deletionTimestamp) return;
    const key = noteKeyOf(fn.uid);
    for (const { pod } of this.#current.values()) {
      if (this.#contentsOf(pod).notes.delete(key)) this.#writeNoteLater(pod, key, null);
    }
  }

  /** The pod is gone. It may never have been claimed. */
  forget({ metadata }: Pod): void {
    this.#contents.delete(metadata.uid);
  }

  async #serve(start: PodRequest, signal: AbortSignal): Promise<FuncSvc> {
    const { host } = this.parts;
    const { fn } = start.request;
    const slots = slotsOf(this.parts.options.limits(fn));
    const note = loadedNote(fn, start.config);
    // If the function has its service already, that one is full or unready, and callers must wait.
    const hasService = (): boolean | undefined =>
      this.#usablePod(start, note)?.services.some((it) => it.function.uid === fn.metadata.uid);
    while (hasService()) await sleep(host.clock, POLL_MS, signal);
    signal.throwIfAborted();

    const claimed = await this.#podHolding(start, note);
    const service = claimed.funcSvc({ slots, shared: true });
    host.services.add(fn, service);
    host.services.pin(fn.metadata.uid, service.id, true, "shared pod");
    host.requeueFunction(fn.metadata);
    return service;
  }

  /** Resolves to the current pod, once the wanted revision is loaded in it. */
  async #podHolding(start: PodRequest, note: LoadNote): Promise<ClaimedPod> {
    const { loader } = this.parts;
    const usable = this.#usablePod(start, note);
    if (usable && this.#holds(usable, note)) return usable;

    const prepared = await loader.prepare(start);
    const load = async (claimed: ClaimedPod): Promise<void> => {
      const isBlocked = this.#whyOutdated(claimed, start, note) === "revision";
      if (!isBlocked) await this.#load(claimed, start, note, prepared);
    };
    const use = { kind: "shared", ownerUid: start.pool.wanted.environment.metadata.uid } as const;
    const placing = { use, labels: { [marks.shared]: "true" }, annotations: {}, load };
    const replace = async (): Promise<ClaimedPod> =>
      this.#usablePod(start, note) ?? this.#makeCurrent(await loader.start(start, placing));
    // The loop repeats if another function's start replaced the pod meanwhile, or if the new pod
    // turns out to hold an older revision that Fission loaded.
    for (;;) {
      const claimed =
        this.#usablePod(start, note) ??
        (await this.#turns.run(use.ownerUid, replace, start.request.signal));
      await load(claimed);
      if (this.#isCurrent(claimed) && this.#holds(claimed, note)) return claimed;
    }
  }

  /** Notes the load on the pod before it begins, so that a crash cannot hide stale files. */
  async #load(
    claimed: ClaimedPod,
    start: PodRequest,
    note: LoadNote,
    prepared: unknown,
  ): Promise<void> {
    const { host, loader } = this.parts;
    if (claimed.left.aborted || this.#holds(claimed, note)) return;
    const contents = this.#contentsOf(claimed.pod);
    const { key, value: begun } = begunNote(note);
    contents.runningLoads++;
    try {
      contents.notes.set(key, begun);
      await patchPod(host, claimed.pod, { annotations: { [key]: begun } }, start.request.signal);
      await loader.load(start, claimed, prepared);
      contents.notes.set(key, note.value);
      this.#writeNoteLater(claimed.pod, key, note.value);
    } finally {
      contents.runningLoads--;
      this.retire(claimed);
    }
  }

  /** Writes a note on the pod, or removes it. A write that fails is retried in the background. */
  #writeNoteLater(pod: Pod, key: string, value: string | null): void {
    const { host, writes } = this.parts;
    writes.set(`${key}/${pod.metadata.uid}`, `note what pod ${pod.metadata.name} holds`, (signal) =>
      patchPod(host, pod, { annotations: { [key]: value } }, signal),
    );
  }

  /** The current pod, if the wanted revision can go into it. */
  #usablePod(start: PodRequest, note: LoadNote): ClaimedPod | undefined {
    const current = this.#current.get(start.pool.wanted.environment.metadata.uid);
    if (!current || this.#whyOutdated(current, start, note)) return undefined;
    return hasRoomFor(this.#contentsOf(current.pod).notes, note) ? current : undefined;
  }

  #whyOutdated(claimed: ClaimedPod, { pool, request }: PodRequest, { value }: LoadNote) {
    const held = this.revisionIn(claimed, request.fn.metadata.uid);
    return whyOutdated(claimed.facts, { ...pool.wanted, ...revisionOf(value) }, held);
  }

  /** The pod's annotation counts too, since another executor may have loaded the function. */
  #holds({ pod }: ClaimedPod, { key, value }: LoadNote): boolean {
    const { notes } = this.#contentsOf(pod);
    if (pod.metadata.annotations?.[key] === value) notes.set(key, value);
    return notes.get(key) === value;
  }

  #contentsOf({ metadata: { uid } }: Pod): Contents {
    const empty = { notes: new Map<string, string>(), runningLoads: 0, isAdopted: false };
    if (!this.#contents.has(uid)) this.#contents.set(uid, empty);
    return this.#contents.get(uid)!;
  }

  #isCurrent(claimed: ClaimedPod): boolean {
    return this.#current.get(claimed.environmentUid) === claimed;
  }

  #makeCurrent(claimed: ClaimedPod): ClaimedPod {
    this.drainCurrent(claimed.environmentUid);
    if (claimed.isInService) this.#current.set(claimed.environmentUid, claimed);
    this.#resizePool(claimed);
    return claimed;
  }

  /** Has the pool's Deployment scaled: to zero while one of its pods is claimed, and else to one. */
  #resizePool({ pod }: ClaimedPod): void {
    const { host } = this.parts;
    const environment = ownerOf(host.naming, "environment", pod);
    if (environment) host.requeueEnvironment(environment);
  }
}

/** A shared pod takes all the requests that a function's limits allow. */
function slotsOf({ maxServices, requestsPerService }: Limits): number {
  return maxServices * requestsPerService;
}
