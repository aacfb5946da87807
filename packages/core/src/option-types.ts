import { invalidOption } from "./failures.js";

type TypeName = "string" | "number" | "boolean" | "function" | "object" | "list";

/** A type, several that will do, or the types of a nested object's own options. */
export type OptionType = TypeName | readonly TypeName[] | { readonly [key: string]: OptionType };

/** Names every key of `Options`, so that the compiler keeps the two in step. */
export type OptionTypes<Options> = { readonly [Key in keyof Options]-?: OptionType };

/**
 * Refuses a misspelt option and a value of the wrong type, which would otherwise be ignored. An
 * undefined value counts as left out. Throws `invalid_options`.
 */
export function checkOptionTypes<Options extends object>(
  owner: string,
  options: Options,
  types: OptionTypes<NoInfer<Options>>,
): void {
  const check = (value: unknown, type: OptionType, path: string[]): void => {
    const names = typeof type === "string" || Array.isArray(type) ? [type].flat() : undefined;
    const allowed = (names ?? ["object"]) as TypeName[];
    if (!allowed.some((name) => name === typeNameOf(value))) {
      const expected = allowed.map((name) => `${name === "object" ? "an" : "a"} ${name}`);
      throw invalidOption(owner, path.join(".") || "options", `must be ${expected.join(" or ")}`);
    }
    if (names) return;
    const known = new Map(Object.entries(type));
    for (const [key, nested] of Object.entries(value as object)) {
      const nestedType = known.get(key);
      if (!nestedType) {
        const reason = `is not an option; there are ${[...known.keys()].join(", ")}`;
        throw invalidOption(owner, [...path, key].join("."), reason);
      }
      if (nested !== undefined) check(nested, nestedType, [...path, key]);
    }
  };
  check(options, types, []);
}

function typeNameOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "list" : typeof value;
}
