import { messageOf } from "@fnexec/core";
import type { Timer } from "@fnexec/core";
import { checkGrant, checkRefusal, isWarm } from "../checks/answers.js";
import type { Action } from "../history.js";
import type { Instance, Term } from "./instance.js";
import type { PodFacts } from "./pod-facts.js";
import { ANSWER_BOUND_MS, FUNCTION_TIMEOUT_MS } from "./timeouts.js";
import type { World } from "./world.js";

const CHECK_OUT_LIFE_MS = FUNCTION_TIMEOUT_MS + 30_000;

type Request = Omit<Extract<Action, { do: "acquire" }>, "do">;

/** A slot that a caller was given. */
export interface Grant {
  term: Term;
  functionUid: string;
  address: string;
  /** The pod that the address stands for. Nothing for a Deployment's Service. */
  pod?: PodFacts;
  /** The pods that may have been meant, which for such a Service are several. */
  behind?: PodFacts[];
  /** The runtime's restarts, as far as the executor knew. */
  restarts?: number;
  /** Set if it was checked out by address. */
  expiresAt?: number;
  grantedAt?: number;
  releasedAt?: number;
  giveBack(): void;
}

export interface Waiter {
  instance: Instance;
  functionName: string;
  leaving: AbortController;
}

/** The executors' callers, with their own books of what they wait for and hold. */
export class Callers {
  readonly waiting = new Set<Waiter>();
  readonly #held = new Set<Grant>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  get held(): Grant[] {
    const now = this.#world.clock.now();
    return [...this.#held].filter(({ expiresAt = Infinity }) => expiresAt > now);
  }

  /** Resolves to the grant, or to the error. Never, if the executor crashes first. */
  async call(instance: Instance, functionName: string, request: Request): Promise<Grant | Error> {
    const { clock, journal } = this.#world;
    const waiter = { instance, functionName, leaving: new AbortController() };
    const expect = (check: string, withinMs: number): Timer =>
      instance.lifeline.isCut
        ? { cancel() {} }
        : clock.setTimer(() => {
            if (!instance.lifeline.isCut) {
              journal.fail(check, `a caller of ${functionName} still waits`);
            }
          }, withinMs);
    const deadline = isWarm(instance, functionName, request.affinityKey)
      ? expect("10 a warm call waits for nothing", 0)
      : expect("3 every caller is answered in time", ANSWER_BOUND_MS);
    if (request.abortAfterMs !== undefined) {
      clock.setTimer(() => this.abort(waiter), request.abortAfterMs);
    }
    this.waiting.add(waiter);
    try {
      const grant = await this.#ask(waiter, request);
      journal.note(`${instance.name} grants ${functionName} at ${grant.address}`);
      if (!instance.lifeline.isCut) checkGrant(this.#world, grant);
      grant.grantedAt = clock.now();
      this.#held.add(grant);
      if (request.holdMs !== undefined) clock.setTimer(() => this.release(grant), request.holdMs);
      return grant;
    } catch (error) {
      journal.note(`${instance.name} refuses ${functionName}: ${messageOf(error)}`);
      checkRefusal(this.#world, error, waiter.leaving.signal);
      return error as Error;
    } finally {
      deadline.cancel();
      this.waiting.delete(waiter);
    }
  }

  abort({ leaving }: Waiter): void {
    leaving.abort(new Error("the caller left"));
  }

  release(grant: Grant): void {
    const { term, address } = grant;
    if (!this.#held.has(grant)) return;
    this.#world.journal.note(`a caller releases ${address}`);
    // A check-in names no slot, so it frees the oldest at that address, whoever holds that.
    const oldest = this.#checkedOutAt(grant).find((it) => this.#isRecorded(it));
    if (grant.expiresAt !== undefined && oldest) this.#held.delete(oldest);
    else this.#held.delete(grant);
    if (term.instance.lifeline.isCut) return;
    grant.releasedAt = this.#world.clock.now();
    term.released.push(grant);
    grant.giveBack();
  }

  /** Leaves the slots that were checked out: their callers vanish without a word. */
  releaseLeases(): void {
    for (const grant of this.#held) if (grant.expiresAt === undefined) this.release(grant);
  }

  tap(grant: Grant): void {
    const { instance } = grant.term;
    if (
      instance.lifeline.isCut ||
      !instance.executor.addresses.tap(grant.address, grant.functionUid)
    ) {
      return;
    }
    const expiresAt = this.#world.clock.now() + CHECK_OUT_LIFE_MS;
    for (const other of this.#checkedOutAt(grant)) if (other.pod) other.expiresAt = expiresAt;
  }

  #checkedOutAt({ term, address, functionUid }: Grant): Grant[] {
    return this.held.filter(
      (it) =>
        it.expiresAt !== undefined &&
        it.term === term.instance.term &&
        it.address === address &&
        it.functionUid === functionUid,
    );
  }

  #isRecorded({ term, pod, restarts }: Grant): boolean {
    return [...term.services].some(({ service }) => service.id === `${pod?.uid}/${restarts}`);
  }

  async #ask({ instance, functionName, leaving }: Waiter, request: Request): Promise<Grant> {
    const { executor } = instance;
    const options = { signal: leaving.signal, affinityKey: request.affinityKey };
    if (!request.byAddress) {
      const lease = await executor.acquire(functionName, options);
      const functionUid = lease.headers["x-fission-function-uid"]!;
      // Twice, since that must be harmless.
      const giveBack = (): void => (lease.release(), lease.release());
      return { term: instance.term, functionUid, address: lease.address, giveBack };
    }
    const {
      address,
      leased,
      function: fn,
    } = await executor.addresses.checkOut(functionName, options);
    return {
      term: instance.term,
      functionUid: fn.uid,
      address,
      expiresAt: this.#world.clock.now() + (leased ? CHECK_OUT_LIFE_MS : 0),
      giveBack: () => executor.addresses.checkIn(address, fn.uid),
    };
  }
}
