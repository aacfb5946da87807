import { describeObject, invalidSpec, messageOf } from "@fnexec/core";
import type { FunctionResource, ProvisionedWindow } from "@fnexec/core";
import { parseGoDuration, wholeNumber } from "@fnexec/core/internal";
import { Cron } from "croner";

const FIELD = "spec.provisionedConcurrency";
const MAX_WINDOWS = 32;
const MAX_CRON_LENGTH = 256;
const CRON = /^(?:(?:CRON_)?TZ=(\S+) +)?([^:]+)$/;
const DURATION = /^[1-9]\d{0,11}(ns|us|µs|ms|s|m|h)$/;
const EVERY = "@every ";
const LONGEST_WINDOW_MS = 366 * 24 * 3_600_000;
const targetProblem = wholeNumber(0, 10_000);

/** Gives the first start after a time. */
type Starts = (after: number) => number;

interface Window {
  start: Starts;
  durationMs: number;
  target: number;
}

/** A function's `provisionedConcurrency`, checked and parsed. */
export interface WarmSchedule {
  target: number;
  windows: Window[];
}

/** Throws `invalid_spec`, naming the field. */
export function scheduleOf({ metadata, spec }: FunctionResource): WarmSchedule | undefined {
  const given = spec.provisionedConcurrency;
  if (given == null) return undefined;
  const check = (field: string, problem: string | false | undefined): void => {
    if (problem) throw invalidSpec(describeObject("Function", metadata), FIELD + field, problem);
  };
  const readWindow = (window: ProvisionedWindow, index: number): Window => {
    const at = `.windows[${index}]`;
    const duration = String(window?.duration);
    const durationMs = DURATION.test(duration) ? parseGoDuration(duration)! : NaN;
    check(
      `${at}.duration`,
      !(durationMs <= LONGEST_WINDOW_MS) && "must be like 90m or 8h, and a year at most",
    );
    check(`${at}.target`, targetProblem(window.target ?? 0));
    try {
      return { start: parseCron(window.start), durationMs, target: window.target ?? 0 };
    } catch (error) {
      throw invalidSpec(
        describeObject("Function", metadata),
        `${FIELD}${at}.start`,
        messageOf(error),
      );
    }
  };
  const [target, windows] = [given.target ?? 0, given.windows ?? []];
  check("", typeof given !== "object" && "must be an object, such as { target: 2 }");
  check(".target", targetProblem(target));
  const isList = Array.isArray(windows) && windows.length <= MAX_WINDOWS;
  check(".windows", !isList && `must be a list of at most ${MAX_WINDOWS}`);
  return { target, windows: windows.map(readWindow) };
}

/** How many pods are to be kept warm at `now`, and when that may next change. */
export function floorAt(
  schedule: WarmSchedule | undefined,
  now: number,
): { size: number; untilAt: number } {
  const open: number[] = [];
  let untilAt = Infinity;
  for (const { start, durationMs, target } of schedule?.windows ?? []) {
    // The earliest start whose window has not closed yet.
    const startsAt = start(now - durationMs);
    if (startsAt <= now) open.push(target);
    untilAt = Math.min(untilAt, startsAt <= now ? startsAt + durationMs : startsAt);
  }
  return { size: open.length > 0 ? Math.max(...open) : (schedule?.target ?? 0), untilAt };
}

function parseCron(text: string): Starts {
  const isText = typeof text === "string" && text.length <= MAX_CRON_LENGTH;
  const [, timezone, pattern] = (isText && CRON.exec(text.trim())) || [];
  if (!pattern) throw new Error('must be a cron expression, such as "0 8 * * 1-5"');
  if (pattern.startsWith(EVERY)) return parseInterval(pattern.slice(EVERY.length));
  // Fission's webhook accepts `5/15` for `5-59/15`.
  const cron = new Cron(pattern, { timezone, sloppyRanges: true });
  // An unknown time zone shows only when the expression is used.
  cron.nextRun(new Date(0));
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
}

/** The starts are multiples of the interval since the epoch, so that a restart does not move them. */
function parseInterval(text: string): Starts {
  const givenMs = parseGoDuration(text);
  if (givenMs === undefined) throw new Error('must be like "@every 1h30m"');
  const intervalMs = Math.max(1000, Math.round(givenMs));
  return (after) => (Math.floor(after / intervalMs) + 1) * intervalMs;
}
