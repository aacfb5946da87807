import type { IncomingMessage } from "node:http";
import type { UnderlyingSource } from "node:stream/web";
import { endToEnd, headersOf } from "./headers.js";

/** A body up to this size ends by itself, and so frees its slot, whether or not it is read. */
const READ_AHEAD_BYTES = 64 * 1024;
const BODILESS = new Set([204, 205, 304]);

/** Wraps a Node response. `onEnd` runs, perhaps repeatedly, when the body has ended, failed or been cancelled. */
export function toWebResponse(
  message: IncomingMessage,
  options: { isHead: boolean; onEnd(): void; explain(error: unknown): unknown },
): Response {
  const { statusCode: status = 502 } = message;
  const headers = endToEnd(headersOf(message));
  message.once("close", () => options.onEnd());
  if (options.isHead || BODILESS.has(status)) {
    message.on("error", () => {}).resume();
    options.onEnd();
    return new Response(null, { status, headers });
  }

  let isOpen = true;
  const source: UnderlyingSource<Uint8Array> = {
    start(controller) {
      message.on("data", (chunk: Buffer) => {
        if (!isOpen) return;
        controller.enqueue(chunk);
        if (controller.desiredSize! < 0) message.pause();
      });
      message.once("end", () => {
        options.onEnd();
        if (isOpen) controller.close();
      });
      message.on("error", (error) => controller.error(options.explain(error)));
    },
    pull: () => void message.resume(),
    cancel() {
      isOpen = false;
      message.destroy();
      options.onEnd();
    },
  };
  const body = new ReadableStream(
    source,
    new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }),
  );
  return new Response(body, { status, headers });
}
