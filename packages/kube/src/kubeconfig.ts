import { invalidOption, messageOf } from "@fnexec/core";
import type { ExecutorError } from "@fnexec/core";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { ClusterAccess, ClusterEntry, UserEntry } from "./cluster-access.js";

type Mapping = Record<string, unknown>;

interface Kubeconfig {
  folder: string;
  content: Mapping;
}

/**
 * Reads one context from kubeconfig files. As with kubectl, the first file to define a name wins,
 * and missing files are skipped unless all are missing.
 */
export async function kubeconfigAccess(files: string[], context?: string): Promise<ClusterAccess> {
  const source = `kubeconfig ${files.join(", ")}`;
  const configs = (await Promise.all(files.map(readKubeconfig))).filter((it) => it !== undefined);
  if (configs.length === 0) throw refusal(source, "no such file");

  const find = (section: "context" | "cluster" | "user", name: unknown): Kubeconfig => {
    const known: unknown[] = [];
    for (const { folder, content } of configs) {
      const entries = content[`${section}s`] ?? [];
      if (!Array.isArray(entries)) throw refusal(source, `${section}s must be a list`);
      for (const entry of entries.filter(isMapping)) {
        const body = entry[section];
        if (entry.name === name) return { folder, content: isMapping(body) ? body : {} };
        known.push(entry.name);
      }
    }
    const others = known.join(", ") || "none";
    throw refusal(source, `has no ${section} named "${String(name)}" (it has: ${others})`);
  };

  const contextName = context ?? configs.map((it) => it.content["current-context"]).find(Boolean);
  if (!contextName) throw refusal(source, "has no current-context, and no context was chosen");
  const { cluster, user, namespace } = find("context", contextName).content;
  return {
    source,
    cluster: clusterEntry(find("cluster", cluster), source),
    user: user ? userEntry(find("user", user), source) : {},
    namespace: typeof namespace === "string" && namespace ? namespace : "default",
  };
}

async function readKubeconfig(file: string): Promise<Kubeconfig | undefined> {
  const source = `kubeconfig ${file}`;
  let text;
  try {
    text = await readFile(file, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw refusal(source, messageOf(error));
  }
  const content = (await parseYaml(text, source)) ?? {};
  if (!isMapping(content)) throw refusal(source, "must be a YAML mapping");
  return { folder: dirname(resolve(file)), content };
}

/** The parser's own messages are left out: they quote the text, which may hold a credential. */
async function parseYaml(text: string, source: string): Promise<unknown> {
  const { parseDocument } = await import("yaml");
  const document = parseDocument(text, { merge: true, uniqueKeys: false });
  const [error] = document.errors;
  if (error) throw refusal(source, `line ${error.linePos?.[0].line}: bad YAML (${error.code})`);
  try {
    return document.toJS();
  } catch {
    throw refusal(source, "bad YAML: an alias or merge cannot be resolved");
  }
}

function clusterEntry(entry: Kubeconfig, source: string): ClusterEntry {
  const cluster = withAbsolutePaths(entry, ["certificate-authority"]);
  const { server, "proxy-url": proxy } = cluster;
  if (!isUrl(server, /^https?:$/)) throw refusal(source, "server must be an http(s) URL");
  if (proxy && !isUrl(proxy, /^(https?|socks5h?):$/)) {
    throw refusal(source, "proxy-url must be an http(s) or socks5 URL");
  }
  return { ...cluster, server };
}

function userEntry(entry: Kubeconfig, source: string): UserEntry {
  const user = withAbsolutePaths(entry, ["tokenFile", "client-certificate", "client-key"]);
  if (!user.exec) return user;
  const exec = isMapping(user.exec) ? user.exec : {};
  const { command } = exec;
  if (typeof command !== "string" || !command) throw refusal(source, "exec.command is missing");
  // A bare name is looked up on the PATH.
  const path = /[\\/]/.test(command) ? resolve(entry.folder, command) : command;
  return { ...user, exec: { ...exec, command: path } };
}

function withAbsolutePaths({ folder, content }: Kubeconfig, fields: string[]): Mapping {
  const copy = { ...content };
  for (const field of fields) {
    const path = content[field];
    if (typeof path === "string" && path) copy[field] = resolve(folder, path);
  }
  return copy;
}

function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isUrl(value: unknown, protocol: RegExp): value is string {
  return typeof value === "string" && URL.canParse(value) && protocol.test(new URL(value).protocol);
}

function refusal(source: string, reason: string): ExecutorError {
  return invalidOption("connectKube", source, reason);
}
