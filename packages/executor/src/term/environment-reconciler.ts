import {
  describeObject,
  identityOf,
  isExecutorError,
  keyOf,
  messageOf,
  parseKey,
} from "@fnexec/core";
import type { EnvironmentResource, NamespacedName, ObjectIdentity } from "@fnexec/core";
import { WorkQueue } from "@fnexec/controller";
import { runAll } from "./run-all.js";
import type { Term } from "./term.js";

/** How soon to look again at an Environment on which the cache and a live read disagree. */
const DISAGREEMENT_MS = 5000;

/** Routes the changes of Environments to every strategy, one Environment at a time. */
export class EnvironmentReconciler {
  readonly queue: WorkQueue;
  readonly #term: Term;
  /** By name, then UID: those that a strategy may have made something for. */
  readonly #known = new Map<string, Map<string, ObjectIdentity>>();
  /** The names to read live before they are reconciled. */
  readonly #suspects = new Set<string>();

  constructor(term: Term) {
    this.#term = term;
    this.queue = new WorkQueue({
      process: (key, signal) => this.#reconcile(key, signal),
      concurrency: 8,
      maxRetryMs: 30_000,
      clock: term.context.clock,
      onError: (error, key, failures) => {
        if (failures === 3) this.#warn(key, error);
      },
    });
  }

  add(name: NamespacedName): void {
    this.queue.add(keyOf(name));
  }

  /** It may be gone, though the cache shows it. */
  suspect(name: NamespacedName): void {
    this.#suspects.add(keyOf(name));
    this.add(name);
  }

  /** Makes sure that strategies will hear of this Environment's end. */
  note(environment: EnvironmentResource): void {
    const key = keyOf(environment.metadata);
    const lives = this.#known.get(key) ?? new Map<string, ObjectIdentity>();
    if (lives.has(environment.metadata.uid)) return;
    this.#known.set(key, lives.set(environment.metadata.uid, identityOf(environment)));
    this.queue.add(key);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { context, strategies, dependencies } = this.#term;
    const name = parseKey(key);
    await this.#term.whenAdopted(signal);
    if (!context.namespaces.has(name.namespace)) return void this.#known.delete(key);

    const cached = dependencies.cachedEnvironment(name);
    const known = [...(this.#known.get(key)?.values() ?? [])];
    const isInDoubt =
      this.#suspects.has(key) || known.some(({ uid }) => uid !== cached?.metadata.uid);
    const current = isInDoubt ? await context.catalog.readEnvironment(name, signal) : cached;
    if (isInDoubt) this.#suspects.delete(key);
    if (cached && cached.metadata.uid !== current?.metadata.uid) dependencies.disbelieve(cached);
    if (current) this.note(current);
    if (current && current.metadata.uid !== cached?.metadata.uid) {
      this.queue.addAfter(key, DISAGREEMENT_MS);
    }

    const remove = (gone: ObjectIdentity) => async () => {
      await strategies.tellAll((type) => type.deleteEnvironment?.(gone, signal));
      const lives = this.#known.get(key);
      if (lives?.delete(gone.uid) && lives.size === 0) this.#known.delete(key);
      dependencies.changed("Environment", name);
    };
    try {
      await runAll([
        ...known.filter(({ uid }) => uid !== current?.metadata.uid).map(remove),
        () => strategies.tellAll((type) => current && type.reconcileEnvironment?.(current, signal)),
      ]);
    } catch (error) {
      if (!isExecutorError(error, "invalid_spec")) throw error;
      this.#warn(key, error);
    }
  }

  #warn(key: string, error: unknown): void {
    const object = describeObject("Environment", parseKey(key));
    this.#term.context.events.emit("warning", { message: messageOf(error), object, error });
  }
}
