import { withSignals } from "@fnexec/core";
import type { FunctionId, ServiceControl, ServiceFilter, ServiceInfo } from "@fnexec/core";
import { EXPIRE_PATH, LIST_PATH, RETIRE_PATH } from "../wire-names.js";
import type { LeaderFinder } from "./leader-finder.js";
import { metadataOf } from "./metadata-of.js";

/** The leader's `executor.services`. Only `list` differs: it has to ask, and so returns a promise. */
export interface RemoteServices extends Omit<ServiceControl, "list"> {
  list(filter?: ServiceFilter & { signal?: AbortSignal }): Promise<ServiceInfo[]>;
}

/** Calls `onChanged` once the leader may have retired a pod, before the caller hears of it. */
export function remoteServices(
  leader: LeaderFinder,
  closed: AbortSignal,
  onChanged: () => void,
): RemoteServices {
  async function post(path: string, fn: FunctionId, options: object, signal?: AbortSignal) {
    const body = { metadata: metadataOf(fn), options };
    await withSignals([signal, closed], (either) =>
      leader.call((replica) => replica.post(path, body, { signal: either }), either),
    ).finally(onChanged);
  }

  return {
    list({ function: fn, signal, ...options } = {}) {
      const body = { metadata: fn === undefined ? undefined : metadataOf(fn), options };
      return withSignals([signal, closed], (either) =>
        leader.call(async (replica) => {
          const services: ServiceInfo[] = [];
          for await (const it of replica.stream<ServiceInfo>(LIST_PATH, body, either)) {
            services.push(it);
          }
          return services;
        }, either),
      );
    },
    async expire(fn, { signal, at, ...options }) {
      // JSON would turn NaN into null, which clears the expiry. As text, the leader refuses it.
      const time = at === null || Number.isFinite(at) ? at : String(at);
      await post(EXPIRE_PATH, fn, { ...options, at: time }, signal);
    },
    retire: (fn, { signal, ...options } = {}) => post(RETIRE_PATH, fn, options, signal),
  };
}
