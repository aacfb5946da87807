import type { ClientRequest, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { AddressFault } from "../contracts/func-svc.js";
import type { Timer } from "../ports/clock.js";
import { connectionFailed, ranTooLong, timedOut, uploadFailed } from "./call-errors.js";
import type { CallPorts, OutgoingRequest, ProxyTarget, Receiver } from "./call-types.js";
import { whenConnected } from "./dial.js";
import type { Reuse } from "./dial.js";
import { requestHeadFor } from "./request-head.js";
import { Upload } from "./upload.js";

/** The idempotent methods that are also safe: functions seldom make PUT or DELETE repeatable. */
const REPLAYABLE = new Set(["GET", "HEAD", "OPTIONS"]);

export interface AttemptPlan {
  ports: CallPorts;
  target: ProxyTarget;
  request: OutgoingRequest;
  receiver: Receiver;
  dialTimeoutMs: number;
  /** Ends the attempt in place of the receiver's `onError`, if nothing was sent. */
  onDialFailure(cause: unknown): void;
}

/**
 * - `dialling`: the pod has been sent nothing.
 * - `waiting`: the pod may have the request, and has not answered.
 * - `redialling`: an idle connection broke under the request, which will go once more on a new one.
 * - `receiving`: the response has begun.
 * - `over`: the lease has been given back, or handed to the receiver.
 */
type AttemptState = "dialling" | "waiting" | "redialling" | "receiving" | "over";

/** One try at a call, under one lease, which it always gives back. */
export class Attempt {
  readonly #plan: AttemptPlan;
  #state: AttemptState = "dialling";
  /** Undefined once the caller has left, or has been told of a timeout. */
  #receiver: Receiver | undefined;
  #request: ClientRequest | undefined;
  #response: IncomingMessage | undefined;
  #upload: Upload | undefined;
  /** Limits the wait for the response, and after that each wait for the caller to read on. */
  #deadline: Timer | undefined;
  /** Limits the whole call, from when the request sets out, if the function has such a limit. */
  #durationLimit: Timer | undefined;
  /** The connection to the pod, after it has switched protocols. */
  #tunnel: Socket | undefined;

  constructor(plan: AttemptPlan) {
    this.#plan = plan;
    this.#receiver = plan.receiver;
  }

  start(): void {
    this.#dial(this.#plan.target.lease.kind === "pod" ? "always" : "briefly");
  }

  /** Goes on with a body that the receiver paused. */
  resume(): void {
    if (this.#state !== "receiving") return;
    this.#deadline?.cancel();
    this.#response!.resume();
  }

  /**
   * The caller has left. A pod that has the whole request goes on working whether or not anyone
   * listens, so its slot stays taken until it answers or times out.
   */
  abandon(): void {
    this.#receiver = undefined;
    const isPodWorking = this.#state === "waiting" && (this.#upload?.isComplete ?? true);
    if (!isPodWorking) this.#cutOff();
  }

  #dial(reuse: Reuse): void {
    const { ports, target, request: outgoing, receiver, dialTimeoutMs } = this.#plan;
    const connection = receiver.onUpgrade ? "upgrade" : "keep-alive";
    let request: ClientRequest;
    try {
      const head = requestHeadFor(outgoing, target.lease, connection);
      request = ports.open(target.lease.address, head, reuse);
    } catch (cause) {
      return this.#fail(connectionFailed(target, cause));
    }
    this.#request = request;
    // Node would silently drop the headers past a default count. Their size is limited already.
    request.maxHeadersCount = 0;
    // A server that refuses an upgrade may read no further request from that connection.
    if (connection === "upgrade") request.shouldKeepAlive = false;
    request
      .on("information", (information) => this.#receiver?.onInformation?.(information))
      .on("response", (response) => this.#receive(response))
      .on("upgrade", (response, socket, head) => this.#switchProtocols(response, socket, head))
      .on("error", (error) => this.#request === request && this.#onConnectionError(error));
    whenConnected(request, ports.clock, dialTimeoutMs, () => this.#send(request));
  }

  #send(request: ClientRequest): void {
    if (this.#state === "over") return;
    const { ports, target, request: outgoing } = this.#plan;
    this.#state = "waiting";
    this.#deadline ??= ports.clock.setTimer(() => this.#onTimeout(), target.lease.timeoutMs);
    const { maxDurationMs } = target.lease;
    if (maxDurationMs) {
      this.#durationLimit ??= ports.clock.setTimer(() => this.#onDurationLimit(), maxDurationMs);
    }
    const { body } = outgoing;
    if (body === undefined || body instanceof Uint8Array) return void request.end(body);
    const whole = body.takeWhole?.();
    if (whole) return void request.end(whole);
    const fail = (cause: unknown): void => this.#fail(uploadFailed(target, cause));
    try {
      this.#upload = new Upload(body, request, ports.clock, fail);
    } catch (cause) {
      fail(cause);
    }
  }

  #onConnectionError(error: NodeJS.ErrnoException): void {
    const { target } = this.#plan;
    if (this.#state === "dialling") {
      this.#cutOff(target.lease.kind === "pod" ? "unreachable" : undefined);
      this.#plan.onDialFailure(error);
    } else if (this.#state === "redialling") {
      this.#fail(connectionFailed(target, error), "unreachable");
    } else if (this.#mayReplay(error)) {
      this.#state = "redialling";
      this.#dial("never");
    } else if (!this.#response?.complete) {
      this.#fail(connectionFailed(target, error));
    }
  }

  /**
   * A pod may close an idle connection just as a request sets out. The replay goes on a new
   * connection, so there is one at most. Through a Service there is none: it could reach another pod.
   */
  #mayReplay({ code }: NodeJS.ErrnoException): boolean {
    const { target, request } = this.#plan;
    const wasIdleConnectionClosed =
      this.#state === "waiting" &&
      this.#request!.reusedSocket &&
      (code === "ECONNRESET" || code === "EPIPE");
    const isReplayable = REPLAYABLE.has(request.method) && !request.body;
    return (
      wasIdleConnectionClosed && isReplayable && target.lease.kind === "pod" && !!this.#receiver
    );
  }

  /** The caller hears of the timeout now. The pod is blamed only once it has had all of that time. */
  #onTimeout(): void {
    const { ports, target, receiver } = this.#plan;
    const since = this.#upload ? this.#upload.waitingForPodSince : -Infinity;
    if (since === undefined) {
      return this.#fail(timedOut(target, "the request's body did not arrive"));
    }

    const what = receiver.onUpgrade ? "no answer to the websocket handshake" : "no response";
    const leftMs = since + target.lease.timeoutMs - ports.clock.now();
    if (leftMs <= 0) return this.#fail(timedOut(target, what), "unresponsive");
    this.#deadline = ports.clock.setTimer(() => this.#onTimeout(), leftMs);
    this.#upload?.stop();
    this.#takeReceiver()?.onError(timedOut(target, what));
  }

  /** The pod may still be running the call, unless it has answered in full or lacks the request. */
  #onDurationLimit(): void {
    const { target } = this.#plan;
    if (this.#tunnel) {
      target.lease.fail("unresponsive");
      this.#tunnel.destroy();
      return;
    }
    const isCallerLate = this.#response
      ? this.#response.complete
      : this.#upload !== undefined && this.#upload.waitingForPodSince === undefined;
    this.#fail(ranTooLong(target), isCallerLate ? undefined : "unresponsive");
  }

  #receive(response: IncomingMessage): void {
    const { target } = this.#plan;
    response.on("error", (error) => this.#fail(connectionFailed(target, error)));
    if (!this.#receiver) return this.#cutOff();
    this.#state = "receiving";
    this.#response = response;
    this.#deadline?.cancel();
    response.on("data", (chunk: Buffer) => this.#pass(chunk)).on("end", () => this.#complete());
    try {
      if (response.statusCode! < 200) throw new Error(`it answered ${response.statusCode}`);
      this.#receiver.onResponse(response);
    } catch (cause) {
      this.#fail(connectionFailed(target, cause));
    }
  }

  #pass(chunk: Buffer): void {
    if (this.#receiver?.onData(chunk) !== false || this.#state !== "receiving") return;
    const { ports, target } = this.#plan;
    const giveUp = (): void =>
      this.#fail(timedOut(target, "the caller read no more of the response"));
    this.#response!.pause();
    this.#deadline = ports.clock.setTimer(giveUp, target.lease.timeoutMs);
  }

  #complete(): void {
    // A pod that has answered in full needs no more of an upload, and its connection is spoilt.
    if (this.#upload && !this.#upload.isComplete) this.#cutOff();
    else this.#release();
    this.#takeReceiver()?.onEnd(this.#response!.rawTrailers);
  }

  #switchProtocols(response: IncomingMessage, socket: Socket, head: Buffer): void {
    const { target } = this.#plan;
    if (!this.#receiver?.onUpgrade) {
      socket.destroy();
      const cause = new Error("the function switched protocols; use acquire for that");
      return this.#fail(connectionFailed(target, cause));
    }
    this.#state = "over";
    this.#deadline?.cancel();
    this.#tunnel = socket;
    if (this.#durationLimit) socket.once("close", () => this.#durationLimit!.cancel());
    socket.unshift(head);
    this.#takeReceiver()!.onUpgrade!(response, socket, target.lease);
  }

  #fail(error: unknown, fault?: AddressFault): void {
    if (this.#state === "over") return;
    this.#cutOff(fault);
    this.#takeReceiver()?.onError(error);
  }

  #cutOff(fault?: AddressFault): void {
    if (this.#state === "over") return;
    this.#release(fault);
    this.#upload?.stop();
    this.#request?.destroy();
  }

  #release(fault?: AddressFault): void {
    if (this.#state === "over") return;
    this.#state = "over";
    this.#deadline?.cancel();
    this.#durationLimit?.cancel();
    const { lease } = this.#plan.target;
    if (fault) lease.fail(fault);
    else lease.release();
  }

  /** The receiver hears of one ending only. */
  #takeReceiver(): Receiver | undefined {
    const receiver = this.#receiver;
    this.#receiver = undefined;
    return receiver;
  }
}
