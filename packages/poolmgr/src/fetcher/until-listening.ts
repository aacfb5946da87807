import { connect } from "node:net";
import { sleep } from "@fnexec/core";
import type { Endpoint, Pod, StrategyHost } from "@fnexec/core";
import { RUNTIME_PORT } from "@fnexec/workloads";
import { runtimeOf } from "../pods/marks.js";

/** After this long, a runtime that does not listen is left to the fetcher. */
const BOOT_MS = 10_000;
const POLL_MS = 40;
/** A network policy may drop the dial. */
const DIAL_TIMEOUT_MS = 100;

/**
 * Waits until a runtime that has only just started listens. A pod is ready as soon as its fetcher
 * is, and Fission's fetcher pauses for 1, 2, 3 and more seconds each time the runtime refuses it.
 */
export async function untilListening(
  { clock, naming, network }: Pick<StrategyHost, "clock" | "naming" | "network">,
  pod: Pod,
  signal: AbortSignal,
): Promise<void> {
  const runtime = runtimeOf(naming, pod);
  const status = pod.status?.containerStatuses?.find(({ name }) => name === runtime?.name);
  const startedAt = status?.state?.running?.startedAt;
  if (!startedAt) return;
  const endpoint = { host: pod.status?.podIP ?? "", port: RUNTIME_PORT };
  // The node's clock may be ahead of ours.
  const giveUpAt = Math.min(Date.parse(startedAt), clock.now()) + BOOT_MS;
  while (clock.now() < giveUpAt && (await isRefused(network.resolve(endpoint)))) {
    await sleep(clock, POLL_MS, signal);
  }
}

function isRefused({ host, port }: Endpoint): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: DIAL_TIMEOUT_MS });
    const end = (error?: NodeJS.ErrnoException): void => {
      socket.destroy();
      resolve(error?.code === "ECONNREFUSED");
    };
    socket.on("connect", end).on("timeout", end).on("error", end);
  });
}
