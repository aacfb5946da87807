import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { systemClock } from "@fnexec/core";
import type { Clock, Endpoint, Executor, KubeClient, PodNetwork } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { startLocalCluster } from "@fnexec/local";
import { poolmgr } from "@fnexec/poolmgr";
import { createEnvironment, createFunctions } from "../resources.js";
import type { FunctionSet } from "../resources.js";

export interface Embedded {
  executor: Executor;
  /** Calls through this client are left out of the counts. */
  kube: KubeClient;
  /** What the executor has done so far, and the timers that it holds. */
  counts: { apiCalls: number; loads: number; timers: number };
  /** The keys of the functions, for each set. */
  keys: string[][];
  stop(): Promise<void>;
}

export interface EmbeddedOptions {
  /** Takes the calls of every function. Default: the stub fetcher, so that the port is open. */
  pod?: Endpoint;
  /** With a clock of the caller's, timers are not counted. */
  clock?: Clock;
}

const FETCHER_PORT = 8000;

/** Starts an executor on the in-memory cluster. Loads go over real sockets to one stub fetcher. */
export async function startEmbedded(
  sets: FunctionSet[],
  options: EmbeddedOptions = {},
): Promise<Embedded> {
  const counts = { apiCalls: 0, loads: 0, timers: 0 };
  const fetcher = createServer({ keepAliveTimeout: 1000 }, (request, response) => {
    counts.loads++;
    request.resume().on("end", () => response.end());
  });
  await once(fetcher.listen(0, "127.0.0.1"), "listening");
  const stub = { host: "127.0.0.1", port: (fetcher.address() as AddressInfo).port };
  const network: PodNetwork = {
    resolve: (pod) => (pod.port === FETCHER_PORT ? stub : (options.pod ?? stub)),
  };

  const cluster = await startLocalCluster({ pods: {} });
  await createEnvironment(cluster.kube, "default");
  const keys: string[][] = [];
  for (const set of sets) {
    const functions = await createFunctions(cluster.kube, "default", set);
    keys.push(functions.map(({ metadata }) => `default/${metadata.name}`));
  }
  const kube = countingCalls(cluster.kube, () => counts.apiCalls++);
  const clock = options.clock ?? countingTimers((change) => (counts.timers += change));
  const executor = createExecutor({ kube, network, clock, types: [poolmgr()] });
  await executor.start();
  return {
    executor,
    kube: cluster.kube,
    counts,
    keys,
    async stop() {
      await executor.stop();
      await cluster.stop();
      fetcher.close().closeAllConnections();
    },
  };
}

/** Takes and gives back `count` leases, one at a time, from the functions in turn. */
export async function leaseInTurn(
  executor: Executor,
  keys: string[],
  count: number,
): Promise<void> {
  for (let index = 0; index < count; index++) {
    (await executor.acquire(keys[index % keys.length]!)).release();
  }
}

function countingCalls(kube: KubeClient, count: () => void): KubeClient {
  return new Proxy(kube, {
    get:
      (target, verb: Exclude<keyof KubeClient, "resizePod">) =>
      (...args: unknown[]): unknown => {
        // Watches are renewed every minute or so, whatever callers do.
        if (verb !== "watch") count();
        return Reflect.apply(target[verb], target, args);
      },
  });
}

function countingTimers(count: (change: number) => void): Clock {
  return {
    now: () => systemClock.now(),
    setTimer(callback, delayMs) {
      let pending = 1;
      const end = (): void => {
        count(-pending);
        pending = 0;
      };
      count(pending);
      const timer = systemClock.setTimer(() => {
        end();
        callback();
      }, delayMs);
      return {
        cancel() {
          end();
          timer.cancel();
        },
      };
    },
  };
}
