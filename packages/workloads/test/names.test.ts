import { fissionNaming, ownNaming, ownerMetadata, ownerOf } from "@fnexec/core";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { functionServiceName, podServiceName, poolName, workloadName } from "../src/index.js";
import { containerName } from "../src/names.js";
import { resource } from "./fixtures.js";

const SERVICE_NAME = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const label = fc.stringMatching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, { size: "max" });
const name = fc.array(label, { minLength: 1, maxLength: 6 }).map((parts) =>
  parts
    .join(".")
    .slice(0, 253)
    .replace(/[.-]+$/, ""),
);
const uid = fc.oneof(fc.uuid(), fc.string({ minLength: 1, maxLength: 60 }));
const naming = fc.oneof(fc.constant(fissionNaming), label.map(ownNaming));
const owner = fc
  .record({ name, namespace: label, uid, resourceVersion: fc.nat().map(String) })
  .map((metadata) => ({ metadata, spec: {} }));

const allNames = (scheme, object) => [
  workloadName(scheme, "newdeploy", object),
  poolName(scheme, "poolmgr", object),
  functionServiceName(scheme, object),
  podServiceName(scheme, object),
];

describe("names", () => {
  it("are Fission's wherever those are valid", () => {
    const long = resource("order-confirmation-mailer", {}, { namespace: "payments-production-eu" });
    expect([
      workloadName(fissionNaming, "newdeploy", resource("hello")),
      workloadName(fissionNaming, "container", long),
      poolName(fissionNaming, "poolmgr", resource("node")),
      functionServiceName(fissionNaming, resource("hello")),
    ]).toEqual([
      "newdeploy-hello-default-9c05-1d2e3f4a5b6c",
      "container-order-confirmatio-payments-producti-9c05-1d2e3f4a5b6c",
      "poolmgr-node-default-4711",
      "fn-hello-69971949",
    ]);
  });

  it("are Fission's for a version, and keep apart versions with one number", () => {
    const namesOf = (fn, name) => {
      const version = { name, function: fn.metadata };
      const target = { ...resource(`${fn.metadata.name}:${name}`, {}, { uid: "key" }), version };
      return [
        workloadName(fissionNaming, "newdeploy", target),
        functionServiceName(fissionNaming, target),
      ];
    };
    const long = "a".repeat(55);
    expect(namesOf(resource("hello"), "hello-v3")).toEqual([
      "newdeploy-hello-default-9c05-1d2e3f4a5b6c-v3",
      "fn-hello-69971949-v3",
    ]);
    expect(namesOf(resource(long, {}, { namespace: "b".repeat(20) }), `${long}-v12`)).toEqual([
      `newdeploy-${"a".repeat(17)}-${"b".repeat(13)}-9c05-1d2e3f4a5b6c-v12`,
      `fn-${"a".repeat(47)}-69971949-v12`,
    ]);
    const names = ["hello-v3", "other-v3", "stable"].flatMap((it) =>
      namesOf(resource("hello"), it),
    );
    expect(new Set(names).size).toBe(6);
  });

  it("are valid for any resource and executor", () => {
    fc.assert(
      fc.property(naming, owner, (scheme, object) => {
        for (const each of allNames(scheme, object)) expect(each).toMatch(SERVICE_NAME);
        expect(containerName(object.metadata)).toMatch(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
      }),
    );
  });

  it("stay the same across edits, under an executor's own naming", () => {
    fc.assert(
      fc.property(label, owner, (executor, object) => {
        const edited = { metadata: { ...object.metadata, resourceVersion: "x", generation: 9 } };
        expect(allNames(ownNaming(executor), edited)).toEqual(
          allNames(ownNaming(executor), object),
        );
      }),
    );
  });

  it("differ for resources whose names and UIDs share a long part", () => {
    fc.assert(
      fc.property(naming, owner, (scheme, { metadata }) => {
        const [a, b] = ["1", "2"].map((mark) =>
          allNames(scheme, {
            metadata: {
              ...metadata,
              name: `${metadata.name.slice(0, 250)}${mark}`,
              uid: `${mark}${metadata.uid}`,
              resourceVersion: mark,
            },
          }),
        );
        expect(new Set([...a, ...b]).size).toBe(8);
      }),
    );
  });

  it("differ between executors", () => {
    fc.assert(
      fc.property(label, owner, (executor, object) => {
        const [a, b] = ["a", "b"].map((mark) => allNames(ownNaming(executor + mark), object));
        expect(a.filter((each) => b.includes(each))).toEqual([]);
      }),
    );
  });

  it("give valid label values that lead back to the function", () => {
    fc.assert(
      fc.property(naming, name, (scheme, functionName) => {
        const metadata = ownerMetadata(scheme, "function", resource(functionName));
        for (const value of Object.values(metadata.labels)) {
          expect(value).toMatch(/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/);
        }
        expect(ownerOf(scheme, "function", { metadata }).name).toBe(functionName);
      }),
    );
  });
});
