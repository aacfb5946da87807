import { messageOf } from "@fnexec/core";
import type { KubeConfig } from "@kubernetes/client-node";
import type { RequestOptions } from "node:https";
import type { ClusterAccess } from "./cluster-access.js";
import type { Credentials } from "./credential-files.js";

/**
 * Credentials from a kubeconfig's `exec` plugin or `auth-provider`. The library that runs them takes
 * a second and 70 MB to load, so nothing else imports it.
 */
export class CredentialPlugin {
  readonly #access: ClusterAccess;
  /** Remembers a credential until it expires. */
  #config: KubeConfig | undefined;

  constructor(access: ClusterAccess) {
    this.#access = access;
  }

  /** Drops the remembered credential, although it has not expired. */
  forget(): void {
    this.#config = undefined;
  }

  async addTo({ headers, tls }: Credentials): Promise<Credentials> {
    const { exec, "auth-provider": provider } = this.#access.user;
    const given: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    try {
      this.#config ??= await this.#configure(tls.ca);
      await this.#config.applyToHTTPSOptions(given);
      if (!given.headers.Authorization && !given.cert) throw new Error("it gave no credential");
    } catch (error) {
      const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
      // A parser's message quotes the output, which may hold a credential.
      const reason = error instanceof SyntaxError ? "its output is not JSON" : messageOf(error);
      const hint = missing && exec?.installHint ? `\n${exec.installHint}` : "";
      const name = exec?.command ?? provider?.name;
      throw new Error(`the plugin ${name} failed: ${reason.trim() || "no reason given"}${hint}`);
    }
    const { Authorization: authorization } = given.headers;
    const { cert, key } = given as Credentials["tls"];
    return {
      headers: authorization ? { ...headers, authorization } : headers,
      tls: cert ? { ...tls, cert, key } : tls,
    };
  }

  async #configure(ca: string | undefined): Promise<KubeConfig> {
    const { KubeConfig } = await import("@kubernetes/client-node");
    const { cluster, user } = this.#access;
    const { exec, "auth-provider": authProvider } = user;
    // The library leaves out this variable, by which a plugin learns the version to answer in.
    const info = { apiVersion: exec?.apiVersion, kind: "ExecCredential" };
    const caData = ca && Buffer.from(ca).toString("base64");
    const described = { ...cluster, "certificate-authority-data": caData };
    const spec = { interactive: false, cluster: exec?.provideClusterInfo ? described : undefined };
    const variable = { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify({ ...info, spec }) };
    const env = [...(exec?.env ?? []), variable];
    const config = new KubeConfig();
    // Nothing is sent to this cluster: only the user is of interest.
    config.loadFromClusterAndUser(
      { name: "cluster", server: "https://cluster.invalid", skipTLSVerify: false },
      { name: "user", authProvider, exec: exec && { ...exec, env } },
    );
    return config;
  }
}
