import { ignoring, kinds } from "@fnexec/core";
import type { Service, WatchCache } from "@fnexec/core";
import { podServiceName } from "@fnexec/workloads";
import { marks } from "../pod-marks.js";
import type { Scope } from "../scope.js";
import type { Holding } from "./holdings.js";

/** Finds serving pods that have lost their own Service, and so cannot be reached. */
export class LostServices {
  readonly #scope: Scope;
  readonly #services: WatchCache<Service>;
  readonly #onLost: (holding: Holding) => void;

  constructor(scope: Scope, onLost: (holding: Holding) => void) {
    this.#scope = scope;
    this.#services = scope.host.owned(kinds.Service);
    this.#onLost = onLost;
  }

  start(): void {
    this.#services.subscribe(({ previous, current }) => {
      const holding = this.#scope.holdings.get(previous?.metadata.labels?.[marks.pod] ?? "");
      if (!current && holding?.state === "serving") this.#onLost(holding);
    });
  }

  /** For a loss that no event told of. The cache may lag, so a live read decides. */
  check(holding: Holding): void {
    const { host, options, chores } = this.#scope;
    const { uid, namespace, labels } = holding.pod.metadata;
    if (!options.servicePerPod || !labels?.[marks.pod] || holding.state !== "serving") return;
    const name = { namespace, name: podServiceName(host.naming, holding.pod) };
    if (this.#services.get(name)) return;
    chores.add(uid, `look for the Service ${name.name}`, async (signal) => {
      const live = await ignoring(host.kube.get(kinds.Service, name, { signal }), "not_found");
      if (!live && holding.state === "serving") this.#onLost(holding);
    });
  }
}
