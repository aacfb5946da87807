import { fissionNaming, ownerMetadata, ownerOf } from "@fnexec/core";
import { versionKey } from "@fnexec/core/internal";
import { expect, it } from "vitest";

const fn = { namespace: "default", name: "hello", uid: "u-1" };
const labels = { functionName: "hello", functionNamespace: "default", functionUid: "u-1" };
const ownerWith = (metadata) => ownerOf(fissionNaming, "function", { metadata });

it("maps Fission's objects of a version to that version, by a key that never changes", () => {
  const ofVersion = { ...labels, "fission.io/function-version": "hello-v1" };
  const version = { namespace: "default", name: "hello:hello-v1", uid: "version-cd1ad9333f3f763e" };
  expect(ownerWith({ labels })).toEqual(fn);
  expect(ownerWith({ labels: ofVersion })).toEqual(version);
  expect(ownerWith({ labels: { ...ofVersion, functionUid: version.uid } })).toEqual(version);
});

it.each(["hello-v1", "v".repeat(200), "1.0+beta"])("finds the version %s again", (name) => {
  const target = { ...fn, name: `hello:${name}`, uid: versionKey(fn.uid, name) };
  const version = { name, function: fn, isAliased: false };
  const metadata = ownerMetadata(fissionNaming, "function", { metadata: target, version });
  expect(metadata.labels).toMatchObject(labels);
  expect(metadata.labels["fission.io/function-version"]).toMatch(/^[\w.-]{1,63}$/);
  expect(ownerWith(metadata)).toEqual(target);
});
