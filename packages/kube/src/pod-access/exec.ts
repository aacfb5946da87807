import { once } from "node:events";
import type { ClientRequest, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { PassThrough, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { KubeError, abortable, keyOf, kinds, messageOf, onAbort } from "@fnexec/core";
import type { ContainerRef, ExecOptions, RunningCommand } from "@fnexec/core";
import { CommandStreams, inputChunks } from "@fnexec/core/internal/pod-access";
import type { OutputName } from "@fnexec/core/internal/pod-access";
import type { Exec, KubeConfig, V1Status } from "@kubernetes/client-node";
import { TCP_KEEP_ALIVE_MS } from "../connections/agent.js";
import { objectPath } from "../api-path.js";
import type { Route, Transport } from "../transport.js";

type WebSocket = Awaited<ReturnType<Exec["exec"]>>;

/** Earlier protocols cannot end a command's input without ending its output too. */
const PROTOCOL_WITH_END_OF_INPUT = "v5.channel.k8s.io";
const INPUT_FRAME_BYTES = 32 * 1024;

/** Resolves once the API server has accepted the command. */
export async function execInContainer(
  transport: Transport,
  target: ContainerRef,
  options: ExecOptions,
): Promise<RunningCommand> {
  // The library builds the same path, but does not check the names in it.
  const path = objectPath(kinds.Pod, target.pod, "exec");
  // Importing it takes about a second and 70 MB.
  const { Exec } = await import("@kubernetes/client-node");
  const what = `exec in Pod ${keyOf(target.pod)}`;
  const session = new ExecSession(what, target, options, transport.closed);
  const request = { what, lane: "pods", method: "GET", path, signal: options.signal } as const;
  try {
    await transport.upgrade(request, (route, signal) => session.connect(Exec, route, signal));
  } catch (error) {
    session.streams.fail(error);
    throw error;
  }
  return session.streams.command;
}

/**
 * One command's websocket. The library speaks the protocol. This adds what it lacks: back-pressure
 * both ways, the server's reason for a refusal, and an ending for a connection that breaks.
 */
class ExecSession {
  readonly streams: CommandStreams;
  readonly #what: string;
  readonly #target: ContainerRef;
  readonly #options: ExecOptions;
  #websocket!: WebSocket;
  #socket!: Socket;

  constructor(what: string, target: ContainerRef, options: ExecOptions, closed: AbortSignal) {
    this.#what = what;
    this.#target = target;
    this.#options = options;
    this.streams = new CommandStreams(options.signal);
    const stopListening = onAbort(closed, () => this.streams.fail(closed.reason));
    onAbort(this.streams.ended, stopListening);
  }

  /** Resolves to the server's answer if that is a refusal, after which it may be called again. */
  connect(
    Library: typeof Exec,
    { server, ...connection }: Route,
    signal: AbortSignal,
  ): Promise<IncomingMessage | undefined> {
    const { pod, container } = this.#target;
    const input = this.#options.stdin === undefined ? null : new PassThrough();
    const answered = new Promise<IncomingMessage | undefined>((resolve, reject) => {
      const finishRequest = (request: ClientRequest, websocket: WebSocket): void => {
        if (input) request.setHeader("Sec-WebSocket-Protocol", PROTOCOL_WITH_END_OF_INPUT);
        websocket.once("unexpected-response", (_, refusal) => resolve(refusal));
        this.#attach(websocket);
        request.end();
      };
      const config = {
        getCurrentCluster: () => ({ server }),
        applyToHTTPSOptions: (options: object) =>
          Object.assign(options, connection, { finishRequest, perMessageDeflate: false }),
      };
      const [stdout, stderr] = [this.#output("stdout"), this.#output("stderr")];
      const command = [...this.#options.command];
      const finish = (status: V1Status): void => this.#finish(status);
      new Library(config as unknown as KubeConfig)
        .exec(pod.namespace, pod.name, container, command, stdout, stderr, input, false, finish)
        .then(
          () => {
            if (input) this.#feed(input).catch((error: unknown) => this.streams.fail(error));
            resolve(undefined);
          },
          // The library rejects with the websocket's event, which holds the error.
          (event: { error?: unknown }) => reject(event.error ?? event),
        );
    });
    return abortable(answered, signal);
  }

  #attach(websocket: WebSocket): void {
    this.#websocket = websocket;
    onAbort(this.streams.ended, () => queueMicrotask(() => websocket.terminate()));
    websocket.once("upgrade", ({ socket }) => {
      this.#socket = socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
      readOnAfterWriteErrors(socket);
    });
    websocket.once("open", () => {
      const broke = (cause?: unknown): void => {
        const reason = cause ? messageOf(cause) : "it closed before the command ended";
        const message = `${this.#what}: the connection broke: ${reason}`;
        this.streams.fail(new KubeError("unreachable", message, { cause }));
      };
      websocket.on("error", broke).once("close", () => broke());
      // The library throws on a frame that it does not know, which would end the process.
      const deliver = websocket.onmessage!;
      websocket.onmessage = (event) => {
        try {
          if (!this.streams.ended.aborted) deliver(event);
        } catch (cause) {
          broke(cause);
        }
      };
    });
  }

  #output(name: OutputName): Writable {
    return new Writable({
      write: (chunk: Buffer, _encoding, done) => {
        if (!this.streams.write(name, chunk) && !this.#websocket.isPaused) {
          this.#websocket.pause();
          void this.streams.whenRoom().then(() => this.#websocket.resume());
        }
        done();
      },
    });
  }

  /** The library sends all that reaches `input` at once, so this waits for the socket itself. */
  async #feed(input: PassThrough): Promise<void> {
    const { ended } = this.streams;
    for await (const chunk of inputChunks(this.#options.stdin, INPUT_FRAME_BYTES)) {
      if (ended.aborted) return;
      if (!input.write(chunk)) await once(input, "drain", { signal: ended });
      // A program may end without reading all of its input. The websocket reports how it ended,
      // for which it needs a turn of the event loop.
      if (this.#socket.writableNeedDrain) {
        await once(this.#socket, "drain", { signal: ended }).catch(() => {});
      }
      await setImmediate();
    }
    input.end();
  }

  #finish({ status, message, details }: V1Status): void {
    const exitCode = details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
    if (status === "Success") this.streams.exit(0);
    else if (exitCode) this.streams.exit(Number(exitCode));
    else this.streams.fail(new KubeError("invalid", `${this.#what}: ${message}`));
  }
}

/**
 * The server resets a connection whose input it left unread, just after it has sent the exit status.
 * Node would close the socket at the next write, with that status unread. Reading finds the reset too.
 */
function readOnAfterWriteErrors(socket: Socket): void {
  const [write, writev] = [socket._write.bind(socket), socket._writev!.bind(socket)];
  socket._write = (chunk, encoding, done) => write(chunk, encoding, () => done());
  socket._writev = (chunks, done) => writev(chunks, () => done());
}
