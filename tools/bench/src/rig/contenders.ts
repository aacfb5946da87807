import { accessSync, constants } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { OURS, UPSTREAM } from "../samples.js";

/** A program under test: one that serves the executor's HTTP API, or a proxy. */
export interface Contender {
  name: string;
  command(port: number, kubeconfig: string, internalPort: number): string[];
  /** Variables beyond those that every contender gets. */
  env?: Record<string, string>;
  /** The router of the same version. It serves `/fission-function/` on its internal port. */
  routerFor?(executorPort: number): Contender;
}

export const BARE = "bare node:http";

const SERVER = fileURLToPath(
  new URL("../../../../examples/executor-server/dist/main.js", import.meta.url),
);
const BARE_SERVER = fileURLToPath(new URL("bare-server.js", import.meta.url));
const BARE_PROXY = fileURLToPath(new URL("bare-proxy.js", import.meta.url));

/** The values of Fission's chart. */
const ROUTER_SETTINGS = {
  ROUTER_ROUND_TRIP_TIMEOUT: "50ms",
  ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT: "2",
  ROUTER_ROUND_TRIP_KEEP_ALIVE_TIME: "30s",
  ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE: "false",
  ROUTER_ROUND_TRIP_MAX_IDLE_CONNS_PER_HOST: "32",
  ROUTER_ROUND_TRIP_MAX_RETRIES: "10",
  ROUTER_SVC_ADDRESS_MAX_RETRIES: "5",
  ROUTER_SVC_ADDRESS_UPDATE_TIMEOUT: "30s",
  ROUTER_UNTAP_SERVICE_TIMEOUT: "3600s",
  ROUTER_ENDPOINTSLICE_CACHE_MODE: "on",
  USE_ENCODED_PATH: "false",
  DEBUG_ENV: "false",
  DISPLAY_ACCESS_LOG: "false",
};

export const ours: Contender = {
  name: OURS,
  command: (port, kubeconfig) => [
    process.execPath,
    SERVER,
    "--replace-fission",
    `--kubeconfig=${kubeconfig}`,
    `--port=${port}`,
  ],
};

export const oursWithInvokeRoute: Contender = {
  name: OURS,
  command: (...launch) => [...ours.command(...launch), "--invoke"],
};

/** No server that is built on `node:http` can be faster than this one. */
export const bareServer: Contender = {
  name: BARE,
  command: (port) => [process.execPath, BARE_SERVER, String(port)],
};

export function bareProxyTo(address: string): Contender {
  return { name: BARE, command: (port) => [process.execPath, BARE_PROXY, String(port), address] };
}

/** Makes a contender of each folder in a list like `PATH`. A `bin` folder is named after its parent. */
export function upstreamVersions(folders = ""): Contender[] {
  const versions = folders
    .split(":")
    .filter(Boolean)
    .map((folder) => upstreamIn(resolve(folder)));
  if (new Set(versions.map(({ name }) => name)).size === versions.length) return versions;
  throw new Error("FISSION_BIN: the folders need different names, which label the results");
}

function upstreamIn(folder: string): Contender {
  const program = join(folder, "fission-bundle");
  try {
    accessSync(program, constants.X_OK);
  } catch (cause) {
    throw new Error(`FISSION_BIN: ${program} is not a program`, { cause });
  }
  const name = `${UPSTREAM} ${basename(basename(folder) === "bin" ? dirname(folder) : folder)}`;
  return {
    name,
    command: (port) => [program, "--executorPort", String(port)],
    routerFor: (executorPort) => ({
      name: `${name} router`,
      env: ROUTER_SETTINGS,
      command: (port, _kubeconfig, internalPort) => [
        program,
        `--routerPort=${port}`,
        `--routerInternalPort=${internalPort}`,
        `--executorUrl=http://127.0.0.1:${executorPort}`,
      ],
    }),
  };
}
