import { kinds } from "@fnexec/core";
import type { KubeEvent } from "@fnexec/core";
import type { Holding } from "./claimed/holdings.js";
import { markPod } from "./claimed/mark-pod.js";
import { marks } from "./pod-marks.js";
import type { Scope } from "./scope.js";

/**
 * Follows the Events by which a runtime reports its websockets. A pod with one open is spared; when
 * its last one closes, it is retired. `replay` applies the Events from before `start`.
 */
export function watchWebsocketEvents(scope: Scope): { start(): void; replay(): void } {
  const { host, pods, holdings, chores } = scope;
  const follow = (reason: string, act: (holding: Holding) => void) => {
    const fieldSelector = `involvedObject.kind=Pod,type=Normal,reason=${reason}`;
    const events = host.watch(kinds.Event, { fieldSelector, optional: true });
    const handle = ({ metadata, involvedObject: { name = "", uid } }: KubeEvent): void => {
      const holding = holdings.get(
        uid || (pods.get({ namespace: metadata.namespace, name })?.metadata.uid ?? ""),
      );
      if (holding?.state === "serving" && holding.functionUid) act(holding);
    };
    return {
      start: () => events.subscribe(({ current }) => current && handle(current)),
      replay: () => events.list().forEach(handle),
    };
  };

  const openings = follow("WsConnectionStarted", ({ pod }) => {
    const { uid, name, annotations } = pod.metadata;
    for (const state of host.services.ofObject(uid)) {
      host.services.pin(state.function.uid, state.service.id, true);
    }
    // Events expire, and a socket can outlive both its Event and this instance.
    if (annotations?.[marks.websocket]) return;
    chores.add(uid, `mark the pod ${name}`, (signal) =>
      markPod(host, pod, { annotations: { [marks.websocket]: "true" } }, signal),
    );
  });
  const closings = follow("NoActiveConnections", ({ pod }) => {
    for (const state of host.services.ofObject(pod.metadata.uid)) {
      host.services.drain(state.function.uid, state.service.id, "idle");
    }
  });
  return {
    start: () => void (openings.start(), closings.start()),
    replay: () => (openings.replay(), closings.replay()),
  };
}
