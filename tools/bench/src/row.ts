import type { Figures } from "./figures.js";
import type { Check } from "./checks.js";
import type { Rig } from "./rig/rig.js";

export const OURS = "fnexec";
/** The names of upstream's versions begin with this. */
export const UPSTREAM = "Fission";

/** The figures of one run, by metric. With `cutOff: 1`, the run was ended at its cap. */
export type Sample = Record<string, number>;

/** Runs by contender. */
export type Samples = Record<string, Sample[]>;

/** `raised` and `default` are the rate limits of Kubernetes' controllers. */
export type RateLimits = "raised" | "default";

export interface RunOptions {
  runs: number;
  /** A small scale, to see that a row works. Such figures are never published. */
  quick: boolean;
  trace: string | undefined;
}

export interface Metric {
  label: string;
  unit: string;
}

interface RowBase {
  id: string;
  work: string;
  /** The first one is charted. */
  metrics: Record<string, Metric>;
  /** `other` gives the figures of another row, which are empty if it was not measured. */
  judge(figures: Figures, other: (id: string) => Figures): Check[];
}

export interface ClusterRow extends RowBase {
  limits: readonly RateLimits[];
  measure(rig: Rig, options: RunOptions): Promise<Samples>;
}

export interface LocalRow extends RowBase {
  limits?: undefined;
  /** Resolves to the samples of each setting, or to why the row cannot run. */
  measure(options: RunOptions): Promise<Record<string, Samples> | string>;
}

export type Row = ClusterRow | LocalRow;

/** What is saved of one row under one setting. */
export interface Measurement {
  measuredAt: string;
  machine: string;
  quick: boolean;
  samples: Samples;
}

/** By row, then by setting. */
export type Results = Record<string, Record<string, Measurement>>;
