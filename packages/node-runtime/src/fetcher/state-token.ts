import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { deriveSigningKey } from "@fnexec/core";
import { SHARED_DIR } from "../protocol.js";
import type { LoadRequest } from "../protocol.js";
import { Refusal } from "../refusal.js";
import type { StartFetcherOptions } from "./options.js";

const FILE = ".fission-state-token";
/** The state service accepts any token while Fission's authentication is off. */
const PLACEHOLDER = "dev-unauthenticated";

/** Gives a stateful function the credentials for its keyspace in Fission's state service. */
export async function writeStateToken(
  { stateKeyspace: keyspace, FunctionMetadata }: LoadRequest,
  { root = "", sharedDir = SHARED_DIR, env = {} }: StartFetcherOptions,
): Promise<void> {
  if (!keyspace) return;
  const namespace = FunctionMetadata?.namespace;
  if (!namespace) throw new Refusal(500, "stateKeyspace needs FunctionMetadata.namespace");
  const master = env.FISSION_INTERNAL_AUTH_SECRET;
  const key = master && deriveSigningKey(master, `stateapi:${namespace}:${keyspace}`);
  const token = key ? Buffer.from(key).toString("hex") : PLACEHOLDER;
  const file = join(root, sharedDir, FILE);
  await mkdir(join(root, sharedDir), { recursive: true });
  // The file is read-only, so that of an earlier load cannot be overwritten.
  await rm(file, { force: true });
  await writeFile(file, JSON.stringify({ namespace, keyspace, token }), { mode: 0o444 });
}
