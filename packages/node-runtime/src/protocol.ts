import type { NamespacedName } from "@fnexec/core";

// The casing of these fields is Fission's.

export const RUNTIME_PORT = 8888;
export const FETCHER_PORT = 8000;
export const SHARED_DIR = "/userfunc";
export const SECRET_DIR = "/secrets";
export const CONFIG_DIR = "/configs";

/** The largest body of a load call to the runtime. */
export const MAX_LOAD_CALL_BYTES = 64 * 1024 * 1024;

/** Set to `true`, it lets a load call carry code. Otherwise code comes from the fetcher alone. */
export const ACCEPT_CODE_VARIABLE = "RUNTIME_ACCEPT_CODE";

/** The public key that must have signed every load: an Ed25519 key's SPKI encoding, in base64. */
export const LOAD_KEY_VARIABLE = "RUNTIME_LOAD_KEY";
/** The UID of the runtime's own pod, which a load's signature must name. */
export const POD_UID_VARIABLE = "RUNTIME_POD_UID";

/** A POST here loads a function. Where loads may carry code, a GET says whether one is loaded. */
export const LOAD_PATH = "/v2/specialize";

/**
 * The content type of an `ExtendedLoad`. Every answer to one starts with `EXTENDED_LOAD_ACK`, which
 * tells the caller that the runtime knows variables, files, signatures and the GET of `LOAD_PATH`.
 */
export const EXTENDED_LOAD_TYPE = "application/vnd.fnexec.load+json";
export const EXTENDED_LOAD_ACK = "fnexec-load/1:";

/** What the fetcher is to place in the pod. */
export interface FetchRequest {
  /** 0: the Package's source. 1: its deployment archive. 2: `url`. */
  fetchType?: number;
  package?: Partial<NamespacedName>;
  url?: string;
  filename: string;
  /** An entry's `mountPath` replaces `<namespace>/<name>` as the folder of its files. */
  secretList?: (NamespacedName & { mountPath?: string })[] | null;
  configMapList?: (NamespacedName & { mountPath?: string })[] | null;
  keeparchive?: boolean;
}

/** What the runtime is to load. */
export interface LoadRequest {
  /** A module, or a folder of them. If its name is the function's UID, the pod may be shared. */
  filepath: string;
  /** `file.export`, `file`, or empty for the main module's default export. */
  functionName?: string;
  FunctionMetadata?: { name?: string; namespace?: string; uid?: string } | null;
  envVersion?: number;
  /** Has the fetcher write the function's token for this keyspace of the state service. */
  stateKeyspace?: string;
  /** Code that the runtime puts at `filepath` before it loads. Fission has no such field. */
  source?: { code: string } | { base64: string } | { url: string; sha256: string };
}

/**
 * One Secret or ConfigMap, as a folder `<namespace>/<name>` with a file for each key. A `mountPath`
 * is sent as the name, with an empty namespace, which every release of the runtime understands.
 */
export interface ConfigFolder {
  kind: "secrets" | "configmaps";
  namespace: string;
  name: string;
  files: [key: string, base64: string][];
}

/** What a function is given before its code runs. */
export interface FunctionConfig {
  variables: [name: string, value: string][];
  folders: ConfigFolder[];
}

/**
 * A load that only a runtime which knows all of it may carry out. An earlier runtime finds no
 * `filepath` at the top, so it refuses the call and runs no code without its variables.
 */
export interface ExtendedLoad {
  load: LoadRequest;
  config: FunctionConfig;
}

/** The body of the fetcher's `POST /specialize`. */
export interface SpecializeBody {
  FetchReq: FetchRequest;
  LoadReq: LoadRequest;
}

/**
 * How long a readiness probe waits for a load. The kubelet probes once a second at most, so a prompt
 * refusal would keep a loaded pod unready for that long. A probe times out after a second.
 */
export const PROBE_HOLD_MS = 800;
