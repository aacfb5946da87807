import type { Pod, StrategyHost, Timer } from "@fnexec/core";
import type { Chores } from "../chores.js";
import { deleteAsSeen } from "../delete-as-seen.js";

/**
 * Deletes pods that another instance reserved or claimed and did not finish with: there is no
 * telling what they hold. A pod is deleted only as it was seen, so one whose load has been recorded
 * since is safe.
 */
export class Strays {
  readonly #host: StrategyHost;
  readonly #chores: Chores;
  readonly #suspects = new Map<string, { pod: Pod; timer: Timer | undefined }>();

  constructor(host: StrategyHost, chores: Chores) {
    this.#host = host;
    this.#chores = chores;
  }

  /** Deletes the pod unless it is cleared within `patienceMs` of first being suspected. */
  suspect(pod: Pod, patienceMs: number): void {
    const known = this.#suspects.get(pod.metadata.uid);
    const suspect = known ?? { pod, timer: undefined };
    suspect.pod = pod;
    this.#suspects.set(pod.metadata.uid, suspect);
    if (!known && patienceMs > 0) {
      suspect.timer = this.#host.clock.setTimer(() => {
        suspect.timer = undefined;
        this.#delete(suspect.pod);
      }, patienceMs);
    }
    if (!suspect.timer) this.#delete(pod);
  }

  clear({ metadata }: Pod): void {
    this.#suspects.get(metadata.uid)?.timer?.cancel();
    this.#suspects.delete(metadata.uid);
  }

  stop(): void {
    for (const { pod } of this.#suspects.values()) this.clear(pod);
  }

  #delete(pod: Pod): void {
    const { uid, name } = pod.metadata;
    this.#chores.add(uid, `delete the stray pod ${name}`, (signal) =>
      deleteAsSeen(this.#host, pod, { signal }),
    );
  }
}
