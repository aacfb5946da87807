import { OURS, UPSTREAM } from "./samples.js";
import type { Samples } from "./samples.js";
import { median } from "./statistics.js";

export interface Figure {
  /** The median of the runs; `NaN` without any. */
  value: number;
  /** A run was cut off, so the true figure is at least this. */
  isLowerBound: boolean;
}

/** Reads medians from the samples of one row under one setting. */
export class Figures {
  readonly #samples: Samples;

  constructor(samples: Samples = {}) {
    this.#samples = samples;
  }

  values(contender: string, metric: string): number[] {
    return (this.#samples[contender] ?? []).flatMap((sample) => sample[metric] ?? []);
  }

  of(contender: string, metric: string): Figure {
    const isLowerBound = this.values(contender, "cutOff").includes(1);
    return { value: median(this.values(contender, metric)), isLowerBound };
  }

  ours(metric: string): Figure {
    return this.of(OURS, metric);
  }

  /** The figure of the better of upstream's versions. */
  upstream(metric: string, better?: "lower" | "higher"): Figure {
    return this.of(this.bestUpstream(metric, better) ?? UPSTREAM, metric);
  }

  /** The name of the version of upstream that has the better figure, if any has one. */
  bestUpstream(metric: string, better: "lower" | "higher" = "lower"): string | undefined {
    const valueOf = (contender: string): number => this.of(contender, metric).value;
    return this.#upstreamVersions()
      .filter((contender) => !Number.isNaN(valueOf(contender)))
      .sort((a, b) => valueOf(a) - valueOf(b))
      .at(better === "lower" ? 0 : -1);
  }

  /** The name of the version that came last in `FISSION_BIN`. */
  newestUpstream(): string {
    return this.#upstreamVersions().at(-1) ?? UPSTREAM;
  }

  #upstreamVersions(): string[] {
    return Object.keys(this.#samples).filter((contender) => contender.startsWith(UPSTREAM));
  }
}
