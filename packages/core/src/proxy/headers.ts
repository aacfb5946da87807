import type { IncomingMessage } from "node:http";

export type HeaderList = [name: string, value: string][];

const HOP_BY_HOP = new Set([
  "connection",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** Names are lowercased, and repeated headers stay apart. */
export function headersOf({ rawHeaders }: IncomingMessage): HeaderList {
  return rawHeaders.flatMap((name, index): HeaderList =>
    index % 2 === 0 ? [[name.toLowerCase(), rawHeaders[index + 1]!]] : [],
  );
}

/** Drops the headers that describe one connection, including those that `Connection` names. */
export function endToEnd(headers: HeaderList): HeaderList {
  const named = headers
    .filter(([name]) => name === "connection")
    .flatMap(([, value]) => value.split(",").map((token) => token.trim().toLowerCase()));
  return headers.filter(([name]) => !HOP_BY_HOP.has(name) && !named.includes(name));
}
