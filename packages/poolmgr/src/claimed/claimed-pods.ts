import { EventEmitter } from "node:events";
import { ownerOf } from "@fnexec/core";
import type { Pod } from "@fnexec/core";
import { MultiMap } from "@fnexec/core/internal";
import { marks } from "../pods/marks.js";
import { ClaimedPod } from "./claimed-pod.js";
import type { ClaimedPodEvents, ClaimedPodParts, PodUse } from "./claimed-pod.js";

/** Finds the claimed pods. Each is known from when it is taken or adopted until it is released. */
export class ClaimedPods {
  readonly events = new EventEmitter<ClaimedPodEvents>();
  readonly #parts: ClaimedPodParts;
  readonly #byUid = new Map<string, ClaimedPod>();
  /** The pods that have not left, by the UIDs of their Environment and of their function. */
  readonly #byOwner = new MultiMap<ClaimedPod>();

  constructor(parts: Omit<ClaimedPodParts, "events">) {
    this.#parts = { ...parts, events: this.events };
    this.events.on("left", (claimed) => {
      this.#byOwner.delete(claimed.environmentUid, claimed);
      this.#byOwner.delete(claimed.use.ownerUid, claimed);
    });
    this.events.on("released", ({ pod }) => this.#byUid.delete(pod.metadata.uid));
  }

  get(podUid: string): ClaimedPod | undefined {
    return this.#byUid.get(podUid);
  }

  all(): Iterable<ClaimedPod> {
    return this.#byUid.values();
  }

  /** The pods of a function or an Environment that are loading or in service. */
  of(ownerUid: string): ReadonlySet<ClaimedPod> {
    return this.#byOwner.get(ownerUid);
  }

  isDeletingIn(environmentUid: string): boolean {
    return [...this.all()].some(
      (it) => it.state === "deleting" && it.environmentUid === environmentUid,
    );
  }

  /** Adds a pod in the state `loading`. The defaults are for an adopted pod, and come from its marks. */
  add(
    pod: Pod,
    use = this.#useOf(pod),
    inputs = pod.metadata.annotations?.[marks.inputs],
  ): ClaimedPod {
    const claimed = new ClaimedPod(this.#parts, pod, use, inputs);
    this.#byUid.set(pod.metadata.uid, claimed);
    this.#byOwner.add(claimed.environmentUid, claimed);
    this.#byOwner.add(use.ownerUid, claimed);
    return claimed;
  }

  stop(): void {
    for (const claimed of this.all()) claimed.cancelTimer();
  }

  #useOf(pod: Pod): PodUse {
    const { naming } = this.#parts.host;
    const fn = ownerOf(naming, "function", pod);
    if (fn) return { kind: "dedicated", ownerUid: fn.uid };
    return { kind: "shared", ownerUid: ownerOf(naming, "environment", pod)?.uid ?? "" };
  }
}
