import { abortable, digest, messageOf } from "@fnexec/core";
import type {
  EnvironmentResource,
  FunctionResource,
  PodTemplate,
  StrategyHost,
} from "@fnexec/core";
import type { MountFault } from "./mount-fault.js";
import { packageImageOf } from "./package-image.js";
import type { PackageImage } from "./package-image.js";
import { probeSubPath } from "./probe-sub-path.js";

/** Nodes get upgraded and registries recover, so every verdict expires. Each repeat lasts longer. */
const FIRST_VERDICT_MS = 300_000;
const LONGEST_VERDICT_MS = 3_600_000;
const MOST_VERDICTS = 10_000;

interface Verdict {
  until: number;
  lastsMs: number;
}

/** Decides, from what the cluster has been seen to do, whether an image is mounted or fetched. */
export class ImageVolumes {
  /** By `keyOf`, oldest first. */
  readonly #verdicts = new Map<string, Verdict>();
  /** By `keyOf` the image. An image that cannot be pulled must not hold up the others' probes. */
  readonly #probes = new Map<string, Promise<void>>();
  #subPathWorksUntil = -Infinity;

  constructor(private readonly host: StrategyHost) {}

  /** As `packageImageOf`. */
  imageOf(fn: FunctionResource, signal: AbortSignal): Promise<PackageImage | undefined> {
    return packageImageOf(this.host, fn, signal);
  }

  /**
   * Whether to try mounting the image. For one with a `subPath`, this may first wait for a probe
   * pod, which is made from `template`: the Environment's, without the image.
   */
  async mayMount(
    image: PackageImage,
    environment: EnvironmentResource,
    template: PodTemplate,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (this.isRuledOut(image)) return false;
    if (!hasSubPath(image) || this.host.clock.now() < this.#subPathWorksUntil) return true;
    const key = keyOf(image, "image");
    const probing =
      this.#probes.get(key) ??
      this.#probe(image, environment, template).finally(() => this.#probes.delete(key));
    this.#probes.set(key, probing);
    await abortable(probing, signal);
    return !this.isRuledOut(image);
  }

  isRuledOut(image: PackageImage): boolean {
    const stands = (scope: MountFault["scope"]): boolean =>
      this.host.clock.now() < (this.#verdicts.get(keyOf(image, scope))?.until ?? -Infinity);
    return stands("cluster") || stands("image") || (hasSubPath(image) && stands("subPath"));
  }

  /** Remembers the fault for a while. It is reported unless it only repeats the last verdict. */
  ruleOut(image: PackageImage, { scope, reason }: MountFault): void {
    const now = this.host.clock.now();
    const key = keyOf(image, scope);
    const last = this.#verdicts.get(key);
    if (last && now < last.until) return;
    const isRepeat = last !== undefined && now < last.until + LONGEST_VERDICT_MS;
    const lastsMs = isRepeat ? Math.min(2 * last.lastsMs, LONGEST_VERDICT_MS) : FIRST_VERDICT_MS;
    this.#verdicts.delete(key);
    this.#verdicts.set(key, { until: now + lastsMs, lastsMs });
    if (this.#verdicts.size > MOST_VERDICTS) this.#verdicts.delete([...this.#verdicts.keys()][0]!);
    if (isRepeat) return;
    const subject = {
      cluster: "image volumes do not work here, so the fetcher pulls OCI packages",
      subPath: "image volumes work only in part here, so the fetcher pulls packages with a subPath",
      image: `the image ${image.reference} failed as a volume, so the fetcher pulls it`,
    }[scope];
    this.host.emit("warning", { message: `${subject}: ${reason}` });
  }

  async #probe(
    image: PackageImage,
    environment: EnvironmentResource,
    template: PodTemplate,
  ): Promise<void> {
    const fault = await probeSubPath(this.host, image, environment, template).catch(
      (error: unknown): MountFault => ({ scope: "image", reason: messageOf(error) }),
    );
    if (this.host.signal.aborted) return;
    if (fault) this.ruleOut(image, fault);
    else this.#subPathWorksUntil = this.host.clock.now() + LONGEST_VERDICT_MS;
  }
}

function hasSubPath({ subPath }: PackageImage): boolean {
  return /[^/]/.test(subPath);
}

function keyOf(image: PackageImage, scope: MountFault["scope"]): string {
  return scope === "image" ? digest(image) : scope;
}
