import { describeObject, ExecutorError } from "@fnexec/core";
import type { AddressFault, Clock } from "@fnexec/core";
import type { Slot } from "@fnexec/fscache";
import type { EventBus } from "../events/event-bus.js";
import type { Groups } from "../functions/groups.js";
import { attributionOf } from "../functions/revision.js";
import type { Revision } from "../functions/revision.js";

/** A slot that can be told how its call ended. */
export interface MeteredSlot extends Slot {
  /** `heldMs` defaults to the time since the grant, or since the last call was recorded. */
  release(fault?: AddressFault, heldMs?: number): void;
  /** Meters one of several calls on this slot. A later release meters only a call that failed. */
  recordCall?(heldMs: number): void;
}

interface MeterParts {
  groups: Pick<Groups, "limits">;
  events: Pick<EventBus, "emit" | "hasListener">;
  clock: Clock;
}

/** Counts each group's calls against its limit, and times calls for `leaseEnded`. */
export class CallMeter {
  readonly #parts: MeterParts;
  /** By group: the calls that wait or hold a slot. */
  readonly #running = new Map<string, number>();

  constructor(parts: MeterParts) {
    this.#parts = parts;
  }

  /** Other calls skip the meter, and so pay nothing for it. */
  isMetered({ group }: Revision): boolean {
    return group !== undefined || this.#parts.events.hasListener("leaseEnded");
  }

  /** How many more calls the function's group may have. Negative after its limit was lowered. */
  roomInGroup({ group }: Revision): number {
    if (group === undefined) return Infinity;
    return this.#parts.groups.limits(group).maxRequests - (this.#running.get(group) ?? 0);
  }

  /** Rejects with `capacity_exceeded` if the group has all the calls that it may. */
  async meter(revision: Revision, acquire: () => Slot | Promise<Slot>): Promise<MeteredSlot> {
    const { events, clock } = this.#parts;
    const calledAt = clock.now();
    const leaveGroup = this.#enterGroup(revision);
    const pending = (async () => acquire())();
    const slot = await pending.catch((error: unknown) => {
      leaveGroup();
      throw error;
    });
    const { state } = slot;
    const grantedAt = clock.now();
    const { from: startedFrom = 0, until: startedUntil = 0 } = state.lastStart ?? {};
    let isHeld = true;
    let recordedAt: number | undefined;
    const record = (heldMs: number, fault?: AddressFault): void => {
      // Only the first call on a slot has waited for it.
      const isFirst = recordedAt === undefined;
      recordedAt = clock.now();
      events.emit("leaseEnded", {
        ...attributionOf(revision, state.affinityKey),
        pod: state.service.kind === "pod" ? state.service.object : undefined,
        waitedMs: isFirst ? grantedAt - calledAt : 0,
        coldStartMs: isFirst ? Math.max(0, startedUntil - Math.max(calledAt, startedFrom)) : 0,
        heldMs,
        outcome: fault ?? "released",
      });
    };
    return {
      state,
      recordCall: record,
      release(fault, heldMs = clock.now() - (recordedAt ?? grantedAt)) {
        if (!isHeld) return;
        isHeld = false;
        leaveGroup();
        slot.release();
        if (fault || recordedAt === undefined) record(heldMs, fault);
      },
    };
  }

  #enterGroup({ group, function: fn }: Revision): () => void {
    if (group === undefined) return () => {};
    const running = this.#running.get(group) ?? 0;
    if (running >= this.#parts.groups.limits(group).maxRequests) {
      throw new ExecutorError(`its group already has ${running} calls, which is its limit`, {
        code: "capacity_exceeded",
        phase: "queue",
        object: describeObject("Function", fn),
        retryable: true,
        retryAfterMs: 1000,
      });
    }
    this.#running.set(group, running + 1);
    return () => {
      const left = this.#running.get(group)! - 1;
      if (left > 0) this.#running.set(group, left);
      else this.#running.delete(group);
    };
  }
}
