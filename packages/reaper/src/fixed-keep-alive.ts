import type { KeepAlivePolicy } from "@fnexec/core";

/** Keeps a service for its function's idle timeout, and never pre-warms. The default policy. */
export function fixedKeepAlive(): KeepAlivePolicy {
  return { plan: (_key, idleMs) => [{ fromMs: 0, untilMs: idleMs }] };
}
