import { invalidOption } from "@fnexec/core";
import type { ExecutorEvents, Logger, Unsubscribe } from "@fnexec/core";
import { callSafely } from "@fnexec/core/internal";
import { EventEmitter } from "eventemitter3";

const NAMES: Record<keyof ExecutorEvents, true> = {
  state: true,
  coldStart: true,
  waited: true,
  leaseEnded: true,
  podEnded: true,
  serviceAdded: true,
  serviceRemoved: true,
  functionFailed: true,
  functionRemoved: true,
  functionService: true,
  warmWindowChanged: true,
  poolReaped: true,
  orphan: true,
  warning: true,
};

export type Emitter = Pick<EventBus, "emit">;

/** Typed events whose listeners cannot harm the emitter or each other. */
export class EventBus {
  readonly #emitter = new EventEmitter();
  readonly #logger: Logger;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  on<Name extends keyof ExecutorEvents>(
    name: Name,
    listener: (event: ExecutorEvents[Name]) => unknown,
  ): Unsubscribe {
    if (!Object.hasOwn(NAMES, name)) {
      throw invalidOption(
        "on",
        name,
        `is not an event; there are ${Object.keys(NAMES).join(", ")}`,
      );
    }
    const report = (err: unknown): void =>
      this.#logger.error({ err, event: name }, "an event listener threw");
    const guarded = (event: ExecutorEvents[Name]): unknown =>
      callSafely(() => listener(event), report);
    this.#emitter.on(name, guarded);
    return () => void this.#emitter.off(name, guarded);
  }

  hasListener(name: keyof ExecutorEvents): boolean {
    return this.#emitter.listenerCount(name) > 0;
  }

  emit<Name extends keyof ExecutorEvents>(name: Name, event: ExecutorEvents[Name]): void {
    this.#emitter.emit(name, event);
  }
}
