import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { untilListening } from "../src/fetcher/until-listening.ts";

/** Each pause ends at once, and takes `pauseMs`. The runtime listens after `pauses` of them. */
async function waitFor({ startedAt, pauses, pauseMs = 40 }) {
  const server = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");

  let paused = 0;
  const clock = {
    now: () => 60_000 + paused * pauseMs,
    setTimer(resume) {
      if (++paused === pauses) server.listen(port, "127.0.0.1", resume);
      else queueMicrotask(resume);
      return { cancel() {} };
    },
  };
  const state = { running: { startedAt: new Date(startedAt).toISOString() } };
  const pod = {
    metadata: {},
    spec: { containers: [{ name: "node" }] },
    status: { containerStatuses: [{ name: "node", state }] },
  };
  const network = { resolve: () => ({ host: "127.0.0.1", port }) };
  await untilListening({ clock, network, naming: { keys: {} } }, pod);
  return paused;
}

it.each([
  ["waits until a new runtime listens", { startedAt: 59_000, pauses: 3 }, 3],
  ["leaves an old one to the fetcher", { startedAt: 40_000 }, 0],
  ["gives up 10 s after the runtime started", { startedAt: 55_000, pauseMs: 1000 }, 5],
  ["gives up though the node's clock is ahead", { startedAt: 900_000, pauseMs: 1000 }, 10],
])("%s", async (_, setting, pauses) => {
  expect(await waitFor(setting)).toBe(pauses);
});
