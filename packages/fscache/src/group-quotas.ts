import type { Clock, ServiceState, Timer } from "@fnexec/core";
import { mayEvict } from "@fnexec/core/internal";

/** A pod serves for this long before a starving function may take its room. */
const TURN_MS = 5000;
/** Nothing says when a limit is raised, so it is read again at this interval while functions wait. */
const RECHECK_MS = 1000;

/** What a group needs of each of its functions. */
export interface GroupMember {
  /** Starts what it has been waiting to start. */
  settleAll(): void;
  /** Its own pods, as opposed to those of a Deployment. */
  pods(): ServiceState[];
  evict(service: ServiceState): void;
}

/** A member's part in its group's limit. */
export interface Usage {
  /** Pods that are starting, serving or draining. */
  pods: number;
  /** What it lacks room for. Only waiting callers justify evicting a pod. */
  wants: "nothing" | Need;
}

/** Who gets room first. A `starving` member has no pod for its callers without a key, or no pod at all. */
const NEEDS = ["starving", "callers", "floor"] as const;
type Need = (typeof NEEDS)[number];

/** One group's pod limit. Room goes to its functions in turn. */
class Quota {
  #pods = 0;
  readonly #podsByMember = new Map<GroupMember, number>();
  /** The members that lack room, oldest first. */
  readonly #waiting: Record<Need, Set<GroupMember>> = {
    starving: new Set(),
    callers: new Set(),
    floor: new Set(),
  };
  readonly #maxPods: () => number;
  readonly #clock: Clock;
  #recheck: Timer | undefined;
  /**
   * Set while room is being made or handed out: the member that it is for. The others see none, or an
   * evicted pod's function would take its room back. Their reports begin no round inside this one.
   */
  #turn: GroupMember | undefined;

  constructor(maxPods: () => number, clock: Clock) {
    this.#maxPods = maxPods;
    this.#clock = clock;
  }

  get room(): number {
    return this.#maxPods() - this.#pods;
  }

  roomFor(member: GroupMember): number {
    return this.#turn && this.#turn !== member ? 0 : this.room;
  }

  get isUnused(): boolean {
    return this.#pods === 0 && !this.#hasWaiting && !this.#turn;
  }

  report(member: GroupMember, { pods, wants }: Usage): void {
    const added = pods - (this.#podsByMember.get(member) ?? 0);
    this.#pods += added;
    if (pods > 0) this.#podsByMember.set(member, pods);
    else this.#podsByMember.delete(member);
    // A member that has just had its turn goes to the back of its line.
    for (const need of NEEDS) if (need !== wants || added > 0) this.#waiting[need].delete(member);
    if (wants !== "nothing") this.#waiting[wants].add(member);
    this.balance();
  }

  /** Gives free room to the members that wait, and evicts pods for those with callers. */
  balance(): void {
    if (this.#turn) return;
    for (const need of NEEDS) this.#serveLine(need);
    if (!this.#hasWaiting) this.#cancelRecheck();
    else {
      this.#recheck ??= this.#clock.setTimer(() => {
        this.#cancelRecheck();
        this.balance();
      }, RECHECK_MS);
    }
  }

  /** Evicts idle pods for a member that is about to start one. */
  makeRoomFor(member: GroupMember): void {
    if (!this.#turn) this.#inTurnOf(member, () => this.#evictIdle());
  }

  /** Evicts the longest idle pods until one more fits. Returns whether it does. */
  #evictIdle(): boolean {
    if (this.room > 0) return true;
    const idle = this.#allPods()
      .filter(({ pod }) => mayEvict(pod, "pressure"))
      .sort((a, b) => a.pod.lastUsedAt - b.pod.lastUsedAt);
    for (const { member, pod } of idle.slice(0, 1 - this.room)) member.evict(pod);
    return this.room > 0;
  }

  get #hasWaiting(): boolean {
    return NEEDS.some((need) => this.#waiting[need].size > 0);
  }

  #serveLine(need: Need): void {
    let turns = this.#waiting[need].size;
    for (const member of this.#waiting[need]) {
      if (turns-- === 0) return;
      const wasServed = this.#inTurnOf(member, () => {
        if (need !== "floor" && !this.#evictIdle() && need === "starving") this.#evictOldest();
        if (this.room <= 0) return false;
        member.settleAll();
        return true;
      });
      if (!wasServed) return;
    }
  }

  #inTurnOf(member: GroupMember, work: () => boolean): boolean {
    this.#turn = member;
    try {
      return work();
    } finally {
      this.#turn = undefined;
    }
  }

  /** Pods that are always busy or kept warm must not keep another function from having even one. */
  #evictOldest(): void {
    const all = this.#allPods();
    if (all.some(({ pod }) => pod.draining)) return;
    const [victim] = all
      .filter(
        ({ pod }) => mayEvict(pod, "starvation") && pod.addedAt + TURN_MS <= this.#clock.now(),
      )
      .sort((a, b) => a.pod.addedAt - b.pod.addedAt);
    victim?.member.evict(victim.pod);
  }

  #allPods() {
    return [...this.#podsByMember.keys()].flatMap((member) =>
      member.pods().map((pod) => ({ member, pod })),
    );
  }

  #cancelRecheck(): void {
    this.#recheck?.cancel();
    this.#recheck = undefined;
  }
}

/** The quotas of the groups that have pods, or wait for some. */
export class GroupQuotas {
  readonly #quotas = new Map<string, Quota>();
  readonly #maxPodsOf: (group: string) => number;
  readonly #clock: Clock;

  constructor(maxPodsOf: (group: string) => number, clock: Clock) {
    this.#maxPodsOf = maxPodsOf;
    this.#clock = clock;
  }

  room(group: string | undefined, member: GroupMember): number {
    if (group === undefined) return Infinity;
    return this.#quotas.get(group)?.roomFor(member) ?? this.#maxPodsOf(group);
  }

  report(group: string, member: GroupMember, usage: Usage): void {
    const quota = this.#quotas.get(group) ?? new Quota(() => this.#maxPodsOf(group), this.#clock);
    this.#quotas.set(group, quota);
    quota.report(member, usage);
    if (quota.isUnused) this.#quotas.delete(group);
  }

  /** One of the group's pods has fallen idle, so a function that waits may have its room. */
  balance(group: string): void {
    this.#quotas.get(group)?.balance();
  }

  makeRoomFor(group: string, member: GroupMember): void {
    this.#quotas.get(group)?.makeRoomFor(member);
  }
}
