import type { Clock, KubeClient, Logger, NamespacedName } from "@fnexec/core";
import type { ArchiveLimits } from "../archive/install.js";
import type { SpecializeBody } from "../protocol.js";

export interface StartFetcherOptions extends ArchiveLimits {
  /** Reads Packages, Secrets, ConfigMaps and this Pod, and creates Events. */
  kube: Pick<KubeClient, "get" | "create">;
  /** The pod that websocket Events are about. Without `uid`, the Pod is read for it. */
  pod: NamespacedName & { uid?: string };
  /** Goes before the three folders, outside a pod. Give the runtime the same. */
  root?: string;
  /** Default: `/userfunc`. */
  sharedDir?: string;
  /** Default: `/secrets`. */
  secretDir?: string;
  /** Default: `/configs`. */
  configDir?: string;
  /** Default: 8000. 0 takes a free one. */
  port?: number;
  /** Default: every interface. */
  host?: string;
  /** Dialled for up to two minutes while it is unknown or refuses. Default: `127.0.0.1:8888`. */
  runtimeAddress?: string | (() => string | undefined);
  /** Loads this at once. The fetcher is unready until that succeeds. */
  specializeOnStartup?: SpecializeBody;
  /** The container's variables, for Fission's authentication keys. */
  env?: Record<string, string | undefined>;
  clock?: Clock;
  logger?: Logger;
}
