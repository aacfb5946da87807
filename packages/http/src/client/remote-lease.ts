import type { AddressFault, Clock, Lease, Timer } from "@fnexec/core";
import { MAX_REPORTED_CALLS, WATCH_MS } from "../lease-messages.js";
import type { CallReport, LeaseGrant } from "../lease-messages.js";
import type { Replica } from "./replica.js";

/** An idle lease is kept for this long. Calls that follow each other more closely are steady. */
export const LINGER_MS = 250;
/**
 * A lease is reused only for this long after a request that its grantor confirmed it in. That spans
 * two watches, and is far less than it takes a lease to expire or a silent leader to be replaced.
 */
const TRUST_MS = 3 * WATCH_MS;

export interface RemoteLeaseOptions {
  grant: LeaseGrant;
  grantor: Replica;
  /** When the request for it was sent. */
  askedAt: number;
  clock: Clock;
  /** A call has ended. Unless it was released, the lease now waits for the next. */
  onCallEnded(fault: AddressFault | undefined): void;
  /** It must go back to its grantor. Called once. */
  onRelease(fault: AddressFault | undefined, calls: CallReport | undefined): void;
}

/** One lease from the leader. It serves one call, or one after the other if it is reusable. */
export class RemoteLease {
  readonly grant: LeaseGrant;
  readonly grantor: Replica;
  readonly #options: RemoteLeaseOptions;
  /** The calls that have ended, and that the grantor is not known to have heard of. */
  readonly #unreported: CallReport = { first: 0, heldMs: [] };
  #isRecalled: boolean;
  #confirmedAt: number;
  /** The running call, or the timer that ends the lease's idleness. Neither once it is released. */
  #use: { call: Lease } | { linger: Timer } | undefined;

  constructor(options: RemoteLeaseOptions) {
    this.grant = options.grant;
    this.grantor = options.grantor;
    this.#options = options;
    this.#isRecalled = !options.grant.isReusable;
    this.#confirmedAt = options.askedAt;
  }

  get isIdle(): boolean {
    return this.#use !== undefined && "linger" in this.#use;
  }

  /** Whether another call may begin on it, once none is running. */
  get isReusable(): boolean {
    const isTrusted = this.#options.clock.now() < this.#confirmedAt + TRUST_MS;
    return isTrusted && !this.#isRecalled && this.#unreported.heldMs.length < MAX_REPORTED_CALLS;
  }

  /** Returns the caller's own lease, which ends with this call. */
  beginCall(): Lease {
    const { id: _id, isReusable: _isReusable, ...details } = this.grant;
    const beganAt = this.#options.clock.now();
    const end = (fault?: AddressFault): void => {
      if (this.#use === use) this.#endCall(beganAt, fault);
    };
    const use = { call: { ...details, release: () => end(), fail: end } };
    this.#stopLingering();
    this.#use = use;
    return use.call;
  }

  /** Releases it now if it is idle, and otherwise when its call ends. */
  recall(): void {
    this.#isRecalled = true;
    if (this.isIdle) this.#release(undefined);
  }

  /** Releases it now, even if a call is running. */
  close(): void {
    this.recall();
    if (this.#use && "call" in this.#use) this.#use.call.release();
  }

  report(): CallReport {
    return { first: this.#unreported.first, heldMs: [...this.#unreported.heldMs] };
  }

  /** The grantor has answered a request that was sent at `sentAt` with this report. */
  confirm(report: CallReport, sentAt: number): void {
    this.#unreported.first += report.heldMs.length;
    this.#unreported.heldMs.splice(0, report.heldMs.length);
    this.#confirmedAt = sentAt;
  }

  #endCall(beganAt: number, fault: AddressFault | undefined): void {
    const { clock } = this.#options;
    this.#unreported.heldMs.push(Math.round((clock.now() - beganAt) * 1000) / 1000);
    if (fault || !this.isReusable) this.#release(fault);
    else this.#use = { linger: clock.setTimer(() => this.recall(), LINGER_MS) };
    this.#options.onCallEnded(fault);
  }

  #release(fault: AddressFault | undefined): void {
    this.#stopLingering();
    this.#use = undefined;
    this.#options.onRelease(fault, this.grant.isReusable ? this.report() : undefined);
  }

  #stopLingering(): void {
    if (this.#use && "linger" in this.#use) this.#use.linger.cancel();
  }
}
