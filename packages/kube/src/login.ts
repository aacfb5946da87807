import { KubeError, messageOf } from "@fnexec/core";
import type { Clock } from "@fnexec/core";
import { isDeepStrictEqual } from "node:util";
import { createAgents, retireAgents } from "./agents.js";
import type { Agents } from "./agents.js";
import type { ClusterAccess } from "./cluster-access.js";
import { readCredentials } from "./credential-files.js";
import type { Credentials } from "./credential-files.js";
import { CredentialPlugin } from "./credential-plugin.js";

/** Tokens and certificates are rotated on disk well before they expire. */
const RELOAD_MS = 60_000;

/** Credentials, and the connections that were made with them. */
export interface Session extends Credentials {
  agents: Agents;
}

/** Keeps credentials fresh, with one reload at a time however many calls need it. */
export class Login {
  readonly #access: ClusterAccess;
  readonly #clock: Clock;
  readonly #maxConnections: number;
  readonly #plugin: CredentialPlugin | undefined;
  #session: Session | undefined;
  #refused = false;
  #loadedAt = -Infinity;
  #loading: Promise<Session> | undefined;

  constructor(access: ClusterAccess, clock: Clock, maxConnections: number) {
    const { exec, "auth-provider": provider } = access.user;
    this.#access = access;
    this.#clock = clock;
    this.#maxConnections = maxConnections;
    if (exec || provider) this.#plugin = new CredentialPlugin(access);
  }

  /** The session, unless it needs a reload. */
  get current(): Session | undefined {
    const fresh = !this.#refused && this.#clock.now() - this.#loadedAt < RELOAD_MS;
    return fresh ? this.#session : undefined;
  }

  get loading(): boolean {
    return this.#loading !== undefined;
  }

  /** Throws if the configured files are missing or unusable. Runs no plugin. */
  async open(): Promise<void> {
    await this.#adopt(await readCredentials(this.#access));
    if (this.#plugin) this.#refused = true;
  }

  /** Rejects with `unauthorized`, unless the last credentials may still be good. */
  reload(): Promise<Session> {
    return (this.#loading ??= this.#load().finally(() => (this.#loading = undefined)));
  }

  /** The server answered 401 to `session`. Late answers to an older one cause no further reload. */
  refuse(session: Session): void {
    if (session !== this.#session || this.#refused) return;
    this.#refused = true;
    this.#plugin?.forget();
  }

  close(): void {
    if (this.#session) retireAgents(this.#session.agents);
  }

  async #load(): Promise<Session> {
    try {
      const stored = await readCredentials(this.#access);
      return await this.#adopt((await this.#plugin?.addTo(stored)) ?? stored);
    } catch (cause) {
      if (this.#session && !this.#refused) {
        this.#loadedAt = this.#clock.now();
        return this.#session;
      }
      throw new KubeError("unauthorized", `${this.#access.source}: ${messageOf(cause)}`, { cause });
    }
  }

  async #adopt(credentials: Credentials): Promise<Session> {
    const last = this.#session;
    const agents =
      last && isDeepStrictEqual(last.tls, credentials.tls)
        ? last.agents
        : await createAgents(this.#access.cluster, credentials.tls, this.#maxConnections);
    if (last && last.agents !== agents) retireAgents(last.agents);
    this.#refused = false;
    this.#loadedAt = this.#clock.now();
    return (this.#session = { ...credentials, agents });
  }
}
