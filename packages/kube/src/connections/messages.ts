import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";

/** A request as either version of HTTP sends it. */
export interface Outgoing {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: Buffer | undefined;
  /** Whether sending it twice has the same effect and reply as sending it once. */
  idempotent: boolean;
}

/** A response whose body is still to be read. If the other side cuts it, it fails with `ECONNRESET`. */
export interface Incoming extends Readable {
  statusCode?: number | undefined;
  headers: IncomingHttpHeaders;
  /** Its connection, unless it shares one. */
  socket?: Socket;
}
