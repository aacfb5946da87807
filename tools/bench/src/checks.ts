import type { Figure, Figures } from "./figures.js";
import { OURS } from "./samples.js";
import { formatNumber, sum } from "./statistics.js";

/** `open` means that a figure is missing, or that a cut-off leaves the answer unknown. */
export type Verdict = "holds" | "short" | "open";

export interface Check {
  target: string;
  measured: string;
  verdict: Verdict;
}

/** A number that is known to lie in a range: exactly, or from one side after a cut-off. */
export interface Estimate extends Figure {
  isUpperBound?: boolean;
}

export function ratio(top: Figure, bottom: Figure | number): Estimate {
  const { value, isLowerBound } = typeof bottom === "number" ? exactly(bottom) : bottom;
  const isUnknown = top.isLowerBound && isLowerBound;
  return {
    value: isUnknown ? NaN : top.value / value,
    isLowerBound: top.isLowerBound,
    isUpperBound: isLowerBound,
  };
}

export function exactly(value: number): Figure {
  return { value, isLowerBound: false };
}

/** In `target`, `%` stands for the limit with its sign. */
export function atMost(target: string, estimate: Estimate, limit: number, unit = "×"): Check {
  const holds = estimate.value <= limit;
  const isOpen = holds ? estimate.isLowerBound : estimate.isUpperBound;
  return check(
    target.replace("%", `≤ ${formatNumber(limit)}${unit}`),
    estimate,
    unit,
    holds,
    isOpen,
  );
}

export function atLeast(target: string, estimate: Estimate, limit: number, unit = "×"): Check {
  const holds = estimate.value >= limit;
  const isOpen = holds ? estimate.isUpperBound : estimate.isLowerBound;
  return check(
    target.replace("%", `≥ ${formatNumber(limit)}${unit}`),
    estimate,
    unit,
    holds,
    isOpen,
  );
}

export function equalTo(target: string, figure: Figure, value: number): Check {
  return check(target, figure, "", figure.value === value, figure.isLowerBound);
}

/** Counts over all runs, since a median would hide one bad run. */
export function noneOf(target: string, figures: Figures, metric: string): Check {
  const values = figures.values(OURS, metric);
  return atMost(target, exactly(values.length > 0 ? sum(values) : NaN), 0, "");
}

function check(
  target: string,
  estimate: Estimate,
  unit: string,
  holds: boolean,
  isOpen = false,
): Check {
  if (Number.isNaN(estimate.value)) return { target, measured: "not measured", verdict: "open" };
  const verdict = isOpen ? "open" : holds ? "holds" : "short";
  return { target, measured: formatEstimate(estimate, unit), verdict };
}

/** `unit` follows the number directly, so it must bring its own space. */
export function formatEstimate(estimate: Estimate, unit: string): string {
  if (Number.isNaN(estimate.value)) return "not measured";
  const sign = estimate.isLowerBound ? "≥ " : estimate.isUpperBound ? "≤ " : "";
  return `${sign}${formatNumber(estimate.value)}${unit}`;
}
