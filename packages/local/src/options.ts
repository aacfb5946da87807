import { checkOptionTypes } from "@fnexec/core";
import type { Clock, Logger, OptionTypes, ResourceKind } from "@fnexec/core";
import { nonEmptyString, numberFrom, oneOf, wholeNumber, withMethods } from "@fnexec/core/internal";
import type { OptionRule } from "@fnexec/core/internal";
import type { ApiOptions } from "./api/api-server.js";
import { isJsonObject } from "./api/json.js";
import { IMAGE_VOLUME_SUPPORT } from "./node/image-volumes.js";
import type { ImageVolumeOptions } from "./node/image-volumes.js";
import { MAX_POD_IPS } from "./node/ip-pool.js";
import type { SimulatedPodOptions } from "./node/simulated-runtime.js";
import type { ImageMap } from "./processes/programs.js";
import type { SpecsReport } from "./specs/live-specs.js";

export interface LocalClusterOptions extends ApiOptions, ImageVolumeOptions {
  /** A Fission spec folder to apply before the cluster is returned. */
  specs?: string;
  /**
   * Applies each spec or source file when it is saved. A fault is then reported instead of thrown,
   * even at the start, and the objects that it affects keep their last good version.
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

const isAmount = numberFrom(0);
const delay: OptionRule = (value) => (typeof value === "function" ? undefined : isAmount(value));

const isCommand = (value: unknown): boolean =>
  Array.isArray(value) && value.length > 0 && value.every((it) => typeof it === "string");
const imageCommand: OptionRule = (value) =>
  isCommand(value) || isCommand(Object(value).command)
    ? undefined
    : "must be a list of a program and its arguments";

const isKind = ({ apiVersion, kind }: Partial<ResourceKind>): boolean =>
  typeof apiVersion === "string" && typeof kind === "string";
const kindList: OptionRule = (value) =>
  Array.isArray(value) && value.every((it) => isKind(it ?? {}))
    ? undefined
    : "must be a list of resource kinds";

const SIMULATED_PODS: OptionTypes<SimulatedPodOptions> = {
  startMs: delay,
  readyMs: delay,
  ipPoolSize: wholeNumber(1, MAX_POD_IPS),
  reuseIps: "boolean",
  ipv6: "boolean",
  exec: "function",
};

/** Throws `invalid_options` with the name of the first bad option. */
export function checkOptions(options: LocalClusterOptions): void {
  const each = (map: unknown, rule: OptionRule): Record<string, OptionRule> =>
    Object.fromEntries(Object.keys(isJsonObject(map) ? map : {}).map((key) => [key, rule]));
  checkOptionTypes("startLocalCluster", options, {
    specs: nonEmptyString,
    watch: "boolean",
    onSpecs: "function",
    images: each(options?.images, imageCommand),
    volumeImages: each(options?.volumeImages, nonEmptyString),
    imageVolumes: oneOf(...IMAGE_VOLUME_SUPPORT),
    pods: typeof options?.pods === "string" ? oneOf("processes") : SIMULATED_PODS,
    clock: withMethods("now", "setTimer"),
    logger: withMethods("info", "warn", "error"),
    extraKinds: kindList,
    withoutKinds: kindList,
    strictNamespaces: "boolean",
    podQuota: isAmount,
    watchHistory: wholeNumber(0, Number.MAX_SAFE_INTEGER),
    seed: wholeNumber(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
  });
}
