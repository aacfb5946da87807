import assert from "node:assert/strict";
import { keyOf } from "@fnexec/core";
import type { FunctionResource } from "@fnexec/core";
import { namesOf } from "./trial.js";
import type { Checks, Trial } from "./trial.js";

export const retiringChecks: Checks = {
  async "spares a pod in use, gives it up when idle, and starts again"(trial) {
    const fn = trial.deploy("hello", { idletimeout: 30 });
    const { idleMs } = trial.type.limits(fn);
    const lease = await trial.acquire(fn);
    await trial.rest();
    await trial.pace.pass(idleMs);
    await trial.rest();
    const request = { headers: lease.headers, signal: trial.pace.signal };
    const answer = await fetch(`http://${lease.address}/`, request).catch(() => undefined);
    await answer?.arrayBuffer();
    assert.ok(answer?.ok, "a leased address has stopped answering");

    lease.release();
    await trial.pace.pass(idleMs);
    await trial.pace.eventually(async () =>
      assert.deepEqual(namesOf(await trial.podsOf(fn)), [], "an idle pod is never retired"),
    );
    await trial.call(fn);
  },

  async "serves an edited function from its new version"(trial) {
    await trial.serving("hello");
    const edited = trial.deploy("hello", { functionTimeout: 30 });
    await trial.call(edited);
    await trial.pace.eventually(() => {
      const generations = new Set(trial.servicesOf(edited).map(({ generation }) => generation));
      assert.deepEqual([...generations], [edited.metadata.generation]);
    });
  },

  async "removes the objects of a deleted function, and no other's"(trial) {
    const [doomed, spared] = await Promise.all([trial.serving("one"), trial.serving("two")]);
    const kept = namesOf(await trial.podsOf(spared));
    trial.catalog.deleteFunction(keyOf(doomed.metadata));
    await allGone(trial, doomed);
    const left = namesOf(await trial.podsOf(spared));
    assert.ok(
      left.some((pod) => kept.includes(pod)),
      "another function lost its pods",
    );
    await trial.call(spared);
  },

  async "leaves nothing once the function and its Environment are gone"(trial) {
    const fn = await trial.serving("hello");
    trial.catalog.deleteFunction(keyOf(fn.metadata));
    trial.catalog.deleteEnvironment(keyOf(trial.environment));
    await trial.pace.eventually(async () => assert.deepEqual(namesOf(await trial.objects()), []));
  },

  async "removes what belongs to a function that was deleted while no executor ran"(trial) {
    const fn = await trial.serving("hello");
    await trial.executor.stop();
    trial.catalog.deleteFunction(keyOf(fn.metadata));
    await trial.start();
    await allGone(trial, fn);
  },

  async "recovers from writes whose replies are lost, and leaks nothing"(trial) {
    for (const verb of ["create", "patch", "update"] as const) {
      trial.api.inject({ verb, times: 1, loseReply: true });
    }
    const fn = trial.deploy("hello");
    await trial.pace.eventually(() => trial.call(fn));
    trial.catalog.deleteFunction(keyOf(fn.metadata));
    await allGone(trial, fn);
  },
};

function allGone(trial: Trial, fn: FunctionResource): Promise<void> {
  return trial.pace.eventually(async () => {
    const left = namesOf(await trial.objectsOf(fn));
    assert.deepEqual(left, [], `a deleted function left ${left.join(", ")}`);
  });
}
