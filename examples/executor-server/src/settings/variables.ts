import { boolean, parseAs } from "./formats.js";
import type { Format } from "./formats.js";

/** Environment variables. An empty one counts as unset, because Fission's chart renders many. */
export class Variables {
  readonly #values: NodeJS.ProcessEnv;

  constructor(values: NodeJS.ProcessEnv) {
    this.#values = values;
  }

  /** Throws a `UsageError` that names the variable. */
  read<T>(name: string, format: Format<T>): T | undefined {
    const text = this.#values[name];
    return text ? parseAs(format, name, text) : undefined;
  }

  /** Whether it is set, but to nothing or to white space alone. */
  isBlank(name: string): boolean {
    return this.#values[name]?.trim() === "";
  }

  isOn(name: string): boolean {
    return this.read(name, boolean) ?? false;
  }

  /** The names and values of the variables whose names match, sorted by name. */
  matching(pattern: RegExp): { name: string; value: string }[] {
    return Object.entries(this.#values)
      .flatMap(([name, value]) => (value && pattern.test(name) ? [{ name, value }] : []))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
