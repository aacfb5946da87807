import { getEventListeners } from "node:events";
import * as core from "@fnexec/core";
import { ManualClock } from "@fnexec/core/testing";
import fc from "fast-check";
import { describe, expect, it } from "vitest";

describe("digest", () => {
  it("keeps the value that clusters have stored", () => {
    // printf '{"a":[1,null],"b":"x"}' | sha256sum
    expect(core.digest({ b: "x", gone: null, a: [1, null] })).toBe("3dece6dc8d22d616");
  });

  it("ignores the order of keys, and nothing else", () => {
    const property = fc.property(
      fc.dictionary(fc.string(), fc.integer(), { minKeys: 1 }),
      (value) => {
        const entries = Object.entries(value);
        expect(core.digest(Object.fromEntries(entries.toReversed()))).toBe(core.digest(value));
        expect(core.digest(Object.fromEntries(entries.slice(1)))).not.toBe(core.digest(value));
      },
    );
    fc.assert(property);
  });
});

it.each([
  ["", true],
  ["team", true],
  ["!team", false],
  ["team=a, tier!=web", true],
  ["team==b", false],
  ["team in (a, b),example.com/x notin (1)", false],
  ["missing notin (1)", true],
])("reads the label selector %j", (selector, matches) => {
  expect(core.parseLabelSelector(selector)({ team: "a", "example.com/x": "1" })).toBe(matches);
});

it("refuses a label selector by its faulty part", () => {
  expect(() => core.parseLabelSelector("team=a,b~c")).toThrow('"b~c"');
});

it.each([
  [{ host: "10.0.0.1", port: 8888 }, "10.0.0.1:8888"],
  [{ host: "fd00::1", port: 8888 }, "[fd00::1]:8888"],
  [{ host: "fd00::1", port: 80 }, "[fd00::1]"],
  [{ host: "hello.default", port: 80 }, "hello.default"],
])("writes and reads the address of %j", (endpoint, address) => {
  expect([core.formatAddress(endpoint), core.parseAddress(address)]).toEqual([address, endpoint]);
});

it("finds an owner again from valid labels, whatever its name", () => {
  const name = fc.stringMatching(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, { size: "max" });
  const property = fc.property(
    name,
    fc.constantFrom(core.fissionNaming, core.ownNaming("x")),
    (name, naming) => {
      const owner = { name, namespace: "team", uid: "1234" };
      const metadata = core.ownerMetadata(naming, "function", { metadata: owner });
      for (const value of Object.values(metadata.labels)) {
        expect(value).toMatch(/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/);
      }
      expect(core.ownerOf(naming, "function", { metadata })).toEqual(owner);
    },
  );
  fc.assert(property);
});

it("gives an executor's own objects no key that Fission reads", () => {
  const { keys, labels, routedServiceLabels } = core.ownNaming("x");
  const used = [...Object.values(keys), ...Object.keys({ ...labels, ...routedServiceLabels })];
  expect(used.filter((key) => !key.startsWith("fnexec/"))).toEqual([]);
});

it.each([
  ["forbidden", 'User "x" cannot list resource "pods"', "permission_denied", false],
  ["forbidden", "exceeded quota: pods", "cluster_refused", false],
  ["unreachable", "connection refused", "cluster_unavailable", true],
])("types a %s from the API: %s", (kubeCode, message, code, retryable) => {
  const error = core.toExecutorError(new core.KubeError(kubeCode, message), "claim", "Pod a/b");
  expect(error).toMatchObject({ code, retryable, phase: "claim", message: `Pod a/b: ${message}` });
  const json = JSON.parse(JSON.stringify(error));
  expect(new core.ExecutorError(json.reason, json).toJSON()).toEqual(error.toJSON());
});

it("leaves no listener or timer behind a wait, however it ends", async () => {
  const clock = new ManualClock();
  const { signal } = new AbortController();
  const deadline = { clock, afterMs: 100, reason: () => "late" };
  const wait = (delayMs) =>
    core.withSignals([signal], (either) => core.sleep(clock, delayMs, either), deadline);
  await clock.runUntil(wait(50));
  await expect(clock.runUntil(wait(500))).rejects.toBe("late");
  expect([getEventListeners(signal, "abort"), clock.pendingTimers]).toEqual([[], 0]);
});

it("fires a manual clock's timers in order of time, then of creation", async () => {
  const clock = new ManualClock(0);
  const fired = [];
  const timers = [20, 10, 10, 10, 31].map((delayMs, index) =>
    clock.setTimer(() => fired.push([index, clock.now()]), delayMs),
  );
  timers[2].cancel();
  await clock.advance(30);
  expect(fired).toEqual([
    [1, 10],
    [3, 10],
    [0, 20],
  ]);
});
