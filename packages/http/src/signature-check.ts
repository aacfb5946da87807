import type { IncomingMessage } from "node:http";
import { deriveSigningKey, verifyRequest } from "@fnexec/core";
import type { Clock } from "@fnexec/core";
import { SIGNING_SERVICE } from "./wire-names.js";

/** Verifies Fission's internal authentication under any of several secrets. */
export class SignatureCheck {
  readonly #keys: Uint8Array[];
  readonly #clock: Clock;

  constructor(secrets: readonly string[], clock: Clock) {
    this.#keys = secrets.map((secret) => deriveSigningKey(secret, SIGNING_SERVICE));
    this.#clock = clock;
  }

  /** Whether the body is worth reading at all. */
  isClaimed(request: IncomingMessage): boolean {
    return request.headers["x-fission-auth-signature"] !== undefined;
  }

  holds(request: IncomingMessage & { originalUrl?: string }, body: Buffer): boolean {
    // Frameworks that cut a mount point off `url` keep what was sent in `originalUrl`.
    const path = request.originalUrl ?? request.url ?? "";
    const content = { method: request.method ?? "", path, body };
    return verifyRequest(this.#keys, content, request.headers, this.#clock.now());
  }
}
