import { abortable, onAbort } from "@fnexec/core";
import type { Clock, Timer } from "@fnexec/core";
import { connect, constants } from "node:http2";
import type { ClientHttp2Session, ClientHttp2Stream } from "node:http2";
import { PassThrough } from "node:stream";
import type { TLSSocket } from "node:tls";
import { IDLE_CONNECTION_MS } from "./agent.js";
import type { Incoming, Outgoing } from "./messages.js";

const MIB = 1024 * 1024;
/** The most that is buffered for a reader that has paused. It holds no other stream up. */
const STREAM_WINDOW_BYTES = MIB;
const CONNECTION_WINDOW_BYTES = 16 * MIB;
/** Past this, Node refuses new streams. Its default of 10 is less than a burst of large writes. */
const SESSION_MEMORY_MIB = 1024;
/** A connection runs out of stream ids at 2^31. */
const LAST_STREAM_ID = 2 ** 30;

/** Silence is counted in checks, so that one long turn of our own event loop counts only once. */
const CHECK_MS = 5000;
const PING_AFTER_CHECKS = 2;
const DEAD_AFTER_CHECKS = 5;

/** Why a request got no response. */
export class StreamFailure extends Error {
  constructor(
    override readonly cause: Error,
    /** `refused`: the server did not act on it. `raced`: its connection had worked, and was lost. */
    readonly kind: "refused" | "raced" | "failed",
  ) {
    super(cause.message);
  }
}

/** One HTTP/2 connection. It holds the process open only while it has streams. */
export class Http2Connection {
  readonly #session: ClientHttp2Session;
  readonly #socket: TLSSocket;
  readonly #clock: Clock;
  #streams = 0;
  /** `doubtful` when the last request was given up unanswered: the connection may be dead. */
  #health: "new" | "answering" | "doubtful" = "new";
  #isRetired = false;
  #check: Timer | undefined;

  /** Resolves when the server has said how many streams it allows. */
  static async open(server: URL, socket: TLSSocket, clock: Clock, signal: AbortSignal) {
    const session = connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW_BYTES },
      maxSessionMemory: SESSION_MEMORY_MIB,
    });
    const greeted = new Promise((resolve, reject) => {
      // The listener stays: a later error reaches each stream's own reader.
      session.once("remoteSettings", resolve).on("error", reject);
      session.once("close", () => reject(connectionReset()));
    });
    try {
      await abortable(greeted, signal);
      session.setLocalWindowSize(CONNECTION_WINDOW_BYTES);
      return new Http2Connection(session, socket, clock);
    } catch (error) {
      session.destroy();
      socket.destroy();
      throw error;
    }
  }

  private constructor(session: ClientHttp2Session, socket: TLSSocket, clock: Clock) {
    this.#session = session;
    this.#socket = socket;
    this.#clock = clock;
    session.setTimeout(IDLE_CONNECTION_MS);
    session.on("timeout", () => this.closeIfIdle()).unref();
  }

  /** False for good once it is retired, is lost, or the server has sent GOAWAY. */
  get isOpen(): boolean {
    return !this.#isRetired && !this.#session.closed && !this.#session.destroyed;
  }

  /** A server that allows no stream still gets one to queue, or we would connect without end. */
  get hasRoom(): boolean {
    return this.#streams < Math.max(1, this.#session.remoteSettings.maxConcurrentStreams ?? 0);
  }

  /** Takes a stream at once. Rejects with a `StreamFailure`, or with the signal's reason. */
  send({ method, path, headers, body }: Outgoing, signal: AbortSignal): Promise<Incoming> {
    const wasInUse = this.#health !== "new";
    const head = { ...headers, ":method": method, ":path": path };
    const stream = this.#session.request(head, { endStream: !body });
    if (body) stream.end(body);
    if (stream.id! > LAST_STREAM_ID) this.#isRetired = true;
    this.#beginStream();
    // An error is read from the stream when it closes.
    stream.on("error", () => {}).once("close", () => this.#endStream());
    return new Promise((resolve, reject) => {
      const stopListening = onAbort(signal, () => {
        this.#health = "doubtful";
        stream.close(constants.NGHTTP2_CANCEL);
        reject(signal.reason);
      });
      const fail = (): void => {
        stopListening();
        const isRefused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
        const kind = isRefused ? "refused" : wasInUse && !this.isOpen ? "raced" : "failed";
        reject(new StreamFailure(causeOfLoss(stream), kind));
      };
      stream.once("close", fail).once("response", (received) => {
        stopListening();
        stream.off("close", fail);
        this.#health = "answering";
        resolve(
          Object.assign(bodyOf(stream), { statusCode: received[":status"], headers: received }),
        );
      });
    });
  }

  closeIfIdle(): void {
    if (this.#streams === 0) this.#session.destroy();
  }

  /** Lets its streams finish, and then closes. */
  retire(): void {
    this.#isRetired = true;
    this.closeIfIdle();
  }

  #beginStream(): void {
    if (this.#streams++ > 0) return;
    this.#session.ref();
    this.#checkLater(this.#socket.bytesRead, 0);
  }

  #endStream(): void {
    if (--this.#streams > 0) return;
    this.#check?.cancel();
    this.#session.unref();
    if (this.#isRetired || this.#health === "doubtful") this.#session.destroy();
  }

  /** Pings a connection that has fallen silent, and fails its streams if it stays so. */
  #checkLater(bytesRead: number, silentChecks: number): void {
    this.#check = this.#clock.setTimer(() => {
      if (this.#session.destroyed) return;
      const silent = this.#socket.bytesRead > bytesRead ? 0 : silentChecks + 1;
      if (silent === DEAD_AFTER_CHECKS) {
        const error = new Error("it did not answer a ping");
        this.#session.destroy(Object.assign(error, { code: "ETIMEDOUT" }));
        return void this.#socket.destroy();
      }
      if (silent === PING_AFTER_CHECKS) this.#probe();
      this.#checkLater(this.#socket.bytesRead, silent);
    }, CHECK_MS);
  }

  /** Makes the server send something. */
  #probe(): void {
    // After GOAWAY, Node sends no ping. The server must acknowledge settings just the same.
    if (this.#session.closed) this.#session.settings({ enablePush: false });
    else this.#session.ping(() => {});
  }
}

/** A stream that is reset also ends, so its body needs a stream that tells the two apart. */
function bodyOf(stream: ClientHttp2Stream): PassThrough {
  const body = new PassThrough();
  stream.pipe(body, { end: false });
  stream.once("end", () => {
    if (!stream.rstCode && !stream.errored) body.end();
  });
  stream.once("close", () => {
    if (!body.writableEnded) body.destroy(causeOfLoss(stream));
  });
  // The error may come before the reader does, which then finds it in `errored`.
  body.on("error", () => {});
  body.once("close", () => stream.resume().close(constants.NGHTTP2_CANCEL));
  return body;
}

function causeOfLoss({ errored }: ClientHttp2Stream): Error {
  const { code = "" } = (errored ?? {}) as NodeJS.ErrnoException;
  return errored && !code.startsWith("ERR_HTTP2_") ? errored : connectionReset(errored?.message);
}

function connectionReset(message = "the connection was cut"): Error {
  return Object.assign(new Error(message), { code: "ECONNRESET" });
}
