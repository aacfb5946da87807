import type { Figures } from "./figures.js";
import type { Check } from "./checks.js";
import type { Rig } from "./rig/rig.js";
import type { RateLimits, Samples } from "./samples.js";

// The full node's benchmarks import these from here.
export { OURS, UPSTREAM } from "./samples.js";
export type { RateLimits, Sample, Samples } from "./samples.js";

export interface RunOptions {
  runs: number;
  /** Runs at a small scale, only to see that a row works. Such figures are never published. */
  quick: boolean;
  trace: string | undefined;
}

export interface Metric {
  label: string;
  unit: string;
}

/** How a row's first metric appears in the short table that opens the report. */
export interface Headline {
  /** The contender to compare with. Default: the better of upstream's versions. */
  against?: string;
  /** Default: lower. */
  better?: "lower" | "higher";
  /** What the figure costs elsewhere, as a phrase that follows the metric's label. */
  price?(figures: Figures): string;
}

/** What the report needs to know of a row. */
export interface ReportedRow {
  id: string;
  work: string;
  /** The first one is charted, and is the row's figure in the short table. */
  metrics: Record<string, Metric>;
  headline?: Headline;
  /** `other` gives the figures of another row, which are empty if it was not measured. */
  judge(figures: Figures, other: (id: string) => Figures): Check[];
}

export interface ClusterRow extends ReportedRow {
  limits: readonly RateLimits[];
  measure(rig: Rig, options: RunOptions): Promise<Samples>;
}

export interface LocalRow extends ReportedRow {
  limits?: undefined;
  /** Resolves to the samples of each setting, or to why the row cannot run. */
  measure(options: RunOptions): Promise<Record<string, Samples> | string>;
}

export type Row = ClusterRow | LocalRow;

/** The saved result of one row under one setting. */
export interface Measurement {
  measuredAt: string;
  machine: string;
  quick: boolean;
  samples: Samples;
}

/** All measurements, by row and then by setting. */
export type Results = Record<string, Record<string, Measurement>>;
