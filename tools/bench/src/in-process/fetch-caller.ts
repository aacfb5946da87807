// This program calls one pod, and answers each message with the CPU time that its calls took.
// Its arguments are the caller to use (`executor`, `bare` or `global`), and the pod's port.
import { Agent, request } from "node:http";
import { systemClock } from "@fnexec/core";
import { registerMetrics } from "@fnexec/http";
import { Registry } from "prom-client";
import { POSTED } from "../request-cost.js";
import type { Method } from "../request-cost.js";
import { startEmbedded } from "./embedded.js";

interface Call {
  method: Method;
  headers?: Record<string, string>;
  body?: string;
}

/** Resolves to the response's text. */
type Caller = (call: Call) => Promise<string>;

const CALLS_AT_ONCE = 32;
const CALLS: Record<Method, Call> = {
  GET: { method: "GET" },
  POST: {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(POSTED),
  },
};
const pod = { host: "127.0.0.1", port: Number(process.argv[3]) };

async function executorCaller(): Promise<Caller> {
  const functions = { count: 1, spec: { requestsPerPod: 100, idletimeout: 3600 } };
  const { executor, keys } = await startEmbedded([functions], { pod, clock: systemClock });
  registerMetrics(executor, new Registry());
  const key = keys[0]![0]!;
  return async (call) => (await executor.fetch(key, "/", call)).text();
}

function bareCaller(): Caller {
  const agent = new Agent({ keepAlive: true });
  const { host, port } = pod;
  return ({ method, headers, body }) =>
    new Promise((resolve, reject) => {
      const outgoing = request({ host, port, agent, method, path: "/", headers }, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
        response.on("end", () => resolve(text)).on("error", reject);
      });
      outgoing.on("error", reject).end(body);
    });
}

function globalCaller(): Caller {
  const url = `http://${pod.host}:${pod.port}/`;
  return async (call) => (await fetch(url, call)).text();
}

async function cpuMsOf(caller: Caller, method: Method, count: number): Promise<number> {
  let left = count;
  const callInTurn = async (): Promise<void> => {
    while (left-- > 0) {
      const text = await caller(CALLS[method]);
      if (!text.includes("hello")) throw new Error(`unexpected reply: ${text}`);
    }
  };
  const before = process.cpuUsage();
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, callInTurn));
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const callers = { executor: executorCaller, bare: bareCaller, global: globalCaller };
const caller = await callers[process.argv[2] as keyof typeof callers]();
process.on("message", ({ method, count }: { method: Method; count: number }) => {
  void cpuMsOf(caller, method, count).then((cpuMs) => process.send!(cpuMs));
});
process.on("disconnect", () => process.exit());
process.send!(0);
