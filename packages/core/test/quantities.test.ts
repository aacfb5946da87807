import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseQuantity } from "../src/index.js";

describe("quantities", () => {
  it.each([
    ["250m", 0.25],
    ["1.5", 1.5],
    [".5k", 500],
    ["1Gi", 2 ** 30],
    ["12e3", 12_000],
    ["1E", 1e18],
    ["1500000n", 0.0015],
    [2, 2],
  ])("reads %s", (text, value) => expect(parseQuantity(text)).toBe(value));

  it.each(["", "m", "1K", "1mi", "1 Gi", "1e", "0x10", "Infinity", "1.2.3"])(
    "gives NaN for %j",
    (text) => expect(parseQuantity(text)).toBeNaN(),
  );

  it("gives the same number for each way that the server may respell an amount", () => {
    const scales = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const binary = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    fc.assert(
      fc.property(fc.nat(1e6), fc.nat(8), fc.nat(5), (count, scale, power) => {
        const amount = parseQuantity(`${count}${scales[scale + 1]}`);
        expect(parseQuantity(`${count * 1000}${scales[scale]}`)).toBe(amount);
        expect(parseQuantity(`${count}e${3 * scale - 6}`)).toBe(amount);
        expect(parseQuantity(`${count * 1024}${binary[power]}`)).toBe(
          parseQuantity(`${count}${binary[power + 1]}`),
        );
      }),
    );
  });
});
