import { readFile } from "node:fs/promises";
import type { ClusterAccess, UserEntry } from "./cluster-access.js";

/** What a request needs in order to trust the server and to be trusted by it. */
export interface Credentials {
  headers: Record<string, string | string[]>;
  /** In PEM. */
  tls: { ca?: string; cert?: string; key?: string };
}

/** The credentials that are in the configuration itself, or in files that it names. */
export async function readCredentials({ cluster, user }: ClusterAccess): Promise<Credentials> {
  const [ca, cert, key, token] = await Promise.all([
    dataOrFile(cluster["certificate-authority-data"], cluster["certificate-authority"]),
    dataOrFile(user["client-certificate-data"], user["client-certificate"]),
    dataOrFile(user["client-key-data"], user["client-key"]),
    user.tokenFile ? readFile(user.tokenFile, "utf8") : user.token,
  ]);
  if (ca && !ca.includes("-----BEGIN")) throw new Error("the certificate authority is not PEM");
  if (!cert !== !key) throw new Error("a client certificate and its key must be given together");
  const headers = impersonationHeaders(user);
  if (token) headers.authorization = `Bearer ${token.trim()}`;
  else if (user.username) {
    const login = Buffer.from(`${user.username}:${user.password ?? ""}`);
    headers.authorization = `Basic ${login.toString("base64")}`;
  }
  return { headers, tls: { ca, cert, key } };
}

async function dataOrFile(base64?: string, file?: string): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, "base64").toString();
  return file ? readFile(file, "utf8") : undefined;
}

function impersonationHeaders(user: UserEntry): Credentials["headers"] {
  const headers: Credentials["headers"] = {};
  if (user.as) headers["impersonate-user"] = user.as;
  if (user["as-uid"]) headers["impersonate-uid"] = user["as-uid"];
  if (user["as-groups"]?.length) headers["impersonate-group"] = user["as-groups"];
  for (const [name, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(name)}`] = values;
  }
  return headers;
}
