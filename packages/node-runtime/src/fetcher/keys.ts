import { deriveSigningKey, signRequest } from "@fnexec/core";

export type Variables = Record<string, string | undefined>;

/** The keys that may sign a call to the fetcher. None means that authentication is off. */
export function verificationKeys(env: Variables): Uint8Array[] {
  if (env.FISSION_FETCHER_KEY) {
    return ["FISSION_FETCHER_KEY", "FISSION_FETCHER_KEY_OLD"]
      .filter((name) => env[name])
      .map((name) => hexKey(env, name));
  }
  if (!env.FISSION_INTERNAL_AUTH_SECRET) return [];
  return [env.FISSION_INTERNAL_AUTH_SECRET, env.FISSION_INTERNAL_AUTH_SECRET_OLD].flatMap(
    (secret) => (secret ? [deriveSigningKey(secret, "fetcher")] : []),
  );
}

/** The headers that Fission's storage service asks of a download. Other URLs get none. */
export function storageHeaders(
  env: Variables,
  namespace: string,
  url: string,
  nowMs: number,
): Record<string, string> {
  if (!URL.canParse(url)) return {};
  const { pathname, search } = new URL(url);
  if (!pathname.startsWith("/v1/archive")) return {};
  const content = { method: "GET", path: pathname + search };
  if (env.FISSION_STORAGE_KEY) {
    const signature = signRequest(hexKey(env, "FISSION_STORAGE_KEY"), content, nowMs);
    return { ...signature, "x-fission-auth-namespace": namespace };
  }
  const secret = env.FISSION_INTERNAL_AUTH_SECRET;
  return secret ? signRequest(deriveSigningKey(secret, "storagesvc"), content, nowMs) : {};
}

function hexKey(env: Variables, name: string): Uint8Array {
  const value = env[name]?.trim() ?? "";
  if (!/^([\da-f]{2})+$/i.test(value)) throw new Error(`${name} must be hexadecimal`);
  return Buffer.from(value, "hex");
}
