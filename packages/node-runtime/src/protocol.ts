import type { NamespacedName } from "@fnexec/core";

// The casing of these fields is Fission's.

export const RUNTIME_PORT = 8888;
export const FETCHER_PORT = 8000;
export const SHARED_DIR = "/userfunc";
export const SECRET_DIR = "/secrets";
export const CONFIG_DIR = "/configs";

/** Set to `true`, it lets a load call carry code. Otherwise code comes from the fetcher alone. */
export const ACCEPT_CODE_VARIABLE = "RUNTIME_ACCEPT_CODE";

/** What the fetcher is to place in the pod. */
export interface FetchRequest {
  /** 0: the Package's source. 1: its deployment archive. 2: `url`. */
  fetchType?: number;
  package?: Partial<NamespacedName>;
  url?: string;
  filename: string;
  secretList?: NamespacedName[] | null;
  configMapList?: NamespacedName[] | null;
  keeparchive?: boolean;
}

/** What the runtime is to load. */
export interface LoadRequest {
  /** A module, or a folder of them. Named after the function's UID, it may share the pod. */
  filepath: string;
  /** `file.export`, `file`, or empty for the main module's default export. */
  functionName?: string;
  FunctionMetadata?: { name?: string; namespace?: string; uid?: string } | null;
  envVersion?: number;
  /** Ours, not Fission's: what the runtime itself puts at `filepath` first. */
  source?: { code: string } | { base64: string } | { url: string; sha256: string };
}

/** The body of the fetcher's `POST /specialize`. */
export interface SpecializeBody {
  FetchReq: FetchRequest;
  LoadReq: LoadRequest;
}
