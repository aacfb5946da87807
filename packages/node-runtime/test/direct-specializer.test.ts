import { createHash } from "node:crypto";
import { directSpecializer } from "@fnexec/node-runtime/specializer";
import { expect, it } from "vitest";
import { answering, serve, startRuntime } from "./pod.js";

const fn = { metadata: { namespace: "default", name: "hello", uid: "uid" }, spec: {} };
const { signal } = new AbortController();

/** Starts a runtime with the variables that the specializer puts in its pod. */
async function specialize(source) {
  const specializer = directSpecializer({ source: () => source });
  const environment = { spec: {} };
  const pod = specializer.preparePod({ containers: [{ name: "node" }] }, environment);
  const env = Object.fromEntries(pod.containers[0].env.map(({ name, value }) => [name, value]));
  const runtime = await startRuntime({}, env);
  await specializer.specialize({ fn, environment, signal, addressOf: () => runtime.address });
  return (await runtime.call()).text;
}

it("loads code that it is given", async () => {
  expect(await specialize({ code: answering("direct") })).toBe("direct");
});

it("loads code from a URL only if the checksum matches", async () => {
  const code = answering("downloaded");
  const url = `http://${await serve((_, response) => response.end(code))}/code`;
  const sha256 = createHash("sha256").update(code).digest("hex");
  expect(await specialize({ url, sha256 })).toBe("downloaded");
  await expect(specialize({ url, sha256: "00" })).rejects.toThrow("checksum mismatch");
});

it("fails for good on broken code, but not on a failed download", async () => {
  await expect(specialize({ code: "const = 1" })).rejects.toMatchObject({
    code: "load_failed",
    retryable: false,
    message: expect.stringContaining("SyntaxError"),
  });
  const url = `http://${await serve((_, response) => response.writeHead(503).end())}/`;
  await expect(specialize({ url, sha256: "00" })).rejects.toMatchObject({ retryable: true });
});

it("refuses a function that lists Secrets before it costs a pod", async () => {
  const specializer = directSpecializer({ source: () => ({ code: "" }) });
  await expect(
    specializer.check({ ...fn, spec: { secrets: [{ name: "key" }] } }, signal),
  ).rejects.toMatchObject({
    code: "invalid_spec",
    field: "spec.secrets",
  });
});

it.each([
  "private text",
  Buffer.from("private text"),
  undefined,
  { text: "private text" },
  { code: { text: "private text" } },
  { url: "private text" },
])("says what `source` must return instead of %j, and does not repeat that", async (source) => {
  const specializer = directSpecializer({ source: () => source });
  const error = await specializer
    .specialize({ fn, environment: { spec: {} }, signal })
    .catch((it) => it);
  expect(error).toMatchObject({ code: "load_failed", retryable: false });
  expect(error.message).toContain("must return { code }");
  expect(error.message).not.toContain("private");
});
