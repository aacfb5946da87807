import { messageOf } from "@fnexec/core";
import { median, percentile } from "../../../tools/bench/src/statistics.ts";
import type { Answer } from "../fission/traffic.ts";

export interface TimedCall {
  pod: string;
  firstByteAt: number;
  totalMs: number;
}

const CALL_LIMIT_MS = 60_000;

/** One request, with no retry. Rejects unless the function answers. */
export function timeCall(
  url: string,
  signal = AbortSignal.timeout(CALL_LIMIT_MS),
): Promise<TimedCall> {
  return timeAnswer(() => fetch(url, { signal }));
}

export async function timeAnswer(send: () => Promise<Response>): Promise<TimedCall> {
  const startedAt = performance.now();
  const response = await send();
  const firstByteAt = performance.now();
  const body = await response.text();
  if (response.status !== 200) throw new Error(`${response.url}: ${response.status} ${body}`);
  return { pod: (JSON.parse(body) as Answer).pod, firstByteAt, totalMs: firstByteAt - startedAt };
}

/**
 * Calls all `urls` at once, and times each from the start of the burst. A call that is still
 * waiting when `isOver` turns true counts as answered then; one that fails, at its failure.
 */
export async function timeBurst(urls: string[], isOver: (elapsedMs: number) => boolean) {
  const startedAt = performance.now();
  const elapsedMs = () => performance.now() - startedAt;
  const cap = new AbortController();
  const watchdog = setInterval(() => isOver(elapsedMs()) && cap.abort(), 50);
  const failures: string[] = [];
  const servingPods = new Set<string>();
  const timesMs = await Promise.all(
    urls.map(async (url) => {
      try {
        const { pod, firstByteAt } = await timeCall(url, cap.signal);
        servingPods.add(pod);
        return firstByteAt - startedAt;
      } catch (error) {
        if (!cap.signal.aborted) failures.push(messageOf(error));
        return elapsedMs();
      }
    }),
  );
  clearInterval(watchdog);
  if (failures[0]) console.error(`${failures.length} calls failed, the first: ${failures[0]}`);
  return {
    finishedMs: Math.max(...timesMs),
    medianMs: median(timesMs),
    p99Ms: percentile(timesMs, 0.99),
    servingPods: servingPods.size,
    failed: failures.length,
    cutOff: Number(cap.signal.aborted),
  };
}
