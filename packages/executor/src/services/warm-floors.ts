import { isDeepStrictEqual } from "node:util";
import { describeObject } from "@fnexec/core";
import type { Clock, ServiceState } from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";
import type { Emitter } from "../events/event-bus.js";
import type { Revision } from "../functions/revision.js";
import type { TargetRegistry } from "../functions/target-registry.js";
import { floorAt } from "../functions/warm-schedule.js";
import { provisionedStatus, storedProvisionedStatus } from "../status/provisioned-status.js";
import type { StatusUpdate, StatusWriter } from "../status/status-writer.js";
import type { Strategies } from "../strategies/strategies.js";
import type { Services } from "./services.js";

const IGNORED = "spec.provisionedConcurrency is ignored, because it is turned off in this executor";

interface FloorParts {
  targets: Pick<TargetRegistry, "on" | "byUid">;
  services: Pick<Services, "on" | "cache" | "isValid">;
  strategies: Pick<Strategies, "get">;
  statusWriter: Pick<StatusWriter, "write">;
  settings: { provisioning: { enabled?: boolean; maxPerFunction?: number } };
  events: Emitter;
  clock: Clock;
  signal: AbortSignal;
}

/** The floor of a function that has, or had, a schedule. */
interface Floor {
  generation: number;
  /** What the schedule asks for, before the executor's limit. */
  asked: number;
  reported: StatusUpdate | undefined;
}

/** Sets each function's warm floor from its schedule, and says which pods fill it. */
export class WarmFloors {
  readonly #parts: FloorParts;
  /** By the target's UID. */
  readonly #floors = new Map<string, Floor>();
  /** What each pod's strategy was last told by `keepWarm`. */
  readonly #told = new WeakMap<ServiceState, boolean>();

  constructor(parts: FloorParts) {
    this.#parts = parts;
    parts.services.on("added", (state) => this.review(state.function.uid));
    parts.services.on("removed", (state) => this.review(state.function.uid));
    parts.targets.on("removed", (last) => this.#floors.delete(last.function.uid));
  }

  /** Sets the floor that holds now, and returns the time at which it may next change. */
  apply(revision: Revision): number {
    const { settings, services, events, clock } = this.#parts;
    const { enabled = true, maxPerFunction = Infinity } = settings.provisioning;
    const { function: fn, generation, schedule } = revision;
    const { size: asked, untilAt } = floorAt(enabled ? schedule : undefined, clock.now());
    const size = Math.min(asked, maxPerFunction);
    const last = this.#floors.get(fn.uid);
    const reported = last?.reported ?? storedProvisionedStatus(revision.fn);
    if (schedule || reported) this.#floors.set(fn.uid, { generation, asked, reported });
    services.cache.setFloor(fn.uid, size);

    const isEdited = last?.generation !== generation;
    if (schedule && !enabled && isEdited) {
      events.emit("warning", { message: IGNORED, object: describeObject("Function", fn) });
    }
    if (!isEdited && last.asked !== asked) events.emit("warmWindowChanged", { function: fn, size });
    this.#publish(fn.uid);
    return untilAt;
  }

  /** The function's pods, or their validity, may have changed. */
  review(uid: string): void {
    // The record may be in the middle of a change, and a strategy may call back into it.
    if (this.#floors.has(uid)) queueMicrotask(() => this.#publish(uid));
  }

  /** How many of the floor's pods can take requests. */
  countReady(uid: string): number {
    const { services } = this.#parts;
    return this.#podsOfFloor(uid).filter(({ service }) => services.isValid(service)).length;
  }

  /** The oldest pods count, so that a burst above the floor changes no mark. */
  #podsOfFloor(uid: string): ServiceState[] {
    const { cache } = this.#parts.services;
    const size = cache.floor(uid);
    return size === 0 ? [] : cache.ofFunction(uid).filter(mayFillFloor).slice(0, size);
  }

  #publish(uid: string): void {
    const revision = this.#parts.targets.byUid(uid);
    if (!revision || this.#parts.signal.aborted) return;
    this.#tellStrategies(uid);
    const floor = this.#floors.get(uid);
    // A Deployment's own status says how many of its replicas are ready.
    const isDeployed = revision.limits.countsInGroup === false;
    const isCounted = this.#parts.settings.provisioning.enabled !== false && !isDeployed;
    if (!floor || floor.generation !== revision.generation) return;
    if (isCounted || floor.reported) this.#report(revision, floor, isCounted);
  }

  #tellStrategies(uid: string): void {
    const { services, strategies, events } = this.#parts;
    const kept = new Set(this.#podsOfFloor(uid));
    for (const state of services.cache.ofFunction(uid)) {
      const [{ service }, isKept] = [state, kept.has(state)];
      if (this.#told.get(state) === isKept) continue;
      this.#told.set(state, isKept);
      callSafely(
        () => strategies.get(service.strategy).keepWarm?.(service, isKept),
        (error) => events.emit("warning", { message: `${service.strategy}.keepWarm threw`, error }),
      );
    }
  }

  #report({ function: { uid }, schedule }: Revision, floor: Floor, isCounted: boolean): void {
    const { services, statusWriter } = this.#parts;
    const counts = {
      ready: this.countReady(uid),
      size: isCounted ? services.cache.floor(uid) : 0,
      asked: floor.asked,
      specTarget: schedule?.target ?? 0,
    };
    const update = provisionedStatus(counts, floor.generation);
    if (isDeepStrictEqual(update, floor.reported)) return;
    floor.reported = update;
    statusWriter.write(uid, update, 0);
  }
}

function mayFillFloor({ service, affinityKey, draining, isStandIn }: ServiceState): boolean {
  const isOwnPod = service.kind === "pod" && !service.front;
  return isOwnPod && affinityKey === undefined && !draining && !isStandIn;
}
