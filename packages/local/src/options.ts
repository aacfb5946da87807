import { invalidOption } from "@fnexec/core";
import type { Clock, Logger } from "@fnexec/core";
import { z } from "zod";
import type { ApiOptions } from "./api/api-server.js";
import { MAX_POD_IPS } from "./node/ip-pool.js";
import type { SimulatedPodOptions } from "./node/simulated-runtime.js";
import type { ImageMap } from "./processes/programs.js";
import type { SpecsReport } from "./specs/live-specs.js";

export interface LocalClusterOptions extends ApiOptions {
  /** A Fission spec folder to apply before the cluster is returned. */
  specs?: string;
  /**
   * Applies each saved spec or source. A fault, also at the start, is then reported instead of
   * thrown, and what it touches keeps its last good version.
   */
  watch?: boolean;
  /** Called after the first load, and after each later one that changes objects or problems. */
  onSpecs?: (report: SpecsReport) => void;
  /** Commands to run for images. Each is to listen on `PORT`. */
  images?: ImageMap;
  /** Default: child processes. Simulated pods use no socket, process or real timer. */
  pods?: "processes" | SimulatedPodOptions;
  /** Times grace periods, restarts, watch time-outs and simulated pods. */
  clock?: Clock;
  /** Also gets each line that a container prints, with `pod`, `container` and `function`. */
  logger?: Logger;
}

const callback = z.custom((it) => typeof it === "function", "expected a function");
const endless = (number: z.ZodNumber) => z.union([number, z.literal(Infinity)]);
const delay = z.union([endless(z.number().min(0)), callback]);
const command = z.array(z.string()).min(1);
const kindList = z.array(z.object({ apiVersion: z.string(), kind: z.string() }));
const simulatedPods = z.strictObject({
  startMs: delay,
  readyMs: delay,
  ipPoolSize: z.int().min(1).max(MAX_POD_IPS),
  reuseIps: z.boolean(),
  ipv6: z.boolean(),
});

const schema = z
  .strictObject({
    specs: z.string().min(1),
    watch: z.boolean(),
    onSpecs: callback,
    images: z.record(
      z.string(),
      z.union([command, z.object({ command })], "expected a list of a program and its arguments"),
    ),
    pods: z.preprocess((it) => (it === "processes" ? {} : it), simulatedPods.partial()),
    clock: z.object({ now: callback, setTimer: callback }),
    logger: z.object({ info: callback, warn: callback, error: callback }),
    extraKinds: kindList,
    withoutKinds: kindList,
    strictNamespaces: z.boolean(),
    podQuota: endless(z.number().min(0)),
    watchHistory: z.int().min(0),
    seed: z.int(),
  })
  .partial();

/** Throws `invalid_options` with the name of the first bad option. */
export function checkOptions(options: LocalClusterOptions): void {
  const [issue] = schema.safeParse(options).error?.issues ?? [];
  if (issue) throw invalidOption("startLocalCluster", issue.path.join("."), issue.message);
}
