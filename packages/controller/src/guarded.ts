import type { Logger } from "@fnexec/core";

/** Runs code that a user supplied. If it throws, that is logged and the result is nothing. */
export function guarded<T>(logger: Logger, what: string, callback: () => T): T | undefined {
  try {
    return callback();
  } catch (err) {
    logger.error({ err }, `${what} threw`);
    return undefined;
  }
}
