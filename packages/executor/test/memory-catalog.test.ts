import { describe, expect, it } from "vitest";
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

describe.each(["Function", "Environment"])("the generation of a %s", (kind) => {
  function atFive() {
    const catalog = new MemoryCatalog();
    const put = (entry) => catalog[`put${kind}`]({ name: "a", uid: "1", spec: { n: 1 }, ...entry });
    return {
      first: put({ generation: 5 }),
      put,
      remove: () => catalog[`delete${kind}`]("a"),
      list: () => catalog[`list${kind}s`](),
    };
  }
  const refused = expect.objectContaining({
    code: "invalid_spec",
    object: `${kind} default/a`,
    field: "generation",
  });

  it.each([
    { generation: 4 },
    { generation: 5, spec: { n: 2 } },
    { generation: "10" },
    { generation: 10n },
    { generation: 5.5 },
    { generation: NaN },
    { generation: -1, uid: "2" },
  ])("is refused in %o, which changes nothing", (entry) => {
    const { first, put, list } = atFive();
    expect(() => put(entry)).toThrow(refused);
    expect(list()).toEqual([first]);
  });

  it("may repeat with the same spec, and starts again under a new UID", () => {
    const { put } = atFive();
    expect(put({ generation: 5, labels: { a: "b" } }).metadata.labels).toEqual({ a: "b" });
    expect(put({ generation: 1, uid: "2" }).metadata.generation).toBe(1);
    expect(() => put({ generation: 1, uid: "1" })).toThrow(refused);
  });

  it("must rise when a deleted UID comes back", () => {
    const { put, remove } = atFive();
    remove();
    expect(() => put({ generation: 1 })).toThrow(refused);
    expect(() => put({ generation: 5 })).toThrow(refused);
    expect(put({}).metadata.generation).toBe(6);
  });

  it("rises for a spec that was edited in place", () => {
    const { first, put } = atFive();
    first.spec.n = 2;
    expect(put({ spec: first.spec }).metadata.generation).toBe(6);
  });
});
