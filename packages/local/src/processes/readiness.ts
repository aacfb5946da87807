import { get } from "node:http";
import { connect } from "node:net";
import { sleep, systemClock } from "@fnexec/core";
import type { Probe } from "@fnexec/core";
import { LOOPBACK } from "./port-reservation.js";

const CHECK_TIMEOUT_MS = 1000;

/**
 * Reports when the port answers: checked often at first, then as the probe says. Without a probe,
 * one accepted connection is enough. It follows a real process, so it uses real time.
 */
export async function followReadiness(
  port: number,
  probe: Probe | undefined,
  report: (ready: boolean) => void,
  signal: AbortSignal,
): Promise<void> {
  const path = probe?.httpGet && (probe.httpGet.path ?? "").replace(/^\/?/, "/");
  let ready = false;
  let failures = 0;
  while (!signal.aborted) {
    const passed = await (path ? answers(port, path) : accepts(port)).catch(() => false);
    failures = passed ? 0 : failures + 1;
    ready = passed || (ready && failures < (probe?.failureThreshold ?? 3));
    report(ready);
    if (ready && !probe) return;
    const pauseMs = ready ? (probe?.periodSeconds ?? 10) * 1000 : Math.min(250, 5 + failures);
    await sleep(systemClock, pauseMs, signal).catch(() => {});
  }
}

function accepts(port: number): Promise<boolean> {
  const socket = connect({ host: LOOPBACK, port, timeout: CHECK_TIMEOUT_MS });
  return new Promise<boolean>((resolve, reject) => {
    socket.on("error", reject).on("timeout", reject);
    socket.on("connect", () => resolve(true));
  }).finally(() => socket.destroy());
}

async function answers(port: number, path: string): Promise<boolean> {
  const request = get({ host: LOOPBACK, port, path, agent: false, timeout: CHECK_TIMEOUT_MS });
  return new Promise<boolean>((resolve, reject) => {
    request.on("error", reject).on("timeout", reject);
    request.on("response", ({ statusCode = 500 }) => resolve(statusCode < 400));
  }).finally(() => request.destroy());
}
