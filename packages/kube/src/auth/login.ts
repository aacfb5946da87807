import { KubeError, messageOf } from "@fnexec/core";
import type { Logger } from "@fnexec/core";
import { isDeepStrictEqual } from "node:util";
import type { ClusterAccess } from "../config/cluster-access.js";
import { createLanes } from "../connections/lanes.js";
import type { LaneOptions, Lanes } from "../connections/lanes.js";
import { AuthProvider } from "./auth-provider.js";
import { readCredentials } from "./credential-files.js";
import type { CredentialPlugin, Credentials } from "./credentials.js";
import { ExecPlugin } from "./exec-plugin.js";

/** Tokens and certificates are rotated on disk well before they expire. */
const RELOAD_MS = 60_000;

/** Credentials, and the connections that were made with them. */
export interface Session extends Credentials {
  lanes: Lanes;
}

export interface LoginOptions extends LaneOptions {
  access: ClusterAccess;
  logger: Logger;
}

/** Keeps credentials fresh. However many calls need a reload, only one runs at a time. */
export class Login {
  readonly #options: LoginOptions;
  readonly #access: ClusterAccess;
  readonly #closing = new AbortController();
  #plugin: CredentialPlugin | undefined;
  #session: Session | undefined;
  /** Until then, calls use the session as it is. */
  #reloadAt = -Infinity;
  /** Until then, calls may go on using the session if a reload fails. */
  #usableUntil = -Infinity;
  #loading: Promise<Session> | undefined;

  constructor(options: LoginOptions) {
    const { access, logger } = options;
    const secure = new URL(access.cluster.server).protocol === "https:";
    this.#options = options;
    this.#access = secure ? access : withoutCredentials(access, logger);
  }

  /** The session, unless it needs a reload. */
  get current(): Session | undefined {
    const fresh = this.#options.clock.now() < Math.min(this.#reloadAt, this.#usableUntil);
    return fresh ? this.#session : undefined;
  }

  get loading(): boolean {
    return this.#loading !== undefined;
  }

  /** Throws if the configured files are missing or unusable. Runs no plugin. */
  async open(): Promise<void> {
    const stored = await readCredentials(this.#access);
    this.#plugin = this.#choosePlugin(stored);
    if (!this.#plugin) await this.#adopt(stored);
  }

  /** Rejects with `unauthorized`, unless the last credentials may still be good. */
  reload(): Promise<Session> {
    this.#loading ??= this.#load().finally(() => (this.#loading = undefined));
    return this.#loading;
  }

  /** Reports that the server answered 401 to `session`. A session that was replaced is ignored. */
  invalidate(session: Session): void {
    if (session !== this.#session || this.#usableUntil === -Infinity) return;
    this.#usableUntil = -Infinity;
    this.#plugin?.forget();
  }

  close(): void {
    this.#closing.abort();
    if (this.#session) retireLanes(this.#session);
  }

  #choosePlugin(stored: Credentials): CredentialPlugin | undefined {
    const { cluster, user, authenticator } = this.#access;
    if (user["auth-provider"] && !user.exec) return new AuthProvider(this.#access);
    // As with kubectl, a token, password or certificate in the configuration wins over `exec`.
    if (stored.headers.authorization || stored.tls.cert) return undefined;
    if (!user.exec) return authenticator && new AuthProvider(this.#access);
    const { clock } = this.#options;
    return new ExecPlugin({ exec: user.exec, cluster, clock, signal: this.#closing.signal });
  }

  async #load(): Promise<Session> {
    const { clock, logger } = this.#options;
    try {
      const stored = await readCredentials(this.#access);
      return await this.#adopt((await this.#plugin?.addTo(stored)) ?? stored);
    } catch (err) {
      if (this.#session && clock.now() < this.#usableUntil) {
        logger.warn(
          { err },
          "the cluster's credentials could not be reloaded; using the last ones",
        );
        this.#reloadAt = clock.now() + RELOAD_MS;
        return this.#session;
      }
      const message = `${this.#access.source}: ${messageOf(err)}`;
      throw new KubeError("unauthorized", message, { cause: err });
    }
  }

  async #adopt(credentials: Credentials): Promise<Session> {
    const { clock } = this.#options;
    const last = this.#session;
    const lanes =
      last && isDeepStrictEqual(last.tls, credentials.tls)
        ? last.lanes
        : await createLanes(this.#access.cluster, credentials.tls, this.#options);
    if (last && last.lanes !== lanes) retireLanes(last);
    this.#reloadAt = clock.now() + RELOAD_MS;
    this.#usableUntil = credentials.expiresAt ?? Infinity;
    this.#session = { ...credentials, lanes };
    return this.#session;
  }
}

function retireLanes({ lanes }: Session): void {
  for (const lane of Object.values(lanes)) lane.retire();
}

/** Like kubectl, we send no credential over plain HTTP. Impersonation is not a credential. */
function withoutCredentials(access: ClusterAccess, logger: Logger): ClusterAccess {
  const { source, cluster, namespace } = access;
  const fields = Object.entries(access.user).filter(([, value]) => value);
  const kept = fields.filter(([field]) => /^as(?:-|$)/.test(field));
  if (kept.length < fields.length) {
    logger.warn({ source }, "the user's credentials are not sent, as cluster.server is not https");
  }
  return {
    source,
    namespace,
    cluster: { server: cluster.server, "proxy-url": cluster["proxy-url"] },
    user: Object.fromEntries(kept),
  };
}
