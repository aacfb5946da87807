import { expect, it } from "vitest";
import { MemoryCatalog } from "../src/index.js";

const refusal = (reason) => ({
  code: "invalid_spec",
  field: "uid",
  reason: expect.stringContaining(reason),
});

it.each(["fn:42", "acme/7", "aGk=", "a".repeat(64), "", 42])(
  "refuses the UID %j, which no label can hold",
  (uid) => {
    const catalog = new MemoryCatalog();
    expect(() => catalog.putFunction({ name: "a", uid, spec: {} })).toThrow(
      expect.objectContaining(refusal("label")),
    );
    expect(catalog.listFunctions()).toEqual([]);
  },
);

it("refuses a UID while another function has it", () => {
  const catalog = new MemoryCatalog();
  const put = (namespace) => catalog.putFunction({ namespace, name: "a", uid: "1", spec: {} });
  put("one");
  put("one");
  catalog.putEnvironment({ name: "a", uid: "1", spec: { version: 3, runtime: { image: "x" } } });
  expect(() => put("two")).toThrow(expect.objectContaining(refusal("one/a")));
  catalog.deleteFunction("one/a");
  expect(put("two").metadata.uid).toBe("1");
});
