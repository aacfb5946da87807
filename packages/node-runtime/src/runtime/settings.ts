import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { ACCEPT_CODE_VARIABLE, FETCHER_PORT, RUNTIME_PORT, SHARED_DIR } from "../protocol.js";

export interface RuntimeSettings {
  port: number;
  host: string | undefined;
  /** Empty in a pod. */
  root: string;
  /** What a version 1 load reads. */
  codePath: string;
  fetcherUrl: string | undefined;
  acceptCode: boolean;
  bodyLimitBytes: number;
  websocketCheckMs: number;
}

/** Flags win over variables. Throws with the name of a setting that is malformed. */
export function readSettings(args: string[], env: NodeJS.ProcessEnv): RuntimeSettings {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    args,
    options: { port: text, host: text, root: text, codepath: text, "fetcher-url": text },
  });
  const root = values.root ?? env.RUNTIME_ROOT;
  const acceptCode = env[ACCEPT_CODE_VARIABLE] === "true";
  // Outside a pod, the fetcher's usual port belongs to someone else.
  const sidecar = root || acceptCode ? undefined : `http://127.0.0.1:${FETCHER_PORT}`;
  return {
    port: wholeNumber("the port", values.port ?? env.RUNTIME_PORT) ?? RUNTIME_PORT,
    host: values.host ?? env.RUNTIME_HOST,
    root: root ? resolve(root) : "",
    codePath: values.codepath ?? `${SHARED_DIR}/user`,
    fetcherUrl: values["fetcher-url"] ?? env.FETCHER_URL ?? sidecar,
    acceptCode,
    bodyLimitBytes: byteSize("BODY_PARSER_LIMIT", env.BODY_PARSER_LIMIT || "1mb"),
    websocketCheckMs: wholeNumber("TIMEOUT", env.TIMEOUT) || 60_000,
  };
}

function wholeNumber(name: string, value: string | undefined): number | undefined {
  if (!value) return undefined;
  if (/^\d+$/.test(value)) return Number(value);
  throw new Error(`${name} must be a whole number, not "${value}"`);
}

function byteSize(name: string, value: string): number {
  const [, amount, unit = "b"] = /^(\d+(?:\.\d+)?) *([kmg]?b)?$/.exec(value.toLowerCase()) ?? [];
  if (!amount) throw new Error(`${name} must be a size such as 1mb, not "${value}"`);
  return Math.floor(Number(amount) * 1024 ** ["b", "kb", "mb", "gb"].indexOf(unit));
}
